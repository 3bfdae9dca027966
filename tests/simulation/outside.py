"""Pixiv, TelePost, a chat and a subscriber as the services meet them, with no sockets."""

import asyncio
import io
import re
from datetime import timedelta

from msgspec.structs import replace
from PIL import Image

from pixrelay_delivery.senders.replies import NoReply, Reply
from pixrelay_scheduler.pixiv import errors
from pixrelay_scheduler.pixiv.models import Listing, PageUrls, Tag, Work
from tests.simulation.virtual_time import START, VirtualClock
from tests.support.chats import Chat
from tests.support.receiver import (
    CUT,
    SUBMISSIONS,
    Received,
    Receiver,
    error,
    failure,
    ok,
    parse_multipart,
)
from tests.support.subscriber import SECRET, is_signed

FIRST_PAGE = 3  # works, and so their highest id
WORKS = [
    Work(
        id=id,
        type="illustration",
        tags=(Tag("風景"),),
        author_id=id % 3 + 1,
        created=START - timedelta(minutes=id),
        pages=(PageUrls(original=f"https://i.pximg.net/{id}_p0.png"),) * (1 + id % 2),
    )
    for id in range(1, 25)
]

# What the artists post while a seed runs, by id.
NEW = {
    id: replace(WORKS[id - 100], id=id, created=START + timedelta(seconds=seconds))
    for id, seconds in enumerate((5, 10, 15, 20, 80), start=101)
}

# For a chat, the same works with pages enough for one, two and three messages.
ALBUMS = [
    replace(
        work,
        pages=tuple(
            PageUrls(original=f"https://i.pximg.net/{work.id}_p{page}.png")
            for page in range((1, 15, 5)[work.id % 3])
        ),
    )
    for work in WORKS
]

_PICTURE = io.BytesIO()
Image.new("RGB", (8, 8)).save(_PICTURE, "PNG")


class Pixiv:
    """A fake Pixiv account, which is also its own session."""

    def __init__(self, process, chance, is_refusing, works=WORKS, gate=None):
        self._process, self._chance, self._is_refusing = process, chance, is_refusing
        self._works, self._gate = works, gate
        self.api_requests = self.downloads = 0
        self.journal, self.has_replies = None, False

    def with_journal(self, *_):
        return self

    def session(self):
        return self

    def search(self, _type, search, recall=None):
        if recall is None:
            return self._pages(self._works)
        # Slots use their memory only behind a first page, and for works that are some days old.
        works = [replace(each, created=each.created - timedelta(days=7)) for each in self._works]
        return recall(search.word, self._pages(works[:FIRST_PAGE], works[FIRST_PAGE:]))

    async def _pages(self, *pages):
        for works in pages:
            await self._request("a search", errors.Unreachable("502"))
            yield Listing(tuple(works), next_url=None if works is pages[-1] else "next")

    async def user_works(self, _type, user_id, **_options):
        faults = [errors.Unreachable("502"), errors.Transient("500")]
        await self._request("a user's works", self._chance.random.choice(faults))
        yield Listing(tuple(w for w in reversed(self._posted()) if NEW[w.id].author_id == user_id))

    def _posted(self):
        """The new works so far. Every other one is a placeholder for its first 25 s."""
        now = VirtualClock(asyncio.get_running_loop()).now()
        return [
            work
            if work.id % 2 or now - work.created > timedelta(seconds=25)
            else Work(id=work.id, type=work.type, visible=False)
            for work in NEW.values()
            if work.created <= now
        ]

    async def detail(self, _type, id):
        await self._request("a detail", errors.Unreachable("502"))
        return next(work for work in (*self._works, *self._posted()) if work.id == id)

    def use(self, _works):
        pass

    def forget(self, _type, _id, **_when):
        pass

    def forget_bad_replies(self):
        pass

    async def download(self, url, into, **_limits):
        gone = errors.NotFound("404", cdn=True)
        faults = [gone, errors.Corrupted("cut"), errors.Unreachable("503")]
        if re.search(r"_p[01]\.", url):  # or a long work would seldom be stored
            await self._request("a download", self._chance.random.choice(faults))
        if self._is_refusing():
            raise errors.Forbidden("403", cdn=True)
        size = into.write(_PICTURE.getvalue() + url.encode())
        into.seek(0)
        return size

    async def _request(self, what, fault):
        if self._gate and what != "a download":
            await self._gate()
        await asyncio.sleep(self._chance.random.random())
        await self._process.hazard(f"during {what}")
        if self._chance.of("Pixiv", 0.06, f"{type(fault).__name__} for {what}"):
            raise fault


_REFUSALS = [
    failure(503, "retryable_failure"),
    error(503, "recovery_in_progress"),
    error(429, "rate_limited"),
    error(401, "invalid_token"),
    error(403, "blocked"),
    error(409, "review_chat_not_configured"),
    failure(400, "permanent_failure", reason="the bot was removed"),
    error(400, "invalid_tags"),
    error(413, "file_too_large"),
    ok(business_status="duplicate_existing", status="published", reused=True),
    NoReply("unreachable", "refused", connected=False),
    NoReply("timeout", "no answer", connected=True),
]


