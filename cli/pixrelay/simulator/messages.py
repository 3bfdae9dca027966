"""Requests and responses as plain values."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

Json = dict[str, object]


@dataclass(frozen=True)
class Request:
    """A request that the simulator received."""

    method: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str] = field(repr=False)  # names in lower case
    form: Mapping[str, str] = field(repr=False)
    body: bytes = field(default=b"", repr=False)

    @property
    def is_api(self) -> bool:
        """False for token calls and files."""
        return self.path.startswith(("/v1/", "/v2/", "/webview/"))


@dataclass(frozen=True)
class Response:
    """A response to send, whole or cut short."""

    status: int
    body: bytes
    content_type: str = "application/json; charset=utf-8"
    headers: Mapping[str, str] = field(default_factory=dict)
    cut_at: int | None = None  # hang up after this many bytes of the body


class Refusal(Exception):
    """Ends a request early with this response."""

    def __init__(self, response: Response) -> None:
        self.response = response


def to_json(value: object) -> str:
    """Write JSON as Pixiv does, with slashes and non-ASCII text escaped."""
    return json.dumps(value, separators=(",", ":")).replace("/", "\\/")


def json_response(value: object, status: int = 200) -> Response:
    return Response(status, to_json(value).encode())


def html_response(status: int, page: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(status, page.encode(), "text/html; charset=UTF-8", headers or {})


def api_error(status: int, *, message: str = "", user_message: str = "") -> Response:
    error = {
        "user_message": user_message,
        "message": message,
        "reason": "",
        "user_message_details": {},
    }
    return json_response({"error": error}, status)
