"""The error body that every route shares."""

from litestar import Response
from msgspec import Struct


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
