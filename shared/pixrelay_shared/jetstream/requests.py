"""Ends the wait for an answer that cannot come.

NATS reports a permissions violation apart from the request, which would only time out. So would a
request that was on its way when the connection closed, as it does when a login is revoked.
"""

import asyncio
import re
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from pixrelay_shared.jetstream.failures import NotPermitted

_VIOLATION = re.compile(r'permissions violation for (publish|subscription) to "(.*?)"', re.I)
_REMEMBERED_S = 60


class AnswerLost(Exception):
    """The connection closed before the answer came."""


@dataclass(eq=False)
class _Wait:
    subject: str
    may_repeat: bool
    deadline: asyncio.Timeout
    failure: Exception | None = None

    def fail(self, failure: Exception) -> None:
        if self.failure is None:
            self.failure = failure
            self.deadline.reschedule(0)


class Requests:
    """The requests of one connection that wait for their answers."""

    def __init__(self) -> None:
        self._waits: set[_Wait] = set()
        self._sent: deque[str] = deque(maxlen=256)
        self._denial, self._denied_at = "", 0.0
        self.denied_inbox: str | None = None
        """Set while the user may not subscribe to its inbox, and so hears no answer at all."""

    @asynccontextmanager
    async def waiting(self, subject: str, *, may_repeat: bool = False) -> AsyncIterator[None]:
        """Raise `NotPermitted` as soon as the server refuses what the block sends to `subject`.

        With `may_repeat`, raise `AnswerLost` as soon as the connection closes.
        """
        if self.denied_inbox:
            raise NotPermitted("subscribe", self.denied_inbox)
        wait = _Wait(subject, may_repeat, asyncio.timeout(None))
        try:
            async with wait.deadline:
                self._waits.add(wait)
                yield
        except TimeoutError:
            if wait.failure:
                raise wait.failure from None
            raise
        finally:
            self._waits.discard(wait)

    def note_sent(self, subject: str) -> None:
        self._sent.append(subject)

    def deny(self, message: str) -> NotPermitted | None:
        """Fail the requests that this error from the server concerns, if it denies a permission."""
        if not (violation := _VIOLATION.search(message)):
            return None
        # nats-py hands the error on in lower case, and a subject's case matters.
        known = [*self._sent, *(wait.subject for wait in self._waits)]
        subject = next((each for each in known if each.lower() == violation[2]), violation[2])
        action = "publish" if violation[1] == "publish" else "subscribe"
        if action == "subscribe" and violation[2].startswith("_inbox."):
            subject = self.denied_inbox = "_INBOX.>"
        for wait in self._waits:
            if self.denied_inbox or wait.subject == subject:
                wait.fail(NotPermitted(action, subject))
        denial = NotPermitted(action, subject)
        self._denial, self._denied_at = denial.problem, time.monotonic()
        return denial

    def lose_connection(self) -> None:
        self.denied_inbox = None  # the next connection subscribes again
        for wait in self._waits:
            if wait.may_repeat:
                wait.fail(AnswerLost())

    @property
    def recent_denial(self) -> str:
        """The permission that was last denied, if that was within a minute."""
        return self._denial if time.monotonic() < self._denied_at + _REMEMBERED_S else ""
