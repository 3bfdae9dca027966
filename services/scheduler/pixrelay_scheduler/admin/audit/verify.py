"""Computes the seal of a log or a backup, and checks either against seals."""

from collections.abc import Sequence
from contextlib import aclosing
from pathlib import Path

from msgspec import Struct

from pixrelay_scheduler.admin.audit.chain import Chain, Mismatch
from pixrelay_scheduler.admin.audit.seals import Seal
from pixrelay_scheduler.admin.backup.reading import Damaged, open_backup
from pixrelay_scheduler.projection.database import Database
from pixrelay_shared.eventlog.integrity import describe_gaps
from pixrelay_shared.eventlog.log import EventLog

# Any change of an event changes about 60 of a digest's 64 digits.
_MOST_TYPOS = 8
_COPIED = "SELECT seq, subject, raw FROM events WHERE seq BETWEEN %s AND %s"


class Fault(Struct, frozen=True):
    """What is wrong. If it is in the events, the first such is one from `first` to `last`."""

    problem: str
    first: int | None = None
    last: int | None = None


class Audit(Struct, frozen=True, kw_only=True):
    """What reading a log or a backup has shown."""

    seal: Seal
    """Of all that could be read."""
    holds: bool
    """Whether the given seals hold, whatever is wrong elsewhere."""
    proved_through: int
    """The sequence of the latest given seal that holds, or 0."""
    damage: Fault | None
    """What shows with no seal: a lost event, or a wrong checksum."""
    change: Fault | None
    """What a seal shows."""


async def audit_log(log: EventLog, seals: Sequence[Seal] = ()) -> Audit:
    chain, head = Chain(seals), await log.head()
    async with aclosing(log.batches()) as batches:
        async for batch in batches:
            for record in batch:
                if record.seq != chain.seq + 1:
                    return _conclude(chain, _lost(chain.seq, record.seq))
                chain.add(record.subject, record.raw)
    return _conclude(chain, _lost(chain.seq, head + 1) if chain.seq < head else None)


def audit_backup(path: Path, seals: Sequence[Seal] = ()) -> Audit:
    chain = Chain(seals)
    try:
        with open_backup(path) as backup:
            for subject, raw in backup.check():
                chain.add(subject, raw)
    except Damaged as damage:
        return _conclude(chain, Fault(damage.why, damage.seq, damage.seq))
    return _conclude(chain, None)


async def compare_with_copy(log: EventLog, database: Database, fault: Fault) -> Fault:
    """Narrow a change down to one event, if PostgreSQL copied that before it was changed."""
    if not (fault.first and fault.last):
        return fault
    suspects = log.batches(after=fault.first - 1)
    async with database.connect() as connection, aclosing(suspects) as batches:
        if (await connection.execute("SELECT WHERE to_regclass('events') IS NULL")).rowcount:
            return fault
        async for batch in batches:
            cursor = await connection.execute(_COPIED, [batch[0].seq, batch[-1].seq], binary=True)
            copied = {row["seq"]: (row["subject"], row["raw"]) for row in await cursor.fetchall()}
            for record in batch:
                if record.seq > fault.last:
                    return fault
                if copied.get(record.seq) not in (None, (record.subject, record.raw)):
                    found = f"event {record.seq} is the first that differs from PostgreSQL's copy"
                    return Fault(f"{fault.problem}; {found}", record.seq, record.seq)
    return fault


def _lost(before: int, after: int) -> Fault:
    lost = describe_gaps([range(before + 1, after)])
    return Fault(f"it lacks {lost}: dropped, or damaged on the disk", before + 1, before + 1)


def _conclude(chain: Chain, damage: Fault | None) -> Audit:
    change = None
    if mismatch := chain.mismatch:
        change = _miscopied(mismatch.seal, mismatch.found) or _changed(mismatch, "the seal")
    elif chain.daily_mismatch:
        change = _changed(chain.daily_mismatch, "its own daily seal")
    elif chain.unreached and not damage:
        sealed = chain.unreached[0].seq
        change = Fault(
            f"a seal covers {sealed} events, and it has only {chain.seq}: "
            "it is older than that seal, or its last events were dropped"
        )
    holds = not (chain.mismatch or chain.unreached)
    return Audit(
        seal=chain.seal,
        holds=holds,
        proved_through=chain.proved_through,
        damage=damage,
        change=change,
    )


def _miscopied(seal: Seal, found: Seal) -> Fault | None:
    if sum(a != b for a, b in zip(seal.digest, found.digest, strict=True)) > _MOST_TYPOS:
        return None
    return Fault(f"the seal seems miscopied, since the events give nearly the same: {found}")


def _changed(mismatch: Mismatch, name: str) -> Fault:
    first, last = mismatch.first, mismatch.last
    where = f"event {first}" if first == last else f"among events {first} to {last}"
    problem = f"{name} of event {mismatch.seal.seq} does not hold, and the first change is {where}"
    return Fault(problem, first, last)
