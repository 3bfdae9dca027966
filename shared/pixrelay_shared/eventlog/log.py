"""The port to the event log, and the usual ways to append to it."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from typing import Protocol, TypeVar

from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events.catalogue import AnyEvent

E = TypeVar("E", bound=AnyEvent)


class Conflict(Exception):
    """Another writer appended to the subject first. Reload and decide again."""


class LogUnavailable(PixrelayError):
    """NATS did not answer, or cannot store. An append that raises this may have been stored."""


class EventLog(Protocol):
    """An append-only log, in which each event has a subject and a sequence number."""

    async def append(self, subject: str, event: AnyEvent, *, after: int, cause: Cause) -> Record:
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


async def append_once(log: EventLog, subject: str, event: AnyEvent, cause: Cause) -> bool:
    """Append the first event of a subject. Returns False if someone already has."""
    try:
        await log.append(subject, event, after=0, cause=cause)
    except Conflict:
        return False
    return True


async def last_event(log: EventLog, subject: str, kind: type[E]) -> E | None:
    """Return the subject's last event if it is of that kind. An unreadable one raises."""
    record = await log.last(subject)
    event = record.readable() if record else None
    return event if isinstance(event, kind) else None


async def update_last(
    log: EventLog,
    subject: str,
    decide: Callable[[Record | None], Awaitable[AnyEvent | None]],
    cause: Cause,
) -> tuple[Record | None, Record | None]:
    """Append what `decide` makes of the subject's last record, and decide again on a conflict.

    It serves subjects whose last event holds the whole state. It returns the last record before
    and after, which are the same if nothing was appended.
    """
    while True:
        last = await log.last(subject)
        if (event := await decide(last)) is None:
            return last, last
        with suppress(Conflict):
            return last, await log.append(
                subject, event, after=last.seq if last else 0, cause=cause
            )


async def append_last(
    log: EventLog, subject: str, event: AnyEvent, cause: Cause, *, after: int | None = None
) -> Record:
    """Append an observation, which depends on nothing that the subject already holds.

    `after` is the subject's last sequence as the caller saw it, which spares reading that event.
    """
    while True:
        if after is None:
            after = last.seq if (last := await log.last(subject)) else 0
        try:
            return await log.append(subject, event, after=after, cause=cause)
        except Conflict:
            after = None
