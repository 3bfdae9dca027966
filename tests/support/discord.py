"""A fake of Discord's webhooks, with the limits that its documentation and its users report.

`with Discord() as discord` serves it on loopback. A simulation calls `answer_to` instead, and
passes its own `now`. It has never been compared with the live service.
"""

import json
import math
import re
import time
from dataclasses import dataclass, field
from itertools import count

import pytest

from tests.support.fake_chat import FakeChat
from tests.support.receiver import Reply

WEBHOOK_ID, CHANNEL_ID = "1100000000000000001", "1100000000000000002"
THREAD_ID = "1100000000000000003"
TOKEN = "fake_Webhook-token" + "0123456789" * 5

MAX_FILES = MAX_EMBEDS = 10
MAX_FILE_BYTES = 10 * 2**20
MAX_REQUEST_BYTES = 25 * 2**20
PICTURES_IN_A_GALLERY = 4
# As (messages, seconds). The headers tell only of the first, and the second is the channel's.
RATES = ((5, 2), (30, 60))

_PATH = re.compile(r"/api(?:/v(\d+))?/webhooks/(\d+)/([^/]+)(/messages/\d+)?")
_EMBEDDABLE = re.compile(r"attachment://([\w.-]+\.(?:jpe?g|png|webp|gif))", re.ASCII)


def error(status, code, message, **more):
    return Reply(status, {"message": message, "code": code, **more})


def rate_limited(seconds, *, version=10):
    """Before version 8, which a URL without a version gets, waits are in milliseconds."""
    wait = round(seconds, 3) if version >= 8 else math.ceil(seconds * 1000)
    body = {"message": "You are being rate limited.", "retry_after": wait, "global": False}
    return Reply(429, body, {"retry-after": str(math.ceil(wait))})


@dataclass
class Message:
    """A message that was posted. `files` has the bytes of each upload by its name."""

    id: str
    channel_id: str
    payload: dict
    files: dict = field(repr=False)

    @property
    def embeds(self):
        return self.payload.get("embeds", [])

    @property
    def embedded(self):
        """The names of the files that embeds use. Readers see these nowhere else."""
        return [name for embed in self.embeds for name in _pictures(embed)]

    @property
    def shown(self):
        """The names of the files that a reader sees, from the top."""
        names = [name for name in self.files if name not in self.embedded]
        galleries = {}
        for number, embed in enumerate(self.embeds):
            galleries.setdefault(embed.get("url", number), []).extend(_pictures(embed))
        return names + [n for each in galleries.values() for n in each[:PICTURES_IN_A_GALLERY]]

    @property
    def hidden(self):
        """The names of the files behind a spoiler. An embed shows its picture even so."""
        listed = self.payload.get("attachments", [])
        marked = {each.get("filename") for each in listed if each.get("is_spoiler")}
        spoilers = (name for name in self.files if name in marked or name.startswith("SPOILER_"))
        return [name for name in spoilers if name not in self.embedded]


