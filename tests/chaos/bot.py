"""TelePost's side: what it holds, and the people who press its buttons."""

import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing, suppress

from pixrelay_shared.events.delivery import DeliveryConfirmed
from tests.support.promise import Seen
from tests.support.telepost import TelePost

ROUTE = "telepost"
_OPEN_REFETCH = ("requested", "searching", "filtering", "candidate_found")


class Bot(TelePost):
    def restart(self):
        # A notification that was being sent at the kill is locked for five minutes. The default
        # retries outlast that and this run's do not, so the lock is made five minutes older.
        self.sql("UPDATE api_notifications SET updated_at = 0 WHERE status = 'pending'")
        self.start()

    def sql(self, query):
        path = self.directory / "telepost" / "data" / "submissions.db"
        with closing(sqlite3.connect(path, timeout=30)) as database, database:
            return database.execute(query).fetchall()

    def cards_ever_posted(self):
        """The ids of the messages, by (work id, review id), also if since edited or deleted."""
        cards, known = defaultdict(set), set()
        for message in (each for call in self.calls() for each in call["messages"]):
            review = re.search(r"review_approve:(\d+)", str(message["buttons"]))
            if review and message["message_id"] not in known:
                known.add(message["message_id"])
                work = re.search(r"Study (\d+)", message["text"])
                cards[int(work[1]), int(review[1])].add(message["message_id"])
        return cards

    def seen(self):
        sent = self.sql("SELECT idempotency_key FROM api_notifications WHERE status = 'sent'")
        ended = f"SELECT request_id FROM refetch_attempts WHERE state NOT IN {_OPEN_REFETCH}"
        restored = self.restored_cards()
        return Seen(
            reviews=[
                (ROUTE, work)
                for (work, review), messages in self.cards_ever_posted().items()
                for _ in range(max(len(messages) - restored[review], 1))
            ],
            summaries=[key.removeprefix("schedule-outcome:") for (key,) in sent],
            refetch_outcomes=[key for (key,) in self.sql(ended)],
        )

    def restored_cards(self):
        """By review. Killed before it has noted a card, TelePost posts it again as it starts."""
        query = "SELECT review_id FROM audit_events WHERE detail LIKE '%control_message_recreated%'"
        return Counter(review for (review,) in self.sql(query))


class Reviewers:
    """They leave a card alone until its delivery is confirmed: see the promise's exception."""

    def __init__(self, bot, site, artists, random):
        self._bot, self._site, self._artists, self._random = bot, site, artists, random
        self._handled, self._recovered = set(), set()
        self.presses = Counter()

    def look(self):
        confirmed = {each.answer.remote_id for each in self._site.events(DeliveryConfirmed)}
        waiting = {card["review_id"] for card in self._bot.cards()} - self._handled
        for review in sorted(each for each in waiting if str(each) in confirmed)[:3]:
            self._handled.add(review)
            action = self._random.choice(["approve", "approve", "reject", "reject", "refetch"])
            self._press(action, review_id=review)
        for message in self._bot.messages("review"):
            id = message["message_id"]
            button = re.search(r"sched_recover\|(scarce-\d+)", str(message["buttons"]))
            if button and id not in self._recovered:
                self._recovered.add(id)
                if self._random.random() < 0.5:
                    self._artists.publish_a_scarce_work()
                    self._press("recover", target_id=button[1], message_id=id)

    def _press(self, action, **arguments):
        with suppress(AssertionError):  # a bot that was killed does not answer
            self._bot.press(action, **arguments)
            self.presses[action] += 1
