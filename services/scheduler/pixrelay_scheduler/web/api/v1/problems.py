"""Turns an error into a status, a code for programs, and sentences for people."""

from typing import Literal

from litestar import Response
from litestar.exceptions import HTTPException, ValidationException
from msgspec import Struct

from pixrelay_scheduler.admin.backfill import LongRange
from pixrelay_scheduler.admin.send import SendRefused, SentBefore
from pixrelay_scheduler.web.long_work import Progress, Unfinished
from pixrelay_scheduler.web.params import BadRequest
from pixrelay_shared.deliveries.actions import WhichMessage
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.web.app import AnyRequest, answer, error_response

ROOT = "/api/v1"

Code = Literal["invalid", "not_found", "refused", "sent_before", "long_range", "unavailable"]


class Problem(Struct, frozen=True):
    """Why a request was not served, and what to do next."""

    code: Code
    error: str
    remedy: str
    status: str = "error"


class NotFound(PixrelayError):
    """The path names nothing that exists."""


class Refused(PixrelayError):
    """The action does not apply to its object as that is now."""


AWAY = {503: answer("NATS or PostgreSQL is away.", Problem)}
INVALID = AWAY | {400: answer("`invalid`: a field is unknown or malformed.", Problem)}
UNKNOWN = AWAY | {404: answer("`not_found`: nothing has this id.", Problem)}
UNFINISHED = {202: answer("With `wait=false`: it is being worked out, so ask again.", Progress)}


def problem_response(request: AnyRequest, error: Exception) -> Response[object]:
    """Answer an error. That of a token, of the body's size or of a bug has the usual form."""
    if isinstance(error, Unfinished):
        return Response(error.progress, status_code=202, headers={"Retry-After": "1"})
    if found := _explained(error):
        status, problem = found
        return Response(problem, status_code=status)
    return error_response(request, error)


def _explained(error: Exception) -> tuple[int, Problem] | None:
    match error:
        case ValidationException() | HTTPException(status_code=404):  # Litestar checks only paths
            remedy = f"Addresses look like {ROOT}/works/illustration/123. /openapi.json has all."
            return 404, Problem("not_found", "there is no endpoint at this address", remedy)
        case BadRequest():
            return 400, Problem("invalid", str(error), "")
        case SentBefore():
            remedy = 'Nothing was sent. Add "again": true to send it once more.'
            return 409, Problem("sent_before", error.problem, remedy)
        case LongRange():
            remedy = 'Add "confirm": true, or shorten the range. Nothing was done.'
            return 409, Problem("long_range", error.problem, remedy)
        case SendRefused() | WhichMessage() | Refused():
            return 409, Problem("refused", error.problem, error.remedy)
        case NotFound():
            return 404, Problem("not_found", error.problem, error.remedy)
        case UsageError():
            return 400, Problem("invalid", error.problem, error.remedy)
        case PixrelayError():
            return 503, Problem("unavailable", error.problem, error.remedy)
    return None