class Discord(FakeChat):
    """One channel with one webhook. `messages` has what was posted, and `requests` what was asked.

    Set `token`, `is_deleted`, `is_forum`, `threads`, `locked` or `rates` at any time.
    """

    def __init__(self, *, now=time.monotonic, base_url=None, rates=RATES):
        super().__init__(base_url)
        self.now, self.rates = now, rates
        self.token, self.is_deleted, self.is_forum = TOKEN, False, False
        self.threads, self.locked = {THREAD_ID: "gallery"}, set()
        self.requests, self.messages = [], []
        self.refusals = []
        """The status of each of its own refusals. Discord bans an address that earns too many."""
        self._ids = map(str, count(1_200_000_000_000_000_001))
        self._posted_at = []

    @property
    def url(self):
        return f"{self.base_url}/api/webhooks/{WEBHOOK_ID}/{self.token}"

    def route(self, **overrides):
        return {"type": "discord", "url": self.url} | overrides

    def answer_to(self, request):
        """Answer a `Received` as Discord would."""
        with self._lock:
            reply = self._answer(request)
            if reply.status >= 400:
                self.refusals.append(reply.status)
            return reply

    def _reply_to(self, request):
        self.requests.append((request.method, request.path))
        return super()._reply_to(request)

    def _answer(self, request):
        if not (path := _PATH.fullmatch(request.path)):
            return error(404, 0, "404: Not Found")
        if self.is_deleted or path[2] != WEBHOOK_ID:
            return error(404, 10015, "Unknown Webhook")
        if path[3] != self.token:
            return error(401, 50027, "Invalid Webhook Token")
        if path[4]:
            is_known = request.query.get("thread_id", THREAD_ID) in self.threads
            return error(404, 10008, "Unknown Message") if is_known else _unknown_channel()
        if request.method == "GET":
            webhook = {"type": 1, "id": WEBHOOK_ID, "name": "Pictures", "channel_id": CHANNEL_ID}
            return Reply(200, webhook | {"token": self.token, "url": self.url})
        if request.method != "POST":
            return error(405, 0, "405: Method Not Allowed")
        if wait := max((self._wait(*rate) for rate in self.rates), default=0):
            return rate_limited(wait, version=int(path[1] or 6))
        self._posted_at.append(self.now())  # a refused post counts too
        reply = self._post(request)
        reply.headers |= self._rate_headers()
        return reply

    def _recent(self, seconds):
        return [at for at in self._posted_at if at > self.now() - seconds]

    def _wait(self, most, seconds):
        recent = self._recent(seconds)
        return recent[-most] + seconds - self.now() if len(recent) >= most else 0

    def _rate_headers(self):
        if not self.rates:
            return {}
        most, seconds = self.rates[0]
        recent = self._recent(seconds)
        return {
            "x-ratelimit-limit": str(most),
            "x-ratelimit-remaining": str(most - len(recent)),
            "x-ratelimit-reset-after": f"{recent[0] + seconds - self.now():.3f}",
        }

    def _post(self, request):
        uploads = [part for part in request.parts if part.filename is not None]
        is_large = any(len(part.content) > MAX_FILE_BYTES for part in uploads)
        if is_large or len(request.body) > MAX_REQUEST_BYTES:
            return error(413, 40005, "Request entity too large")
        try:
            text = request.fields.get("payload_json", "{}") if request.parts else request.body
            payload = json.loads(text)
        except ValueError:
            return error(400, 50109, "The request body contains invalid JSON.")
        if not (uploads or payload.get("content") or payload.get("embeds")):
            return error(400, 50006, "Cannot send an empty message")
        if fault := next(_form_faults(payload, uploads), None):
            return _invalid(*fault)
        thread_id, thread_name = request.query.get("thread_id"), payload.get("thread_name")
        if refusal := self._thread_refusal(thread_id, thread_name):
            return refusal
        id = next(self._ids)
        if thread_name:  # a forum's post has the id of its first message
            thread_id, self.threads[id] = id, thread_name
        files = {part.filename: part.content for part in uploads}
        self.messages.append(Message(id, thread_id or CHANNEL_ID, payload, files))
        if request.query.get("wait") != "true":
            return Reply(204, b"")
        return Reply(200, {"id": id, "channel_id": thread_id or CHANNEL_ID})

    def _thread_refusal(self, id, name):
        in_forum = "Webhooks posted to forum channels"
        if name and not self.is_forum:
            return error(400, 220003, "Webhooks can only create threads in forum channels")
        if name and id:
            return error(400, 220002, f"{in_forum} cannot have both a thread_name and thread_id")
        if self.is_forum and not (name or id):
            return error(400, 220001, f"{in_forum} must have a thread_name or thread_id")
        if id and id not in self.threads:
            return _unknown_channel()
        return error(403, 160005, "Thread is locked") if id in self.locked else None


def _unknown_channel():
    return error(400, 10003, "Unknown Channel")


def _pictures(embed):
    urls = (embed.get(place, {}).get("url", "") for place in ("thumbnail", "image"))
    return [url.removeprefix("attachment://") for url in urls if url]


def _form_faults(payload, uploads):
    """Yield the path and the message of each field for which Discord refuses a message."""
    embeds, names = payload.get("embeds", []), [part.filename for part in uploads]
    lengths = [
        ("content", payload.get("content", ""), 2000),
        ("thread_name", payload.get("thread_name", ""), 100),
        ("embeds", embeds, MAX_EMBEDS),
        ("attachments", uploads, MAX_FILES),
    ]
    all_text = ""
    for number, embed in enumerate(embeds):
        texts = [
            ("title", embed.get("title", ""), 256),
            ("description", embed.get("description", ""), 4096),
            ("author.name", embed.get("author", {}).get("name", ""), 256),
            ("footer.text", embed.get("footer", {}).get("text", ""), 2048),
        ]
        lengths += [(f"embeds.{number}.{name}", text, most) for name, text, most in texts]
        all_text += "".join(text for _, text, _ in texts)
        if "author" in embed and not embed["author"].get("name", "").strip():
            yield f"embeds.{number}.author.name", "This field is required"
        if not re.fullmatch(r"https?://\S+", embed.get("url", "https://none")):
            yield f"embeds.{number}.url", "Not a well formed URL."
        for name in _pictures(embed):
            # The real one posts the embed without its picture, which a test would overlook.
            if name not in names or not _EMBEDDABLE.fullmatch(f"attachment://{name}"):
                yield f"embeds.{number}.image.url", "Not an uploaded picture."
    for path, value, most in [*lengths, ("embeds", all_text, 6000)]:
        if len(value) > most:
            yield path, f"Must be {most} or fewer in length."
    if "thread_name" in payload and not payload["thread_name"].strip():
        yield "thread_name", "Must be between 1 and 100 in length."
    fields = [part.name for part in uploads]
    listed = [f"files[{each['id']}]" for each in payload.get("attachments", [])]
    if len(set(fields)) < len(fields) or len(set(names)) < len(names) or set(listed) - set(fields):
        yield "attachments", "Attachment data not found"


def _invalid(path, message):
    errors = {"_errors": [{"code": "BASE_TYPE_INVALID", "message": message}]}
    for key in reversed(path.split(".")):
        errors = {key: errors}
    return error(400, 50035, "Invalid Form Body", errors=errors)


@pytest.fixture
def discord():
    with Discord() as running:
        yield running
