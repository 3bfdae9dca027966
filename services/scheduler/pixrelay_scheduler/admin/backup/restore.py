"""Refills a lost or damaged log, with its sequence numbers, from a backup and PostgreSQL.

All that the log and the backup hold goes into PostgreSQL's copy first, and the stream is filled
from there. So a restore that is cut short loses nothing, and can be run again.
"""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast
from zipfile import BadZipFile, ZipFile

import msgspec
from msgspec import Struct
from nats.js import JetStreamContext

from pixrelay_scheduler.admin.backup import copy
from pixrelay_scheduler.admin.backup.format import EVENTS, MANIFEST, VERSION, Manifest, from_line
from pixrelay_scheduler.admin.backup.stream import Refill
from pixrelay_scheduler.projection.database import Connection, Database
from pixrelay_scheduler.projection.schema import migrate
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.integrity import describe_gaps
from pixrelay_shared.jetstream import high_water
from pixrelay_shared.jetstream.files import JetStreamFiles
from pixrelay_shared.jetstream.log import JetStreamLog


class Restored(Struct, frozen=True, kw_only=True):
    events: int
    """In the log afterwards."""
    appended: int
    newer_than_backup: int
    files: int
    blind_since: datetime | None
    """Set when PostgreSQL could not say what happened after the backup."""
    given_up: list[range]


class _Versioned(Struct):
    version: int


async def restore(
    database: Database,
    js: JetStreamContext,
    files: JetStreamFiles,
    clock: Clock,
    backup: Path | None,
    *,
    accept_loss: bool = False,
) -> Restored:
    """With `accept_loss`, an entry in the ledger of errors replaces an event that no copy has."""
    namespace = database.schema
    log = JetStreamLog(js, namespace, clock)
    with ExitStack() as resources:
        archive, manifest = resources.enter_context(_opened(backup)) if backup else (None, None)
        async with database.connect() as connection:
            await migrate(connection, namespace)
            known, head = await copy.last(connection), await log.head()
            reached = max(head, await high_water.read(js, namespace))
            if not (backup or known or reached):
                raise PixrelayError(
                    f"the schema {namespace} holds no events to restore from",
                    remedy="Check PIXRELAY_DATABASE_URL and PIXRELAY_NAMESPACE, or name a backup.",
                )
            async with copy.changing(connection):  # a refusal leaves no trace
                if (backup or known) and await copy.is_a_false_start(connection, log, head):
                    gaps, reached = [range(1, head + 1)], 0
                else:
                    gaps = await copy.add_log(connection, log, head)
                if archive:
                    await _add_backup(connection, archive)
                lost = await copy.gaps(connection, through=reached)
                if lost and not accept_loss:
                    raise _no_copy_has(lost)
                await copy.give_up(connection, lost, namespace, clock.now())
            if archive and manifest:
                await _restore_files(archive, manifest, files)
            refill = Refill(connection, js, namespace, log)
            events = await copy.last(connection)
            # A server that has cut a stream back may still expect the old last sequence.
            is_cut = head < events and reached > 0
            await refill.run(gaps, manifest.handled if manifest else [], anew=bool(gaps) or is_cut)
    saved = manifest.events if manifest else 0
    return Restored(
        events=events,
        appended=events - head + sum(map(len, gaps)) - sum(map(len, lost)),
        newer_than_backup=max(known - saved, 0),
        files=len(manifest.files) if manifest else 0,
        blind_since=manifest.created_at if manifest and max(known, head) < saved else None,
        given_up=lost,
    )


def _no_copy_has(lost: list[range]) -> PixrelayError:
    return PixrelayError(
        f"no copy has {describe_gaps(lost)}, which the log has lost",
        remedy="Nothing was changed. Name a backup from before the damage and after those events. "
        "If there is none, add --accept-loss: a work that they claimed may then be reviewed again. "
        "nats-server 2.9 also leaves a gap for an append that it refused, which loses nothing.",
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


async def _add_backup(connection: Connection, archive: ZipFile) -> None:
    with archive.open(EVENTS) as lines:
        while batch := [from_line(line) for line in islice(lines, copy.BATCH)]:
            await copy.add(connection, batch, whose="the backup")


async def _restore_files(archive: ZipFile, manifest: Manifest, files: JetStreamFiles) -> None:
    for unsent in manifest.files:
        file = unsent.file
        if not await files.exists(file.key):
            with archive.open(unsent.member) as member:
                source = cast(BinaryIO, member)
                await files.put(source, name=file.name, slot_id=unsent.slot_id, key=file.key)
