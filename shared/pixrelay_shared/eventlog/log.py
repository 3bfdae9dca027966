"""The event log, as handlers see it."""

from collections.abc import AsyncGenerator
from typing import Protocol

from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events.base import Event


class Conflict(Exception):
    """Another writer appended to the subject first. Reload and decide again."""


class LogUnavailable(PixrelayError):
    """NATS did not answer, or cannot store. An append that raises this may have been stored."""


class EventLog(Protocol):
    async def append(self, subject: str, event: Event, *, after: int, cause: Cause) -> Record:
        """Append if the subject's last event has sequence `after` (0: none), else `Conflict`."""

    async def read(self, subject: str, *, after: int = 0) -> list[Record]:
        """The events past sequence `after`, never stale. `subject` may hold wildcards."""

    async def last(self, subject: str) -> Record | None: ...

    async def get(self, seq: int) -> Record | None: ...

    async def head(self) -> int:
        """The sequence of the newest event, or 0."""

    def batches(
        self, subject: str = ">", *, after: int = 0, follow: bool = False
    ) -> AsyncGenerator[list[Record], None]:
        """Read in bulk and in order, to the end of the log or, with `follow`, for ever.

        It passes over lost events. `integrity.unbroken_batches` refuses to.
        """


async def append_once(log: EventLog, subject: str, event: Event, cause: Cause) -> bool:
    """Append the first event of a subject. Returns False if someone already has."""
    try:
        await log.append(subject, event, after=0, cause=cause)
    except Conflict:
        return False
    return True


async def append_last(log: EventLog, subject: str, event: Event, cause: Cause) -> None:
    """Append an observation, which depends on nothing that the subject already holds."""
    while True:
        last = await log.last(subject)
        try:
            await log.append(subject, event, after=last.seq if last else 0, cause=cause)
        except Conflict:
            continue
        return
