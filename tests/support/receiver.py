"""A receiver on loopback that answers like TelePost, unless a test scripts another answer."""

import json
import re
import socket
import threading
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

from tests.support.ports import free_port

SUBMISSIONS = "/api/v1/submissions"
NOTIFICATIONS = "/api/v1/notifications"
SCHEDULE_OUTCOMES = "/api/v1/schedule/outcomes"
REFETCH_OUTCOMES = "/api/v1/refetch/outcomes"
WEBHOOK = "/hook"
_LISTS = {
    "/api/v1/reviews": ("pending",),
    "/api/v1/reviews/history": ("published", "rejected", "failed", "expired", "superseded"),
}


@dataclass
class Part:
    """One part of a multipart body."""

    name: str
    filename: str | None
    content: bytes


@dataclass
class Received:
    """A request that the receiver got."""

    method: str
    path: str
    headers: dict  # with lower-case names
    body: bytes = field(repr=False)
    parts: list = field(repr=False)
    query: dict = field(default_factory=dict)

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def fields(self):
        """The text parts. Of several with one name the last counts, as in TelePost."""
        return {part.name: part.content.decode() for part in self.parts if part.filename is None}

    @property
    def files(self):
        return self.named("files")

    @property
    def previews(self):
        return self.named("previews")

    def named(self, name):
        return [part for part in self.parts if part.name == name]


@dataclass
class Reply:
    """An answer for the receiver to give."""

    status: int
    body: object = None  # bytes as they are, anything else as JSON
    headers: dict = field(default_factory=dict)


CUT = Reply(0)
"""Closes the connection without an answer."""


def ok(status=200, /, **data):
    return Reply(status, {"ok": True, "data": data})


def error(status, code, message=""):
    return Reply(status, {"ok": False, "error": {"code": code, "message": message}})


def failure(status, business_status, /, **data):
    return Reply(status, {"ok": False, "data": {"business_status": business_status, **data}})


def telepost_route(base_url, token):
    """Return an httpMultipart route to a TelePost, as a config file spells it."""
    return {
        "type": "httpMultipart",
        "url": base_url + SUBMISSIONS,
        "notificationUrl": base_url + NOTIFICATIONS,
        "scheduleOutcomeUrl": base_url + SCHEDULE_OUTCOMES,
        "refetchOutcomeUrl": base_url + REFETCH_OUTCOMES,
        "readinessUrl": f"{base_url}/ready",
        "headers": {"Authorization": f"Bearer {token}"},
        "fields": {
            "title": "{{title}}",
            "tags": ["Pixiv", "{{workTags}}"],
            "link": "{{link}}",
            "target_id": "{{targetId}}",
            "work_type": "{{type}}",
            "work_id": "{{pixivId}}",
            "source_ref": "{{slotId}}",
            "refetch_request_id": "{{refetchRequestId}}",
        },
    }


