"""The two chats, which lose answers, and the operator who looks into them."""

import re
import threading
import time
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime

from pixrelay_shared.events.delivery import DeliveryDeadLettered
from pixrelay_shared.events.request import DeliveryRequested
from tests.support.chats import TYPES, Chat
from tests.support.telegram import PERSON_ID

_LATENCY_S = 0.15
_LONGEST_AMBUSH_S = 15


class Chats:
    """A Telegram chat and a Discord channel, each on the route that is named as its type."""

    def __init__(self, random):
        self._random, self._servers = random, ExitStack()
        self.by_route = {type: Chat(type, lambda: datetime.now(UTC)) for type in TYPES}
        self.lost, self.words = 0, Counter()
        self._decided, self._ambush = set(), None

    def __enter__(self):
        for chat in self.by_route.values():
            chat.meddle = lambda request, chat=chat: self._meddle(chat, request)
            self._servers.enter_context(chat)
        return self

    def __exit__(self, *_):
        self._servers.close()

    @property
    def routes(self):
        # A person's chat has no limit for a minute, which would make the run take much longer.
        keys = {"telegramChannel": {"chatId": str(PERSON_ID), "originals": True}, "discord": {}}
        return {name: chat.route(**keys[name]) for name, chat in self.by_route.items()}

    @property
    def posts(self):
        return {name: list(chat.posts) for name, chat in self.by_route.items()}

    def at_next_message(self, strike):
        """Strike while a message has no answer yet, or after 15 s if none comes."""
        has_come, is_struck = self._ambush = threading.Event(), threading.Event()
        has_come.wait(_LONGEST_AMBUSH_S)
        self._ambush = None
        try:
            strike()
        finally:
            is_struck.set()

    def _meddle(self, chat, request):
        if self._random.random() < 0.15:
            self.lost += 1
            return self._random.choice([chat.lose_answer, lambda _: chat.refusal(502)])(request)
        reply = chat.take(request)
        if ambush := self._ambush:
            ambush[0].set()
            ambush[1].wait()
        time.sleep(_LATENCY_S)
        return reply

    def give_word(self, site):
        """Settle the uncertain dead letters by command. Returns whether there was one."""
        records = site.records()
        ids = {r.event.delivery: r.seq for r in records if isinstance(r.event, DeliveryRequested)}
        doubts = [
            record
            for record in {each.subject: each for each in records}.values()
            if isinstance(record.event, DeliveryDeadLettered) and record.event.uncertain
            if record.seq not in self._decided
        ]
        for record in doubts:
            delivery = record.event.delivery
            word = "confirm" if self.by_route[delivery.route].shows(records, delivery) else "retry"
            # If the command meets an outage, the dead letter stays, which is an end too.
            self._decided.add(record.seq)
            named = re.search(r"--message \d+", record.event.failure.remedy)[0].split()
            if site.cli("deliveries", word, str(ids[delivery]), *named).returncode == 0:
                self.words[word] += 1
        return bool(doubts)
