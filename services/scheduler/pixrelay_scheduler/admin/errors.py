"""Marks system errors as resolved."""

from datetime import datetime

from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.log import Conflict, EventLog
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.error import ErrorRecorded, ErrorResolved


async def resolve_errors(log: EventLog, *ids: int) -> dict[int, datetime]:
    """Return when each was first resolved. If an id is unknown, raise and resolve none."""
    errors = [await _find(log, id) for id in ids]
    return {error.seq: await _resolve(log, error) for error in errors}


async def _find(log: EventLog, id: int) -> Record:
    record = await log.get(id) if id < 2**63 else None
    if record is None or not isinstance(record.event, ErrorRecorded):
        raise UsageError(f"there is no error {id}", remedy="`pixrelay errors` lists them.")
    return record


async def _resolve(log: EventLog, error: Record) -> datetime:
    resolved = ErrorResolved(error_id=error.seq)
    try:
        record = await log.append(error.subject, resolved, after=error.seq, cause=error.as_cause)
    except Conflict:
        record, *_ = await log.read(error.subject, after=error.seq)
    return record.time
