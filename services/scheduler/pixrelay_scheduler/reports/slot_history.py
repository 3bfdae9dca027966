"""Gathers the events of one slot from both services.

The log has no index by slot, so they come from PostgreSQL's copy as far as that goes.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import aclosing, suppress
from itertools import zip_longest

from psycopg.rows import DictRow

from pixrelay_scheduler.projection import queries
from pixrelay_scheduler.projection.database import Database, DatabaseUnavailable
from pixrelay_scheduler.projection.integrity import ensure_copy_is_in_log
from pixrelay_scheduler.projection.queries import Query
from pixrelay_shared.eventlog.integrity import LogRewound
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Record, decode
from pixrelay_shared.events import delivery, subjects
from pixrelay_shared.events.delivery import Ending
from pixrelay_shared.events.error import ErrorRecorded
from pixrelay_shared.events.request import Request
from pixrelay_shared.events.slot import SlotOpened
from pixrelay_shared.events.values import DeliveryId
from pixrelay_shared.events.work import WorkClaimed, WorkClaimedAgain


def optional_query(database: Database | None, log: EventLog) -> Query:
    """Return a query that waits for no projection, and finds no rows if PostgreSQL is unusable."""

    async def query(name: str, /, **parameters: object) -> list[DictRow]:
        if database:
            with suppress(DatabaseUnavailable, LogRewound):
                async with database.connect() as connection:
                    await ensure_copy_is_in_log(connection, log)
                    return await queries.query(connection, name, **parameters)
        return []

    return query


async def slot_timeline(log: EventLog, query: Query, slot_id: str) -> list[Record]:
    """Return the slot's events, and the pauses that held its deliveries, in the log's order."""
    records = await slot_records(log, query, slot_id)
    by_seq = {record.seq: record for record in records}
    waits = list(_waits(records))
    # A pause belongs to the slot that met it first, but holds every slot behind that one.
    for lane in {(id.route, id.lane) for id, _, _ in waits}:
        changes = [each async for batch in log.batches(subjects.route(*lane)) for each in batch]
        spans = [(start, end) for id, start, end in waits if (id.route, id.lane) == lane]
        by_seq |= {record.seq: record for record in _pauses_during(spans, changes)}
    return [by_seq[seq] for seq in sorted(by_seq)]


async def slot_records(log: EventLog, query: Query, slot_id: str) -> list[Record]:
    """Return the slot's events. What `query` lacks is read from the slot's stretch of the log."""
    if not (own := await log.read(subjects.slot(slot_id))):
        return []
    outcome = None
    if isinstance(opened := own[0].event, SlotOpened):
        outcome = await log.last(subjects.outcome(opened.schedule_id, slot_id))
        if opened.request:
            own += await log.read(subjects.job(opened.kind, opened.request.key))
    copied = [decode(**row) for row in await query("slot_events", slot=slot_id)]
    found = [record for record in copied if record.correlation_id == slot_id]
    seen = max(copied[-1].seq if copied else 0, min(record.seq for record in own) - 1)
    end = max(record.seq for record in (*own, outcome)) if outcome else await log.head()
    while True:
        if end > seen:
            found += await _between(log, slot_id, seen, end)
            seen = end
        later = [
            record.seq
            for subject in set(_subjects_after_outcome(found))
            for record in await log.read(subject, after=seen)
            if record.correlation_id == slot_id
        ]
        if not later:
            return found
        end = max(later)


async def _between(log: EventLog, slot_id: str, after: int, end: int) -> list[Record]:
    found: list[Record] = []
    async with aclosing(log.batches(after=after)) as batches:
        async for batch in batches:
            found += (each for each in batch if each.correlation_id == slot_id and each.seq <= end)
            if batch[-1].seq >= end:
                break
    return found


def _subjects_after_outcome(records: list[Record]) -> Iterator[str]:
    """Yield the subjects on which a slot can still get events once it has ended."""
    for record in records:
        if isinstance(record.event, Request):
            yield record.event.delivery.subject
        elif isinstance(record.event, WorkClaimed | WorkClaimedAgain | ErrorRecorded):
            yield record.subject
    endings = Counter(each.event.delivery for each in records if isinstance(each.event, Ending))
    for id, number in endings.items():
        yield id.retry_subject(number)
        yield subjects.verdict(id.route, id.slot_id, id.target_id, id.item)
        yield subjects.settled(id.route, id.slot_id, id.target_id, id.item, number)


def _waits(records: list[Record]) -> Iterator[tuple[DeliveryId, int, float]]:
    """Yield each delivery with the sequences between which it was open."""
    opened: dict[DeliveryId, int] = {}
    for record in records:
        if isinstance(event := record.event, Request | delivery.DeliveryRetried):
            opened[event.delivery] = record.seq
        elif isinstance(event, Ending) and event.delivery in opened:
            yield event.delivery, opened.pop(event.delivery), record.seq
    yield from ((id, start, math.inf) for id, start in opened.items())


def _pauses_during(spans: list[tuple[int, float]], changes: list[Record]) -> Iterator[Record]:
    """Yield each of a lane's pauses that overlaps a span of sequences, and its end."""
    for change, following in zip_longest(changes, changes[1:]):
        lifted = following.seq if following else math.inf
        overlaps = any(start < lifted and change.seq < end for start, end in spans)
        if overlaps and isinstance(change.event, delivery.RoutePaused):
            yield change
            if following and isinstance(following.event, delivery.RouteResumed):
                yield following
