"""Fills the log's stream from PostgreSQL's complete copy, and gives it back its consumers.

A damaged stream must be deleted first. Its settings and consumers are saved in the table
`unfinished_restore` meanwhile, where a second run finds them if this one is killed.
"""

import msgspec
from nats.aio.client import Client

from pixrelay_scheduler.admin.backup import log_copy
from pixrelay_scheduler.projection.database import Connection
from pixrelay_shared.jetstream import positions, refilling
from pixrelay_shared.jetstream.failures import nats_errors
from pixrelay_shared.jetstream.log import JetStreamLog

_LOST = "SELECT min(seq) AS seq, subject FROM events WHERE seq >= %s AND seq < %s GROUP BY subject"


class _Setup(msgspec.Struct):
    """What is lost with a stream, apart from its events."""

    settings: refilling.StreamSettings
    consumers: list[positions.Position]


async def refill(
    connection: Connection,
    client: Client,
    stream: str,
    log: JetStreamLog,
    *,
    recreate: bool,
    gaps: list[range],
    from_backup: list[positions.Position],
) -> None:
    """Append what the stream lacks. `from_backup` serves only for consumers that it has lost."""
    setup = await _load(connection)
    if recreate:
        setup = setup or _Setup(
            await refilling.read_settings(client, stream),
            await positions.read(client, stream, subscribers=True),
        )
        await _save(connection, setup, gaps)
    # If a run was killed just after deleting the stream, this is an unmarked, default one.
    if setup and (recreate or not await _is_marked(client, stream)):
        await refilling.start_anew(client, stream, setup.settings)
    else:
        await refilling.mark(client, stream, incomplete=True)
    async for batch in log_copy.batches(connection, after=await log.head()):
        await log.refill(batch)
    await positions.resume(client, stream, setup.consumers if setup else [])
    await positions.resume(client, stream, from_backup)
    async with log_copy.transaction(connection):
        await connection.execute("DROP TABLE IF EXISTS unfinished_restore")
    await refilling.mark(client, stream, incomplete=False)


async def _is_marked(client: Client, stream: str) -> bool:
    with nats_errors("restoring the event log"):
        info = await client.jetstream().stream_info(stream)
    return refilling.is_being_refilled(info.config)


async def _load(connection: Connection) -> _Setup | None:
    execute = connection.execute
    if (await execute("SELECT WHERE to_regclass('unfinished_restore') IS NULL")).rowcount:
        return None
    [row] = await (await execute("SELECT setup FROM unfinished_restore")).fetchall()
    return msgspec.json.decode(row["setup"], type=_Setup)


async def _save(connection: Connection, setup: _Setup, gaps: list[range]) -> None:
    """Move each consumer back to before the gaps, where the server skipped messages, and save."""
    execute = connection.execute
    for gap in gaps:
        for lost in await (await execute(_LOST, [gap.start, gap.stop])).fetchall():
            setup.consumers = [each.before(**lost) for each in setup.consumers]
    async with log_copy.transaction(connection):
        await execute("DROP TABLE IF EXISTS unfinished_restore")
        await execute("CREATE TABLE unfinished_restore (setup bytea NOT NULL)")
        await execute("INSERT INTO unfinished_restore VALUES (%s)", [msgspec.json.encode(setup)])
