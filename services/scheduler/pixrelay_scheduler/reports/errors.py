"""Lists system errors."""

from datetime import datetime

import msgspec
from msgspec import Struct

from pixrelay_scheduler.projection.queries import Query
from pixrelay_shared.eventlog.log import Conflict, EventLog
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.error import ErrorRecorded, ErrorResolved, ErrorStage, ErrorType


class SystemErrorRow(Struct, frozen=True, kw_only=True):
    """A system error. Its id is the sequence of its event."""

    id: int
    service: str
    component: str
    bot_id: str | None
    schedule_id: str | None
    slot_id: str
    target_id: str | None
    pixiv_id: int | None
    stage: ErrorStage
    error_type: ErrorType
    message: str
    remedy: str
    http_status: int | None
    retryable: bool
    trace_id: str
    created_at: datetime
    resolved_at: datetime | None


class ErrorFilter(Struct, frozen=True, kw_only=True):
    """Which errors to list. None matches all, and both times are inclusive."""

    error_type: ErrorType | None = None
    bot_id: str | None = None
    stage: ErrorStage | None = None
    resolved: bool | None = None
    since: datetime | None = None
    until: datetime | None = None
    before: int | None = None
    limit: int | None = None


async def list_errors(query: Query, wanted: ErrorFilter) -> list[SystemErrorRow]:
    rows = await query("errors", **msgspec.structs.asdict(wanted))
    return msgspec.convert(rows, list[SystemErrorRow])


newest = list_errors


async def find(log: EventLog, error_id: int) -> Record | None:
    record = await log.get(error_id) if 0 < error_id < 2**63 else None
    return record if record and isinstance(record.event, ErrorRecorded) else None


async def resolve(log: EventLog, entry: Record) -> datetime:
    """When it was resolved. The first time stands."""
    resolved = ErrorResolved(error_id=entry.seq)
    try:
        record = await log.append(entry.subject, resolved, after=entry.seq, cause=entry.as_cause)
    except Conflict:
        record, *_ = await log.read(entry.subject, after=entry.seq)
    return record.time
