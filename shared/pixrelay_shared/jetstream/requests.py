"""Ends the wait for an answer that cannot come.

NATS reports a permissions violation apart from the request, which would only time out. So would a
request that was on its way when the connection closed, as it does when a login is revoked.
"""

import asyncio
import re
import time
from collections import deque
from typing import cast

from pixrelay_shared.jetstream.failures import NotPermitted

VIOLATION = re.compile(r'permissions violation for (publish|subscription) to "(.*?)"')
_INBOXES = "_INBOX.>"
_REMEMBERED_S = 60


class AnswerLost(Exception):
    """The connection closed before the answer came."""


class Wait:
    """A block that waits for an answer, and that can be ended with an error from outside.

    It works like `asyncio.timeout`, which would add a sixth to the cost of every request.
    """

    def __init__(self, waits: set["Wait"], subject: str, may_repeat: bool) -> None:
        self.subject, self.may_repeat = subject, may_repeat
        self._waits = waits
        self._failure: Exception | None = None

    def __enter__(self) -> None:
        self._task = cast("asyncio.Task[object]", asyncio.current_task())
        self._earlier_cancels = self._task.cancelling()
        self._waits.add(self)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._waits.discard(self)
        is_only_ours = self._failure and self._task.uncancel() <= self._earlier_cancels
        if self._failure and is_only_ours and kind is asyncio.CancelledError:
            raise self._failure from None

    def fail(self, failure: Exception) -> None:
        if self._failure is None:
            self._failure = failure
            self._task.cancel()


class Requests:
    """The requests of one connection that wait for their answers."""

    def __init__(self) -> None:
        self._waits: set[Wait] = set()
        self._sent: deque[str] = deque(maxlen=256)
        self._denial, self._denied_at = "", 0.0
        self.is_deaf = False
        """Set while the user may not subscribe to its inbox, and so hears no answer at all."""

    def waiting(self, subject: str, *, may_repeat: bool = False) -> Wait:
        """Raise `NotPermitted` as soon as the server refuses what the block sends to `subject`.

        With `may_repeat`, raise `AnswerLost` as soon as the connection closes.
        """
        if self.is_deaf:
            raise NotPermitted("subscribe", _INBOXES)
        return Wait(self._waits, subject, may_repeat)

    def note_sent(self, subject: str) -> None:
        self._sent.append(subject)

    def deny(self, denial: re.Match[str]) -> NotPermitted | None:
        """Fail the requests that a `VIOLATION` concerns. If there is none, return its error."""
        action, subject = "publish" if denial[1] == "publish" else "subscribe", denial[2]
        if not subject.startswith("_inbox."):
            # nats-py hands the error on in lower case, and a subject's case matters.
            known = [*self._sent, *(wait.subject for wait in self._waits)]
            subject = next((each for each in known if each.lower() == subject), subject)
        elif action == "subscribe":
            subject, self.is_deaf = _INBOXES, True
        else:
            subject = "the inbox of a request (allow_responses)"
        error = NotPermitted(action, subject)
        self._denial, self._denied_at = error.problem, time.monotonic()
        failed = [wait for wait in self._waits if subject in (_INBOXES, wait.subject)]
        for wait in failed:
            wait.fail(NotPermitted(action, subject))
        return None if failed else error

    def lose_connection(self) -> None:
        self.is_deaf = False  # the next connection subscribes again
        for wait in self._waits:
            if wait.may_repeat:
                wait.fail(AnswerLost())

    @property
    def recent_denial(self) -> str:
        """The permission that was last denied, if that was within a minute."""
        return self._denial if time.monotonic() < self._denied_at + _REMEMBERED_S else ""
