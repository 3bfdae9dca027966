"""Either fake chat service behind one face, which notes what a reader of the chat would see."""

import re
from datetime import datetime
from typing import NamedTuple

from pixrelay_shared.events.delivery import MessageStarted
from tests.support import discord, telegram
from tests.support.receiver import CUT, Server

TYPES = ("telegramChannel", "discord")


class Post(NamedTuple):
    """A message in a chat. Equal `content` makes two of them the same message."""

    work_id: int
    content: tuple
    at: datetime


class Chat:
    """`with` serves it on loopback, and with a `base_url` a simulation calls `reply_to`.

    `meddle` is given each send, and may answer in the service's place.
    """

    def __init__(self, type, now, *, base_url=None):
        self.type, self._now = type, now
        service = telegram.Telegram if type == "telegramChannel" else discord.Discord
        self.fake = service(now=lambda: now().timestamp(), base_url=base_url)
        self.posts, self.meddle = [], lambda _request: None

    def __enter__(self):
        self._server = Server(self.fake.port, self.reply_to)
        return self

    def __exit__(self, *_):
        self._server.end()

    def route(self, **overrides):
        return self.fake.route(**overrides)

    def reply_to(self, request):
        return (request.method == "POST" and self.meddle(request)) or self.take(request)

    def take(self, request):
        """Answer as the service would."""
        reply = self.fake.answer_to(request)
        if request.method == "POST" and reply.status == 200:
            names = tuple(part.filename for part in request.parts if part.filename)
            is_original = self.type != "discord" and self._last_kind() == "document"
            work_id = int(re.search(r"\d+", names[0])[0])
            self.posts.append(Post(work_id, (is_original, *names), self._now()))
        return reply

    def lose_answer(self, request):
        self.take(request)
        return CUT

    def rate_limited(self, seconds):
        if self.type == "discord":
            return discord.rate_limited(seconds)
        return telegram.refusal("Too Many Requests", 429, retry_after=seconds)

    def refusal(self, status):
        if self.type == "discord":
            return discord.error(status, 0, "refused")
        return telegram.refusal("refused", status)

    def shows(self, records, delivery):
        """Whether an operator would find the delivery's message in doubt in the chat."""
        events = (each.event for each in records if each.subject == delivery.subject)
        left_at = [each.at for each in events if isinstance(each, MessageStarted)][-1]
        work_id = int(delivery.item.rpartition("-")[2])
        return any(post.work_id == work_id and post.at >= left_at for post in self.posts)

    def _last_kind(self):
        return self.fake.posts[-1][0]["file"]["kind"]
