"""The fake Telegram of `rigs/bot_api.py`, with a token, rights, rates and groups that move.

`with Telegram() as telegram` serves it on loopback. A simulation calls `answer_to` instead, and
passes its own `now`. It has never been compared with the live service.
"""

import math
import re
import time

import pytest

from tests.support.fake_chat import FakeChat
from tests.support.receiver import Reply
from tests.support.rigs.bot_api import BOT, MIB, SENDS, Chats, File, Refused, require

TOKEN = f"{BOT['id']}:fake_Bot-token" + "0123456789" * 2
CHANNEL_ID, GROUP_ID, SUPERGROUP_ID, PERSON_ID = -1001000000002, -4000003, -1001000000004, 42
TOPIC_ID = 7

MAX_REQUEST_BYTES = 50 * MIB
_PATH = re.compile(r"/bot([^/]+)/(\w+)")
_RIGHTS = {"photo": "photos", "document": "documents", "animation": "other_messages"}


def refusal(description, status=400, **parameters):
    return Reply(status, Refused(description, status, **parameters).body)


class Telegram(Chats, FakeChat):
    """A bot in the chats `channel`, `group`, `supergroup` and `person`.

    `posts` lists what was posted, and `calls` what was asked. Set `token`, `status` (the bot's in
    every chat), `forbidden` (rights such as `can_send_photos`) or `is_moved` at any time.
    """

    def __init__(self, *, now=time.monotonic, base_url=None, throttles=True):
        super().__init__(
            {
                "channel": {"id": CHANNEL_ID, "type": "channel", "username": "landscapes"},
                "group": {"id": GROUP_ID, "type": "group"},
                "supergroup": {"id": SUPERGROUP_ID, "type": "supergroup", "is_forum": True},
                "person": {"id": PERSON_ID, "type": "private"},
            }
        )
        FakeChat.__init__(self, base_url)
        self.now, self.throttles = now, throttles
        self.token, self.status, self.forbidden, self.is_moved = (
            TOKEN,
            "administrator",
            set(),
            False,
        )
        self.calls = []
        """The method and the parameters of each call. Of an upload, only the name is kept."""
        self.posts = []
        """The messages that each send made. `bot_api.py` says what one holds."""
        self.refusals = []
        self._posted_at = {name: [] for name in self.chats}

    def route(self, **overrides):
        keys = {"botToken": self.token, "chatId": str(CHANNEL_ID), "apiBaseUrl": self.base_url}
        return {"type": "telegramChannel"} | keys | overrides

    @property
    def names(self):
        """The names of the files of each post."""
        return [[message["file"]["name"] for message in post] for post in self.posts]

    def answer_to(self, request):
        """Answer a `Received` as Telegram would."""
        with self._lock:
            try:
                return Reply(200, {"ok": True, "result": self._call(request)})
            except Refused as error:
                self.refusals.append(str(error))
                return Reply(error.status, error.body)

    def _call(self, request):
        require(len(request.body) <= MAX_REQUEST_BYTES, "Request Entity Too Large", 413)
        require(path := _PATH.fullmatch(request.path), "Not Found", 404)
        require(path[1] == self.token, "Unauthorized", 401)
        uploads = [part for part in request.parts if part.filename is not None]
        method, params = path[2], request.query | request.fields
        self.calls.append((method, params | {it.name: File(it.filename, b"") for it in uploads}))
        if method == "getMe":
            return BOT
        require(method in {*SENDS, "getChat", "getChatMember"}, "Not Found", 404)
        name = self._joined(params)
        if method == "getChat":
            rights = self._rights() if "group" in name else None
            return self.chats[name] | {"title": name.title(), "permissions": rights}
        if method == "getChatMember":
            require(params["user_id"] == str(BOT["id"]), "member not found")
            own = {"can_post_messages": "can_post_messages" not in self.forbidden}
            is_admin = name == "channel" and self.status == "administrator"
            return {"status": self.status, "user": BOT} | (own if is_admin else {})
        params |= {part.name: File(part.filename, part.content) for part in uploads}
        return self._send(method, params, name)

    def _joined(self, params):
        name = self.chat_of(params)
        if name == "group" and self.is_moved:
            upgraded = "group chat was upgraded to a supergroup chat"
            raise Refused(upgraded, migrate_to_chat_id=SUPERGROUP_ID)
        require(self.status != "kicked", f"Forbidden: bot was kicked from the {name} chat", 403)
        return name

    def _rights(self):
        names = (f"can_send_{each}" for each in _RIGHTS.values())
        return {name: name not in self.forbidden for name in names}

    def _send(self, method, params, name):
        topic = params.get("message_thread_id")
        is_known = topic is None or (name, topic) == ("supergroup", str(TOPIC_ID))
        require(is_known, "message thread not found")
        messages = [each | {"topic": topic} for each in self.write(method, params)]
        kind = messages[0]["file"]["kind"]
        if name == "channel":
            may_post = self.status == "administrator" and "can_post_messages" not in self.forbidden
            require(may_post, "need administrator rights in the channel chat")
        elif self.status != "administrator":
            may_send = self._rights()[f"can_send_{_RIGHTS[kind]}"]
            require(may_send, f"not enough rights to send {kind}s to the chat")
        if self.throttles and (wait := math.ceil(self._wait(name, len(messages)))) > 0:
            raise Refused(f"Too Many Requests: retry after {wait}", 429, retry_after=wait)
        self._posted_at[name] += [self.now()] * len(messages)
        self.keep(messages)
        self.posts.append(messages)
        return self.result(method, messages)

    def _wait(self, name, items):
        """A chat takes a send a second, and one of many people 20 messages a minute."""
        times = self._posted_at[name]
        ends = [at + 1 for at in times[-1:]]
        if name != "person" and len(times) + items > 20:
            ends.append(times[items - 21] + 60)
        return max(ends, default=0) - self.now() - 0.001 if ends else 0


@pytest.fixture
def telegram():
    with Telegram() as running:
        yield running
