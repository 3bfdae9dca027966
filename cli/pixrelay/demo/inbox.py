"""A stand-in for TelePost."""

import json
from email.parser import BytesParser
from email.policy import HTTP
from typing import Any

from pixrelay.simulator.messages import Request, Response, json_response


class Inbox:
    """Keeps what it is sent. It fails the first submission, to show a retry."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.fields: dict[str, str] = {}
        self.outcomes: list[dict[str, Any]] = []
        self._has_failed = False

    def respond(self, request: Request) -> Response:
        if request.path.endswith("/outcomes"):
            self.outcomes.append(json.loads(request.body))
            return reply(200, delivered=True)
        if not self._has_failed:
            self._has_failed = True
            return reply(503, business_status="retryable_failure", reason="Telegram is busy")
        self.fields, self.files = read_submission(request)
        return reply(201, business_status="accepted", status="pending_review", review_id=1)


def read_submission(request: Request) -> tuple[dict[str, str], dict[str, bytes]]:
    """Return the fields of a multipart request, and its files by their names."""
    fields, files = {}, {}
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    for part in BytesParser(policy=HTTP).parsebytes(head + request.body).iter_parts():
        name = str(part.get_param("name", header="content-disposition"))
        content = part.get_payload(decode=True)
        assert isinstance(content, bytes)
        if name == "files":
            files[part.get_filename("")] = content
        elif part.get_filename() is None:
            fields[name] = content.decode()
    return fields, files


def reply(code: int, **data: object) -> Response:
    return json_response({"ok": code < 300, "data": data}, code)
