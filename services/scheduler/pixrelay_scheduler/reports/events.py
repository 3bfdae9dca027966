"""Reads the events that match a filter, and no more of the log than can hold them."""

from base64 import b64encode
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.reports.slot_history import slot_records
from pixrelay_shared.config.problems import did_you_mean
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.base import short_name
from pixrelay_shared.events.catalogue import EVENT_TYPES, TYPES_BY_KIND

# An event has its writer's time, so the log is in order of time only as far as clocks agree.
_CLOCK_SKEW = timedelta(hours=1)


class EventFilter(Struct, frozen=True, kw_only=True):
    """Which events to read. `types` holds stored names, and both times are inclusive."""

    subject: str | None
    types: frozenset[str]
    slot: str | None
    since: datetime | None
    until: datetime | None
    after: int

    def admits(self, record: Record) -> bool:
        return (
            record.seq > self.after
            and (not self.types or record.type in self.types)
            and self.slot in (None, record.correlation_id)
            and (not self.since or record.time >= self.since)
            and (not self.until or (record.time <= self.until and bool(record.id)))
            and (not self.subject or subjects.matches(self.subject, record.subject))
        )


async def read_events(
    log: EventLog, query: Query, wanted: EventFilter, *, follow: bool = False
) -> AsyncGenerator[list[Record], None]:
    """Yield the matches in batches, oldest first. With `follow`, go on to wait for new ones."""
    start = wanted.after
    head = await log.head()
    if wanted.slot is not None:
        own = await slot_records(log, query, wanted.slot)
        yield [record for record in own if record.seq <= head and wanted.admits(record)]
        start = max(start, head)
    start, end = await sequences_of(log, wanted, start, head)
    if follow or start < end:
        async with aclosing(log.batches(_narrowest(wanted), after=start, follow=follow)) as rest:
            async for batch in rest:
                yield list(filter(wanted.admits, batch))
                if not follow and batch[-1].seq >= end:
                    return


async def sequences_of(log: EventLog, wanted: EventFilter, start: int, end: int) -> tuple[int, int]:
    """Narrow the sequences past `start` and through `end` to those that can be in the period."""
    if wanted.since:
        start = await _last_before(log, wanted.since, -_CLOCK_SKEW, start, end)
    if wanted.until:
        end = await _last_before(log, wanted.until, _CLOCK_SKEW, start, end)
    return start, end


def stored_type(text: str) -> str:
    short = {short_name(name): name for name in EVENT_TYPES}
    for name, stored in short.items():
        if text.casefold() in (name.casefold(), stored.casefold()):
            return stored
    raise UsageError(
        f"there is no event type {text!r}{did_you_mean(text.removeprefix('pixrelay.'), short)}",
        remedy=f"The types are {', '.join(sorted(short))}.",
    )


def as_cloud_event(record: Record) -> bytes:
    """Return the event as one line. A message that is no CloudEvent is wrapped in one."""
    with suppress(UnicodeDecodeError):
        if record.id and record.raw.decode():
            # In valid JSON, a line break is only ever space between tokens.
            return record.raw.translate(None, b"\r\n")
    return msgspec.json.encode(
        {
            "specversion": "1.0",
            "id": str(record.seq),
            "source": "/pixrelay/events",
            "type": "pixrelay.Unreadable",
            "subject": record.subject,
            "data_base64": b64encode(record.raw).decode(),
        }
    )


def _narrowest(wanted: EventFilter) -> str:
    """Return the narrowest subject filter that holds every match."""
    types = {EVENT_TYPES[name] for name in wanted.types}
    kinds = [kind for kind, carried in TYPES_BY_KIND.items() if carried & types]
    return wanted.subject or (subjects.under(*kinds) if len(kinds) == 1 else ">")


async def _last_before(
    log: EventLog, moment: datetime, margin: timedelta, low: int, high: int
) -> int:
    """Bisect for the last sequence from `low` to `high` that is older than `moment + margin`."""
    while low < high:
        middle = (low + high + 1) // 2
        timed = await _first_with_a_time(log, middle, high)
        if timed and timed.time - moment < margin:
            low = timed.seq
        else:
            high = middle - 1
    return low


async def _first_with_a_time(log: EventLog, first: int, last: int) -> Record | None:
    for seq in range(first, last + 1):
        if (record := await log.get(seq)) and record.id:
            return record
    return None
