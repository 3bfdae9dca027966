"""Records system errors. An error's subject comes from its cause, so a repeat adds nothing."""

from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

import msgspec
import structlog

from pixrelay_scheduler.pixiv.errors import BudgetExhausted
from pixrelay_scheduler.system_errors import origins, taxonomy
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.consumers import Handled, Handler
from pixrelay_shared.eventlog.log import Conflict, EventLog
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.error import Diagnosis, ErrorRecorded, ErrorResolved, Origin

logger = structlog.get_logger()


@dataclass
class CellErrors:
    """Records each of a cell's errors once, though later stages and passes may meet it again."""

    log: EventLog
    origin: Origin
    cause: Cause
    _latest: Exception | None = None

    async def record(self, error: Exception, pixiv_id: int | None = None) -> None:
        if error is self._latest:  # an outage, on its way from a work up to the scan
            return
        if isinstance(error, BudgetExhausted):  # a wait that the config asks for is no error
            return
        self._latest = error
        diagnosis = taxonomy.of_exception(error)
        entry = ErrorRecorded(origin=self.origin, diagnosis=diagnosis, pixiv_id=pixiv_id)
        kind = (diagnosis.error_type, type(error).__name__, diagnosis.http_status)
        identity = (self.origin.slot_id, self.origin.target_id, pixiv_id, *kind)
        unforeseen = diagnosis.error_type == "INTERNAL_ERROR"
        await _append(self.log, identity, entry, self.cause, error if unforeseen else None)


async def record_for(
    log: EventLog, cause: Record, origin: Origin, diagnosis: Diagnosis, pixiv_id: int | None = None
) -> None:
    """Record a consumer's error once, however often the message of `cause` returns."""
    entry = ErrorRecorded(origin=origin, diagnosis=diagnosis, pixiv_id=pixiv_id)
    await _append(log, (cause.id, origin.target_id, diagnosis.error_type), entry, cause.as_cause)


async def resolve_for(
    log: EventLog, cause: Record, origin: Origin, diagnosis: Diagnosis, *, cure: Record
) -> None:
    """Resolve the error that `record_for` recorded, unless someone has."""
    last = await log.last(_subject((cause.id, origin.target_id, diagnosis.error_type)))
    if last and isinstance(last.event, ErrorRecorded):
        with suppress(Conflict):
            resolved = ErrorResolved(error_id=last.seq)
            await log.append(last.subject, resolved, after=last.seq, cause=cure.as_cause)


def recording_bugs(log: EventLog, handler: Handler) -> Handler:
    """Wrap a handler so that an unforeseen exception is recorded, and then raised again."""

    async def handle(record: Record) -> Handled:
        try:
            return await handler(record)
        except PixrelayError:
            raise  # an outage, which the consumer logs and waits out
        except Exception as error:
            origin = origins.of_slot_id(record.correlation_id)
            await record_for(log, record, origin, taxonomy.of_exception(error))
            raise

    return handle


def _subject(identity: tuple[str | int | None, ...]) -> str:
    return subjects.error(sha256(msgspec.json.encode(identity)).hexdigest()[:32])


async def _append(
    log: EventLog,
    identity: tuple[str | int | None, ...],
    entry: ErrorRecorded,
    cause: Cause,
    traceback_of: Exception | None = None,
) -> None:
    """Store and log an error. If storing fails, it is logged with no `error_id`."""
    error_id = None
    with suppress(Exception):
        subject = _subject(identity)
        try:
            error_id = (await log.append(subject, entry, after=0, cause=cause)).seq
        except Conflict:
            return
    fields = msgspec.structs.asdict(entry.diagnosis) | origins.context(entry.origin)
    fields |= {"error_id": error_id, "pixiv_id": entry.pixiv_id, "exc_info": traceback_of}
    fields["error"] = fields.pop("message")  # which names the line itself
    known = {name: each for name, each in fields.items() if each not in (None, "")}
    logger.error("system_error recorded", **known)
