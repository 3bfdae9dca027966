"""Refills a lost stream, with its sequence numbers, from a backup and the copy in PostgreSQL.

The backup's events go into that copy first, and the stream is filled from there. So a restore
that is cut short leaves a log which the services recognise as incomplete, and can be run again.
"""

import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast
from zipfile import BadZipFile, ZipFile

import msgspec
from msgspec import Struct

from pixrelay_scheduler.archive.format import EVENTS, MANIFEST, VERSION, Manifest, from_line
from pixrelay_scheduler.projection import writer
from pixrelay_scheduler.projection.schema import migrate
from pixrelay_shared import records
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.jetstream.files import JetStreamFiles
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.jetstream.positions import Position
from pixrelay_shared.postgres import Connection, Database
from pixrelay_shared.records import Record

_BATCH = 1000


class Restored(Struct, frozen=True, kw_only=True):
    events: int
    """In the log afterwards."""
    appended: int
    newer_than_backup: int
    files: int
    blind_since: datetime | None
    """Set when PostgreSQL could not say what happened after the backup."""
    handled: list[Position]


class _Versioned(Struct):
    version: int


async def restore(
    database: Database, log: JetStreamLog, files: JetStreamFiles, backup: Path | None
) -> Restored:
    async with database.connect() as connection:
        await migrate(connection, database.schema)
        known = await _last_copied(connection)
        manifest = None
        if backup:
            with _opened(backup) as (archive, manifest):
                await _add_to_copy(connection, archive, log)
                await _restore_files(archive, manifest, files)
        elif known == 0:
            raise PixrelayError(
                f"the schema {database.schema} holds no events to restore from",
                remedy="Check PIXRELAY_DATABASE_URL and PIXRELAY_NAMESPACE, or name a backup.",
            )
        head = await log.head()
        await _ensure_same(connection, await log.get(head), "the log")
        async for batch in _copied(connection, after=head):
            await log.refill(batch)
    saved = manifest.events if manifest else 0
    return Restored(
        events=await log.head(),
        appended=await log.head() - head,
        newer_than_backup=max(known - saved, 0),
        files=len(manifest.files) if manifest else 0,
        blind_since=manifest.created_at if manifest and max(known, head) < saved else None,
        handled=manifest.handled if manifest else [],
    )


@contextmanager
def _opened(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Checked from end to end before anything is written."""
    try:
        archive = ZipFile(path)
        version = msgspec.json.decode(archive.read(MANIFEST), type=_Versioned).version
        if version > VERSION:
            raise UsageError(f"{path} was written by a newer pixrelay", remedy="Upgrade this one.")
        manifest = msgspec.json.decode(archive.read(MANIFEST), type=Manifest)
        if damaged := archive.testzip():
            raise BadZipFile(f"{damaged} is damaged")
    except OSError as error:
        raise UsageError(
            f"cannot read {path}: {error.strerror}", remedy="Check the path."
        ) from None
    except (BadZipFile, KeyError, ValueError, EOFError, zlib.error) as error:
        raise UsageError(
            f"{path} is not a whole pixrelay backup: {error}",
            remedy="Use another one, or `pixrelay restore --from-postgres`. Nothing was changed.",
        ) from None
    with archive:
        yield archive, manifest


async def _add_to_copy(connection: Connection, archive: ZipFile, log: JetStreamLog) -> None:
    known, head = await _last_copied(connection), await log.head()
    async with connection.transaction():
        with archive.open(EVENTS) as lines:
            while batch := [from_line(line) for line in islice(lines, _BATCH)]:
                overlap = [record for record in batch if record.seq <= known]
                await _ensure_same(connection, overlap[-1] if overlap else None, "the backup")
                await writer.copy_events(connection, batch[len(overlap) :])
        # Inside the transaction, so that a backup of another log leaves no trace.
        shared = min(head, await _last_copied(connection))
        await _ensure_same(connection, await log.get(shared), "the log")


async def _restore_files(archive: ZipFile, manifest: Manifest, files: JetStreamFiles) -> None:
    for unsent in manifest.files:
        file = unsent.file
        if not await files.exists(file.key):
            with archive.open(unsent.member) as member:
                source = cast(BinaryIO, member)
                await files.put(source, name=file.name, slot_id=unsent.slot_id, key=file.key)


async def _ensure_same(connection: Connection, record: Record | None, whose: str) -> None:
    if record is None:
        return
    cursor = await connection.execute("SELECT raw FROM events WHERE seq = %s", [record.seq])
    row = await cursor.fetchone()
    if row and row["raw"] != record.raw:
        raise PixrelayError(
            f"event {record.seq} of {whose} is not the one that is to be restored: "
            "they are different histories",
            remedy="Check the backup and PIXRELAY_NAMESPACE. To give up the present log, back it "
            "up and delete its stream. Nothing was changed.",
        )


async def _last_copied(connection: Connection) -> int:
    cursor = await connection.execute("SELECT coalesce(max(seq), 0) AS seq FROM events")
    return int((await cursor.fetchall())[0]["seq"])


async def _copied(connection: Connection, *, after: int) -> AsyncIterator[list[Record]]:
    select = "SELECT seq, subject, raw FROM events WHERE seq > %s ORDER BY seq LIMIT %s"
    while rows := await (await connection.execute(select, [after, _BATCH])).fetchall():
        if rows[-1]["seq"] != after + len(rows):
            raise PixrelayError(
                f"the copy in PostgreSQL lacks an event between {after} and {rows[-1]['seq']}",
                remedy="Drop the schema, and restore from a backup.",
            )
        yield [records.decode(row["seq"], row["subject"], row["raw"]) for row in rows]
        after = rows[-1]["seq"]
