"""Reads one page of events from PostgreSQL's copy, whose indexes find a rare type at once."""

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.reports.events import EventFilter, sequences_of
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Record, decode


async def page_of_events(
    log: EventLog, query: Query, wanted: EventFilter, *, limit: int
) -> list[Record]:
    """Return the first matches past `wanted.after`. The copy cannot filter by subject."""
    assert wanted.subject is None
    after, through = await sequences_of(log, wanted, wanted.after, await log.head())
    name = "event_page_of_types" if wanted.types else "event_page"
    rows = await query(
        "event_page_of_slot" if wanted.slot else name,
        after=after,
        through=through,
        types=sorted(wanted.types) or None,
        slot=wanted.slot,
        since=wanted.since,
        until=wanted.until,
        limit=limit,
    )
    return [decode(**row) for row in rows]
