"""Appends what the log does not know yet. Each event stands alone, so any prefix is safe."""

import asyncio
from collections.abc import Iterator

from msgspec.structs import replace

from pixrelay_scheduler.admin.importing.report import Events
from pixrelay_scheduler.admin.importing.staging import Imported, subject_of
from pixrelay_scheduler.slots.imports import CAUSE
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import Conflict, EventLog, LogUnavailable
from pixrelay_shared.events import subjects
from pixrelay_shared.events.base import Event
from pixrelay_shared.events.history import ReserveImported, SlotImported, WorkImported

_IN_FLIGHT = 64
_KINDS = {WorkImported: "works", SlotImported: "slots", ReserveImported: "reserve"}


def news(known: Event | None, event: Imported) -> Imported | None:
    """A work's history only grows. An ended slot and a banked work are told once."""
    if known is None:
        return event
    if not (isinstance(known, WorkImported) and isinstance(event, WorkImported)):
        return None
    merged = replace(
        known,
        routes=tuple(sorted({*known.routes, *event.routes})),
        everywhere=known.everywhere or event.everywhere,
    )
    return None if merged == known else merged


async def write(log: EventLog, events: Iterator[Imported], *, dry_run: bool) -> dict[str, Events]:
    counts = {kind: Events() for kind in _KINDS.values()}
    # The first import spares itself a look-up for each event. The fence covers a wrong guess.
    is_first = await log.last(subjects.under("history")) is None

    async def is_new(event: Imported) -> bool:
        subject = subject_of(event)
        last = None if is_first else await log.last(subject)
        while fresh := news(last.readable() if last else None, event):
            try:
                if not dry_run:
                    await log.append(subject, fresh, after=last.seq if last else 0, cause=CAUSE)
            except Conflict:
                last = await log.last(subject)
            else:
                return True
        return False

    async def work() -> None:
        for event in events:
            count = counts[_KINDS[type(event)]]
            if await is_new(event):
                count.new += 1
            else:
                count.known += 1

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(_IN_FLIGHT):
                workers.create_task(work())
    except ExceptionGroup as group:
        error = group.exceptions[0]
        if isinstance(error, LogUnavailable):
            remedy = "The import is incomplete. Check the server and its disk, then repeat it."
            raise PixrelayError(error.problem, remedy=remedy) from error
        raise error from None
    return counts
