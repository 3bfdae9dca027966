"""Seals the log once a day, however many schedulers run."""

import asyncio
from contextlib import aclosing
from datetime import UTC, date, timedelta

import structlog

from pixrelay_scheduler.admin.audit.seals import NOTHING_SEALED, Seal, link, seal_in
from pixrelay_shared.eventlog.integrity import unbroken_batches
from pixrelay_shared.eventlog.log import EventLog, update_last
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.audit import LogSealed
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

SEAL_CHECK_S = 60
# The first seal of a long log reads all of it, and must leave the process time for its slots.
_REST_S_PER_EVENT = 1 / 10_000


class DailySeal:
    """Appends one seal each day in UTC. It continues the last one, and so reads only a day."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def seal_if_due(self) -> None:
        if not self._runtime.config.audit.daily_seal:
            return
        last, new = await update_last(self._runtime.log, subjects.SEALS, self._next, Cause("seal"))
        if new and new is not last and isinstance(event := new.event, LogSealed):
            logger.info("the log was sealed", seal=event.seal)
            if event.breaks_chain:
                logger.error(
                    "the restored log is not the one that was sealed before",
                    remedy="That is expected after `restore --accept-loss`. Otherwise check the "
                    "backup with `pixrelay audit verify` and a seal that you kept.",
                )

    async def _next(self, last: Record | None) -> LogSealed | None:
        log, today = self._runtime.log, self._runtime.clock.now().astimezone(UTC).date()
        if not (last and isinstance(before := last.readable(), LogSealed)):
            first = await log.get(1)
            is_due = first and first.time.astimezone(UTC).date() < today
            return _sealed(today, await _extend(log, NOTHING_SEALED)) if is_due else None
        # Another replica may be past midnight. A day further ahead came from a wrong clock.
        if today <= before.day <= today + timedelta(days=1):
            return None
        restored = await log.last(subjects.under("restore"))
        if not restored or restored.seq < last.seq:
            return _sealed(today, await _extend(log, seal_in(before)))
        # A restore may have given up an event, and a continued seal would then never hold again.
        again = await _extend(log, NOTHING_SEALED, through=before.through)
        return _sealed(today, await _extend(log, again), breaks_chain=again != seal_in(before))


def _sealed(day: date, seal: Seal, *, breaks_chain: bool = False) -> LogSealed:
    return LogSealed(
        day=day, through=seal.seq, digest=seal.digest, seal=str(seal), breaks_chain=breaks_chain
    )


async def _extend(log: EventLog, seal: Seal, *, through: int | None = None) -> Seal:
    """Continue a seal to the end of the log, or to a sequence."""
    seq, digest = seal.seq, bytes.fromhex(seal.digest)
    async with aclosing(unbroken_batches(log, after=seq)) as batches:
        async for batch in batches:
            for record in batch:
                seq, digest = record.seq, link(digest, record.seq, record.subject, record.raw)
                if seq == through:
                    return Seal(seq, digest.hex())
            await asyncio.sleep(len(batch) * _REST_S_PER_EVENT)
    return Seal(seq, digest.hex())