class TelePost(Receiver):
    """Gives every answer that the real one is known to, and keeps its reviews as that does."""

    def __init__(self, chance, host, clock):
        super().__init__()
        self.base_url, self._chance, self.now = f"http://{host}", chance, clock.now
        self.told = []
        """The JSON bodies that it took, each with its path."""
        self._looked_at, self._reviews_at_the_look = START, 0

    def answer_to(self, request):
        chance = self._chance
        if chance.of("TelePost refuses", 0.1, request.path):
            is_work = request.path == SUBMISSIONS
            passing = [_REFUSALS[-1], _REFUSALS[-2], error(502, "notification_failed")]
            return chance.random.choice(_REFUSALS if is_work else passing)
        known = len(self.reviews)
        reply = self.like_telepost(request)
        if request.method == "POST" and request.path != SUBMISSIONS:
            self.told.append((request.path, request.json))
        if request.path.startswith("/api/v1/reviews"):
            self._looked_at, self._reviews_at_the_look = self.now(), known
        if len(self.reviews) > known:
            self.reviews[-1]["is_unavoidable"] = self._follows_an_unseen_twin(self.reviews[-1])
            reply = self._stumble(self.reviews[-1]) or reply
        if request.method == "POST" and chance.of("TelePost's answer is lost", 0.1, request.path):
            lost = [NoReply("connection_lost", "reset", connected=True), error(502, "")]
            return chance.random.choice(lost)
        return reply

    def _follows_an_unseen_twin(self, review):
        """Whether a review with its key came and was decided between the look and this resend.

        No client can prevent that double, and the manual lists it.
        """
        unseen = self.reviews[self._reviews_at_the_look : -1]
        is_resend = self._looked_at > START and self.now() - self._looked_at <= timedelta(seconds=1)
        return is_resend and any(
            each["key"] == review["key"] and each["status"] in ("publishing", "rejected")
            for each in unseen
            if each["key"]
        )

    def _stumble(self, review):
        chance, id = self._chance, review["review_id"]
        if chance.of("the upload to Telegram is slow", 0.05, id):
            review["status"] = "preparing"
            end = {"status": chance.random.choice(["pending", "failed"])}
            asyncio.get_running_loop().call_later(chance.random.uniform(1, 20), review.update, end)
            return NoReply("timeout", "no answer", connected=True)
        if chance.of("the card fails", 0.03, id):
            review["status"] = "failed"
            return failure(400, "permanent_failure", status="failed", review_id=id)
        return None


class Gallery:
    """Makes a new page of every post, and answers with no envelope."""

    def __init__(self, chance):
        self._chance = chance
        self.reviews, self.told = [], []

    def has(self, item):
        return any(item.endswith(f"-{page['request'].fields['work_id']}") for page in self.reviews)

    def answer_to(self, request):
        chance = self._chance
        if chance.of("the gallery refuses", 0.1, request.path):
            return chance.random.choice([*_REFUSALS[-2:], Reply(200, {"errcode": 7}), Reply(500)])
        if request.method == "POST":
            self.reviews.append({"status": "published", "request": request})
        if chance.of("the gallery's answer is lost", 0.15, request.path):
            return NoReply("connection_lost", "reset", connected=True)
        return Reply(chance.random.choice([200, 201, 204]))


class Room(Chat):
    """A chat whose service refuses, throttles and loses answers. A Telegram group may move."""

    def __init__(self, type, chance, clock):
        super().__init__(type, clock.now, base_url="http://chat")
        self._chance, self.meddle = chance, self._stumble

    def answer_to(self, request):
        reply = self.reply_to(request)
        return NoReply("connection_lost", "reset", connected=True) if reply is CUT else reply

    def _stumble(self, request):
        chance = self._chance
        if self.type != "discord" and chance.of("the chat moves", 0.15):
            self.fake.is_moved = True
        if chance.of("the chat refuses", 0.1):
            refusals = [self.rate_limited(7), CUT, *map(self.refusal, (400, 403, 502))]
            return chance.random.choice(refusals)
        return self.lose_answer(request) if chance.of("the chat's answer is lost", 0.15) else None


class Subscriber:
    """Takes each event that is signed, unless it has one of its faults."""

    def __init__(self, chance, clock):
        self._chance, self._clock = chance, clock
        self.taken = []
        """The time and the body of each post that it took."""

    def answer_to(self, request):
        chance, now = self._chance, self._clock.now()
        if chance.of("the subscriber refuses", 0.15, request.method):
            busy = [Reply(status, retry_after_s=7) for status in (429, 503)]
            return chance.random.choice([*_REFUSALS[-2:], *busy, *map(Reply, (401, 408, 500))])
        if request.method != "POST" or not is_signed(request, SECRET, now):
            return Reply(401)
        self.taken.append((now, request.body))
        if chance.of("the subscriber's answer is lost", 0.1, request.path):
            return NoReply("connection_lost", "reset", connected=True)
        return Reply(204)


class Network:
    """Stands in for a delivery service's transport, and can fail at each request."""

    def __init__(self, process, chance, bots):
        self._process, self._chance, self._bots = process, chance, bots

    async def exchange(self, method, url, *, headers=None, content=None, **_limits):
        headers = {name.lower(): value for name, value in (headers or {}).items()}
        await self._process.hazard("before a request")
        is_stream = not isinstance(content, bytes | None)
        is_message = is_stream and url.host == "chat"
        if is_message and self._chance.of("an upload is cut", 0.05):
            await anext(content)
            return NoReply("connection_lost", "reset", connected=True)
        body = b"".join([chunk async for chunk in content]) if is_stream else content or b""
        parts = parse_multipart(headers.get("content-type", ""), body)
        request = Received(method, url.path, headers, body, parts, dict(url.params))
        reply = self._bots[url.host].answer_to(request)
        await asyncio.sleep(self._chance.random.random())
        await self._process.hazard("before an answer", times=10 if is_message else 1)
        if isinstance(reply, NoReply | Reply):
            return reply
        return Reply(reply.status, reply.body, headers=reply.headers)

    async def close(self):
        pass
