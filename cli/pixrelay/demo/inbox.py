"""A stand-in for TelePost. It fails the first submission, to show a retry."""

import json
import threading
from email.parser import BytesParser
from email.policy import HTTP
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from msgspec import Struct


class Submission(Struct, frozen=True):
    fields: dict[str, str]
    files: dict[str, bytes]


class Inbox(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.submissions: list[Submission] = []
        self.outcomes: list[dict[str, Any]] = []
        self._has_failed = False

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, path: str, content_type: str, body: bytes) -> tuple[int, dict[str, object]]:
        if path.endswith("/outcomes"):
            self.outcomes.append(json.loads(body))
            return 200, {"delivered": True}
        if not self._has_failed:
            self._has_failed = True
            return 503, {"business_status": "retryable_failure", "reason": "Telegram is busy"}
        self.submissions.append(_parse(content_type, body))
        accepted = {"business_status": "accepted", "status": "pending_review", "reused": False}
        return 201, {**accepted, "review_id": len(self.submissions)}


def _parse(content_type: str, body: bytes) -> Submission:
    head = f"Content-Type: {content_type}\r\n\r\n".encode()
    submission = Submission({}, {})
    for part in BytesParser(policy=HTTP).parsebytes(head + body).iter_parts():
        name, content = (
            part.get_param("name", header="content-disposition"),
            part.get_payload(decode=True),
        )
        assert isinstance(content, bytes)
        if name == "files":
            submission.files[part.get_filename("")] = content
        elif part.get_filename() is None:
            submission.fields[str(name)] = content.decode()
    return submission


class _Handler(BaseHTTPRequestHandler):
    server: Inbox

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, data = self.server.answer(self.path, self.headers["Content-Type"], body)
        reply = json.dumps({"ok": status < 300, "data": data}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_: object) -> None:
        pass
