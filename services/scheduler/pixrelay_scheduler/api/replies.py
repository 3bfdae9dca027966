"""The error body that every route shares."""

import structlog
from litestar import Response
from litestar.exceptions import HTTPException
from msgspec import Struct

from pixrelay_scheduler.api.bodies import AnyRequest, BadBody
from pixrelay_scheduler.jobs.protocol import JobRefused
from pixrelay_shared.errors import PixrelayError

logger = structlog.get_logger()


class ErrorBody(Struct, frozen=True):
    error: str
    status: str = "error"


class Refusal(Exception):
    """Ends a request with a status and a message that is safe to show the caller."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message

    def response(self) -> Response[object]:
        return Response(ErrorBody(self.message), status_code=self.status)


def explain(request: AnyRequest, error: Exception) -> Response[object]:
    match error:
        case Refusal():
            return error.response()
        case BadBody():
            return Refusal(400, str(error)).response()
        case JobRefused():
            return Refusal(error.status, error.error.message).response()
        case HTTPException() if error.status_code < 500:
            return Refusal(error.status_code, error.detail).response()
        case PixrelayError():
            logger.error(error.problem, remedy=error.remedy, path=request.scope["path"])
        case _:
            logger.error("a request failed", path=request.scope["path"], exc_info=error)
    return Refusal(500, "the request failed; it is safe to repeat").response()