class Receiver:
    """Records every request in `requests`, and what TelePost would keep in `reviews`.

    Set `ready`, `token` or `limit` (submissions an hour, with `used` so far) at any time. After
    `stop()` connections are refused; `start()` brings it back with its port and state.
    """

    def __init__(self):
        self.port = free_port()
        self.base_url = f"http://127.0.0.1:{self.port}"
        self.ready, self.token, self.limit, self.used = True, "tp_receiver-token", 0, 0
        self.now = lambda: datetime.now(UTC)
        self.requests = []
        self.reviews = []  # each has `review_id`, `key`, `status` and its `request`
        self._scripts = defaultdict(deque)
        self._standing = {}
        self._lock = threading.Lock()
        self._server = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._server = self._server or Server(self.port, self._reply_to)
        return self

    def stop(self):
        if self._server:
            self._server.end()
            self._server = None

    def route(self, **overrides):
        return telepost_route(self.base_url, self.token) | overrides

    def webhook(self, **overrides):
        """A webhook route to this receiver, which accepts whatever comes there."""
        return {"type": "webhook", "url": self.base_url + WEBHOOK} | overrides

    def answer(self, *replies, path=SUBMISSIONS):
        """Script the next answers: each a `Reply`, or a function from the request to one."""
        self._scripts[path].extend(replies)

    def always(self, reply, path=SUBMISSIONS):
        """Give this answer whenever none is scripted. None goes back to TelePost's."""
        self._standing[path] = reply

    def lose_answer(self, request):
        """For `answer`: take the request as TelePost would, then cut the connection."""
        self.like_telepost(request)
        return CUT

    def to(self, path):
        return [request for request in self.requests if request.path == path]

    @property
    def submissions(self):
        return self.to(SUBMISSIONS)

    @property
    def hooks(self):
        return [request for request in self.to(WEBHOOK) if request.method == "POST"]

    @property
    def notices(self):
        return [request.json for request in self.to(NOTIFICATIONS)]

    @property
    def outcomes(self):
        return [request.json for request in self.to(SCHEDULE_OUTCOMES)]

    @property
    def refetch_outcomes(self):
        return [request.json for request in self.to(REFETCH_OUTCOMES)]

    def like_telepost(self, request):
        if request.path == "/ready":
            return Reply(200 if self.ready else 503, {"ready": self.ready})
        if request.path == WEBHOOK:
            return Reply(200, {"status": "accepted"})
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return error(401, "invalid_token")
        with self._lock:
            return self._api(request)

    def _api(self, request):
        if request.path == SUBMISSIONS:
            return self._submit(request)
        if request.path == NOTIFICATIONS:
            return ok(201, status="notified")
        if request.path == SCHEDULE_OUTCOMES:
            return ok(delivered=True)
        if request.path == REFETCH_OUTCOMES:
            return ok(attempt_state=request.json.get("disposition"))
        if request.path == "/api/v1/me":
            return ok(submissions_last_hour=self.used, rate_limit_per_hour=self.limit)
        if statuses := _LISTS.get(request.path):
            listed = [each for each in reversed(self.reviews) if each["status"] in statuses]
            return ok(items=[_summary(review) for review in listed], next_cursor=None)
        for review in self.reviews:
            if request.path == f"/api/v1/reviews/{review['review_id']}":
                fields = review["request"].fields
                marks = {name: fields.get(name) for name in ("link", "source_ref", "target_id")}
                return ok(**_summary(review), **marks)
        return error(404, "review_not_found")

    def _submit(self, request):
        if 0 < self.limit <= self.used:
            return error(429, "rate_limited")
        self.used += 1
        key = request.fields.get("idempotency_key")
        for review in self.reviews:
            if not key or review["key"] != key:
                continue
            if review["status"] == "failed":
                review["status"] = "pending"
                return _accepted(review)
            # TelePost forgets the key of a review that is rejected, replaced or being published.
            if review["status"] in ("preparing", "pending", "published"):
                return _replayed(review)
        review_id = len(self.reviews) + 1
        review = {"review_id": review_id, "key": key, "status": "pending", "request": request}
        self.reviews.append(review | {"created_at": self.now().isoformat()})
        return _accepted(self.reviews[-1])

    def _reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            script = self._scripts[request.path]
            reply = script.popleft() if script else self._standing.get(request.path)
        reply = reply or self.like_telepost
        return reply(request) if callable(reply) else reply


def _summary(review):
    return {key: review[key] for key in ("review_id", "status", "created_at")}


def _accepted(review):
    return ok(
        201,
        business_status="accepted",
        status="pending_review",
        review_id=review["review_id"],
        reused=False,
    )


def _replayed(review):
    return ok(
        business_status="idempotent_replay",
        status="pending_review" if review["status"] == "pending" else review["status"],
        review_id=review["review_id"],
        reused=True,
        reuse_reason="idempotent_replay",
        matched_idempotency_key=f"api:42:{review['key']}",
    )


def parse_multipart(content_type, body):
    boundary = re.search(r"^multipart/.*boundary=(.+)$", content_type)
    if not boundary:
        return []
    parts = []
    for section in (b"\r\n" + body).split(f"\r\n--{boundary[1]}".encode())[1:-1]:
        head, _, content = section.partition(b"\r\n\r\n")
        name, filename = re.search(r'; name="(.*?)"(?:; filename="(.*?)")?', head.decode()).groups()
        parts.append(Part(name, filename, content))
    return parts


class Server(ThreadingHTTPServer):
    """An HTTP server that can also cut its open connections."""

    request_queue_size = 128

    def __init__(self, port, reply_to):
        super().__init__(("127.0.0.1", port), _Handler)
        self.reply_to = reply_to
        self.connections = set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)

    def end(self):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    """Reads one request and writes the receiver's answer."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # tests kill senders
            super().handle()

    def serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        reply = CUT
        if len(body) == length:
            parts = parse_multipart(headers.get("content-type", ""), body)
            path, _, query = self.path.partition("?")
            request = Received(self.command, path, headers, body, parts, dict(parse_qsl(query)))
            reply = self.server.reply_to(request)
        if reply is CUT:
            self.close_connection = True
            return
        payload = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response_only(reply.status)
        for name, value in ({"Content-Type": "application/json"} | reply.headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(payload)

    do_GET = do_HEAD = do_POST = do_PUT = serve  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running
