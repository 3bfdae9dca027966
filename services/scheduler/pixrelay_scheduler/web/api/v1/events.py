"""Lists the events of the log."""

from datetime import UTC
from typing import Annotated, Any

import msgspec
from litestar import get
from litestar.di import NamedDependency
from msgspec import Meta, Struct

from pixrelay_scheduler.reports.event_pages import page_of_events
from pixrelay_scheduler.reports.events import EventFilter, as_cloud_event, stored_type
from pixrelay_scheduler.web.api.v1.context import Api, Page, cut
from pixrelay_scheduler.web.api.v1.inputs import Period, SlotId
from pixrelay_scheduler.web.api.v1.problems import INVALID
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.descriptions import describe

_TYPE = "an event's type, such as SlotOutcome, and may be repeated"


class EventQuery(Period, frozen=True, kw_only=True):
    """Which events to list."""

    type: Annotated[tuple[str, ...], Meta(description=_TYPE)] = ()
    slot: SlotId | None = None


class EventRow(Struct, frozen=True):
    """An event's place in the log, a line about it, and the CloudEvent as it is stored."""

    seq: int
    description: str
    event: dict[str, Any]


class EventRows(Page, frozen=True):
    """Events, oldest first."""

    events: list[EventRow]


@get("/events", responses=INVALID)
async def list_events(api: Api, given: NamedDependency[EventQuery]) -> EventRows:
    """List events, oldest first.

    To follow the log, ask again later with the last `seq` that you saw as the cursor.
    """
    since, until = given.inclusive_bounds()
    wanted = EventFilter(
        subject=None,
        types=frozenset(map(stored_type, given.type)),
        slot=given.slot,
        since=since,
        until=until,
        after=given.cursor or 0,
    )
    records = await page_of_events(api.runtime.log, api.query, wanted, limit=given.limit + 1)
    cursor, page = cut(records, given.limit, lambda record: record.seq)
    return EventRows(cursor, list(map(_row, page)))


def _row(record: Record) -> EventRow:
    event = msgspec.json.decode(as_cloud_event(record))
    return EventRow(record.seq, describe(record.event, UTC), event)


HANDLERS = (list_events,)
