"""Refills a lost or damaged log, with its sequence numbers, from a backup and PostgreSQL.

All that the log and the backup hold goes into PostgreSQL's copy first, and the stream is filled
from there. So a restore that is cut short loses nothing, and can be run again.
"""

from contextlib import nullcontext
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast
from zipfile import ZipFile

from msgspec import Struct
from nats.aio.client import Client

from pixrelay_scheduler.admin.backup import log_copy
from pixrelay_scheduler.admin.backup.format import EVENTS, Manifest, from_line, open_backup
from pixrelay_scheduler.admin.backup.refill import refill
from pixrelay_scheduler.projection.database import Connection, Database
from pixrelay_scheduler.projection.schema import migrate
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.integrity import describe_gaps
from pixrelay_shared.jetstream import high_water
from pixrelay_shared.jetstream.files import JetStreamFiles
from pixrelay_shared.jetstream.guard import LogGuard
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.jetstream.presence import is_running


class Restored(Struct, frozen=True, kw_only=True):
    """What a restore did. `events` is the length of the log afterwards."""

    events: int
    appended: int
    newer_than_backup: int
    files: int
    unknown_since: datetime | None
    """The backup's time, if PostgreSQL could not say what happened after it."""
    given_up: list[range]


async def restore(
    database: Database,
    nats: Client,
    files: JetStreamFiles,
    clock: Clock,
    backup: Path | None,
    *,
    accept_loss: bool = False,
) -> Restored:
    """Restore the log. With `accept_loss`, a system error replaces an event that no copy has."""
    namespace = database.schema
    for service in ("scheduler", "delivery"):
        if await is_running(nats, namespace, service):
            raise PixrelayError(
                f"the {service} service is running",
                remedy="Stop it first. If its machine is gone, NATS notices within minutes.",
            )
    log = JetStreamLog(nats, namespace, clock)
    with open_backup(backup) if backup else nullcontext((None, None)) as (archive, manifest):
        async with database.connect() as connection:
            await migrate(connection, namespace)
            known, head = await log_copy.last_seq(connection), await log.head()
            reached = max(head, await high_water.read(nats.jetstream(), namespace))
            if not (backup or known or reached):
                raise PixrelayError(
                    f"the schema {namespace} holds no events to restore from",
                    remedy="Check PIXRELAY_DATABASE_URL and PIXRELAY_NAMESPACE, or name a backup.",
                )
            async with log_copy.transaction(connection):  # so that a refusal changes nothing
                if (backup or known) and await log_copy.is_blank_replacement(connection, log, head):
                    gaps, reached = [range(1, head + 1)], 0
                else:
                    gaps = await log_copy.add_log(connection, log, head)
                if archive:
                    await _add_backup(connection, archive)
                lost = await log_copy.gaps(connection, through=reached)
                if lost and not accept_loss:
                    raise _no_copy_has(lost)
                await log_copy.give_up(connection, lost, namespace, clock.now())
            if archive and manifest:
                await _restore_files(archive, manifest, files)
            events = await log_copy.last_seq(connection)
            # A server that has cut a stream back may still expect the old last sequence.
            recreate = bool(gaps) or (head < events and reached > 0)
            handled = manifest.handled if manifest else []
            await refill(
                connection, nats, namespace, log, recreate=recreate, gaps=gaps, from_backup=handled
            )
    # A new reader, which remembers nothing of the replaced stream.
    await LogGuard(nats, namespace, JetStreamLog(nats, namespace, clock)).ensure_whole()
    saved = manifest.events if manifest else 0
    return Restored(
        events=events,
        appended=events - head + sum(map(len, gaps)) - sum(map(len, lost)),
        newer_than_backup=max(known - saved, 0),
        files=len(manifest.files) if manifest else 0,
        unknown_since=manifest.created_at if manifest and max(known, head) < saved else None,
        given_up=lost,
    )


def _no_copy_has(lost: list[range]) -> PixrelayError:
    return PixrelayError(
        f"no copy has {describe_gaps(lost)}, which the log has lost",
        remedy="Nothing was changed. Name a backup from before the damage and after those events. "
        "If there is none, add --accept-loss: a work picked in them may then be reviewed again. "
        "nats-server 2.9 also leaves a gap for an append that it refused, which loses nothing.",
    )


async def _add_backup(connection: Connection, archive: ZipFile) -> None:
    with archive.open(EVENTS) as lines:
        while batch := [from_line(line) for line in islice(lines, log_copy.BATCH)]:
            await log_copy.add(connection, batch, whose="the backup")


async def _restore_files(archive: ZipFile, manifest: Manifest, files: JetStreamFiles) -> None:
    for unsent in manifest.files:
        file = unsent.file
        if not await files.exists(file.key):
            with archive.open(unsent.member) as member:
                source = cast(BinaryIO, member)
                await files.put(source, name=file.name, slot_id=unsent.slot_id, key=file.key)
