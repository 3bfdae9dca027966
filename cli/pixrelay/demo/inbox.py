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
            return _reply(200, delivered=True)
        if not self._has_failed:
            self._has_failed = True
            return _reply(503, business_status="retryable_failure", reason="Telegram is busy")
        head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
        for part in BytesParser(policy=HTTP).parsebytes(head + request.body).iter_parts():
            name = str(part.get_param("name", header="content-disposition"))
            content = part.get_payload(decode=True)
            assert isinstance(content, bytes)
            if name == "files":
                self.files[part.get_filename("")] = content
            elif part.get_filename() is None:
                self.fields[name] = content.decode()
        return _reply(201, business_status="accepted", status="pending_review", review_id=1)


def _reply(code: int, **data: object) -> Response:
    return json_response({"ok": code < 300, "data": data}, code)
