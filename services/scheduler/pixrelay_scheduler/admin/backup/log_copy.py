"""Completes PostgreSQL's copy of the log from other sources, and reads it back."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager
from datetime import datetime
from uuid import uuid4

from pixrelay_scheduler.projection import writer
from pixrelay_scheduler.projection.database import Connection
from pixrelay_scheduler.system_errors import origins
from pixrelay_shared.deliveries.subscriptions import is_of_a_subscription
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog import records
from pixrelay_shared.eventlog.integrity import gaps_in
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.alert import AlertEvent
from pixrelay_shared.events.audit import LogSealed
from pixrelay_shared.events.error import Diagnosis, ErrorRecorded
from pixrelay_shared.events.routes import ConsumerRetired, RoutesRecorded
from pixrelay_shared.events.schedule import ClockStarted
from pixrelay_shared.events.subscription import SubscriptionMoved

BATCH = 1000
_WHILE_IDLE = (
    RoutesRecorded | ConsumerRetired | ClockStarted | SubscriptionMoved | LogSealed | AlertEvent
)

_GAPS = """
    SELECT previous + 1 AS start, seq AS stop
      FROM (SELECT seq, lag(seq, 1, 0::bigint) OVER (ORDER BY seq) AS previous FROM events) pairs
     WHERE seq > previous + 1
"""
# The tables were built without these events. The mark makes a projector replay the log.
_MARK_AS_SKIPPED = """
    UPDATE events SET readable = false WHERE seq = ANY (%s) AND seq <= (SELECT seq FROM checkpoint)
"""
_TIME_BESIDE = """
    SELECT coalesce((SELECT time FROM events WHERE seq = %s), (SELECT min(time) FROM events), %s)
        AS time
"""


@asynccontextmanager
async def transaction(connection: Connection) -> AsyncIterator[None]:
    """Open a transaction that is on disk once it ends, since the stream may then be deleted."""
    async with connection.transaction():
        await connection.execute("SET LOCAL synchronous_commit TO on")
        await connection.execute("SELECT FROM checkpoint FOR UPDATE")
        yield


async def last_seq(connection: Connection) -> int:
    cursor = await connection.execute("SELECT coalesce(max(seq), 0) AS seq FROM events")
    return int((await cursor.fetchall())[0]["seq"])


async def gaps(connection: Connection, *, through: int) -> list[range]:
    """Find what the copy lacks, given that the log once reached sequence `through`."""
    rows = await (await connection.execute(_GAPS)).fetchall()
    found = [range(row["start"], row["stop"]) for row in rows]
    return [gap for gap in (*found, range(await last_seq(connection) + 1, through + 1)) if gap]


async def is_blank_replacement(connection: Connection, log: EventLog, head: int) -> bool:
    """Say whether the log replaced a lost one, and holds only what idle services append."""
    if not 0 < head <= BATCH:
        return False
    stored = [record async for batch in log.batches() for record in batch]
    if len(stored) < head or not all(_needs_no_slot(each.event) for each in stored):
        return False
    known = await connection.execute("SELECT FROM events WHERE seq = 1 AND id = %s", [stored[0].id])
    return not known.rowcount


def _needs_no_slot(event: object) -> bool:
    """Tell what idle services append, which includes the posts of the daily seals."""
    return isinstance(event, _WHILE_IDLE) or is_of_a_subscription(event)


async def add_log(connection: Connection, log: EventLog, head: int) -> list[range]:
    """Add every event that can still be read from the log, and return the log's gaps."""
    found: list[range] = []
    after = 0
    start: int | None = 1
    while start:
        async with aclosing(log.batches(after=start - 1)) as batches:
            async for batch in batches:
                await add(connection, batch, whose="the log")
                found += gaps_in([record.seq for record in batch], after=after)
                after = batch[-1].seq
        # The server's own reading ends at a damaged compressed block, whatever lies behind it.
        unread = range(max(after, start) + 1, head + 1)
        resumed = await _first_readable(connection, log, await _lacking(connection, unread))
        start = resumed.seq if resumed else None
        skipped = range(unread.start, start or unread.stop)
        if last := await _first_readable(connection, log, reversed(skipped)):
            await add(connection, [last], whose="the log")  # which refuses another history
    return found + gaps_in([head + 1], after=after)


async def _lacking(connection: Connection, seqs: range) -> Iterable[int]:
    """List those of these events that the copy lacks."""
    found = await gaps(connection, through=seqs.stop - 1) if seqs else ()
    return (s for gap in found for s in range(max(gap.start, seqs.start), min(gap.stop, seqs.stop)))


async def _first_readable(
    connection: Connection, log: EventLog, seqs: Iterable[int]
) -> Record | None:
    for seq in seqs:
        if record := await log.get(seq):
            return record
        await connection.execute("SELECT")  # a transaction that stays idle is ended
    return None


async def add(connection: Connection, batch: Sequence[Record], *, whose: str) -> None:
    """Add the events that the copy lacks. Raise if it has another event at the same sequence."""
    select = "SELECT seq, raw FROM events WHERE seq BETWEEN %s AND %s"
    cursor = await connection.execute(select, [batch[0].seq, batch[-1].seq], binary=True)
    copied = {row["seq"]: row["raw"] for row in await cursor.fetchall()}
    for record in batch:
        if copied.get(record.seq, record.raw) != record.raw:
            raise PixrelayError(
                f"event {record.seq} of {whose} is not the one that is to be restored: "
                "they are different histories",
                remedy="Check the backup and PIXRELAY_NAMESPACE. To give up the present log, save "
                "it with `pixrelay events --json` and delete its stream. Nothing was changed.",
            )
    if new := [record for record in batch if record.seq not in copied]:
        await writer.copy_events(connection, new)
        await connection.execute(_MARK_AS_SKIPPED, [[record.seq for record in new]])


async def give_up(connection: Connection, lost: list[range], namespace: str, now: datetime) -> None:
    """Put a system error in the place of each lost event."""
    for gap in lost:
        # It takes its neighbour's time, because searches by time expect the log in order.
        [row] = await (await connection.execute(_TIME_BESIDE, [gap.start - 1, now])).fetchall()
        for start in gap[::BATCH]:
            seqs = range(start, min(start + BATCH, gap.stop))
            batch = [_placeholder(seq, namespace, row["time"], now) for seq in seqs]
            await add(connection, batch, whose="the log")


def _placeholder(seq: int, namespace: str, time: datetime, now: datetime) -> Record:
    diagnosis = Diagnosis(
        error_type="INTERNAL_ERROR",
        stage="run",
        retryable=False,
        message=f"event {seq} was lost, and an operator gave it up at {now:%Y-%m-%d %H:%M %Z}",
        remedy=f"`pixrelay events --after {max(seq - 6, 0)} --limit 11` shows its neighbours.",
    )
    subject = subjects.error(f"lost-{seq}")
    raw = records.encode(
        ErrorRecorded(origin=origins.of_slot_id(""), diagnosis=diagnosis),
        event_id=str(uuid4()),
        source=f"/{namespace}",
        subject=subject,
        time=time,
        cause=Cause("restore"),
    )
    return records.decode(seq, subject, raw)


async def batches(connection: Connection, *, after: int) -> AsyncIterator[list[Record]]:
    select = "SELECT seq, subject, raw FROM events WHERE seq > %s ORDER BY seq LIMIT %s"
    while rows := await (await connection.execute(select, [after, BATCH])).fetchall():
        yield [records.decode(**row) for row in rows]
        after = rows[-1]["seq"]
