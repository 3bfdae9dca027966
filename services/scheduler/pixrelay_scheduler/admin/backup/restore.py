"""Refills a lost or damaged log, with its sequence numbers, from a backup and PostgreSQL.

All that the log and the backup hold goes into PostgreSQL's copy first, and the stream is filled
from there. So a restore that is cut short loses nothing, and can be run again.
"""

import asyncio
from collections import deque
from contextlib import nullcontext
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast

from msgspec import Struct
from nats.aio.client import Client

from pixrelay_scheduler.admin.backup import log_copy
from pixrelay_scheduler.admin.backup.format import from_line
from pixrelay_scheduler.admin.backup.journal import Entries, Journal, Restore
from pixrelay_scheduler.admin.backup.reading import Backup, open_backup
from pixrelay_scheduler.admin.backup.refill import refill
from pixrelay_scheduler.projection.database import Connection, Database
from pixrelay_scheduler.projection.schema import migrate
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.actors import current_actor
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.integrity import describe_gaps
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events.audit import LogRestored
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
    had_checksums: bool
    unrecorded: str
    """Why the restore could not be noted for the log, if so."""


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
    log, journal = JetStreamLog(nats, namespace, clock), Journal(nats, namespace)
    noted = await journal.read()  # it goes with the stream, if that is replaced
    with open_backup(backup) if backup else nullcontext() as archive:
        manifest = archive.manifest if archive else None
        if archive:  # all of it first, so that a damaged one changes nothing
            await asyncio.to_thread(deque, archive.check(), 0)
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
            if archive:
                await _restore_files(archive, files)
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
    backup_of, given_up = manifest.created_at if manifest else None, sum(map(len, lost))
    appended = events - head + sum(map(len, gaps)) - given_up
    event = LogRestored(
        at=clock.now(), backup_of=backup_of, events=events, appended=appended, given_up=given_up
    )
    restores, unrecorded = (*noted.restores, Restore(event, current_actor())), ""
    try:
        await journal.write(Entries(noted.backed_up_at or backup_of, restores))
    except LogUnavailable as error:
        unrecorded = error.problem
    return Restored(
        events=events,
        appended=appended,
        newer_than_backup=max(known - saved, 0),
        files=len(manifest.files) if manifest else 0,
        unknown_since=backup_of if max(known, head) < saved else None,
        given_up=lost,
        had_checksums=bool(manifest and manifest.has_checksums),
        unrecorded=unrecorded,
    )


def _no_copy_has(lost: list[range]) -> PixrelayError:
    return PixrelayError(
        f"no copy has {describe_gaps(lost)}, which the log has lost",
        remedy="Nothing was changed. Name a backup from before the damage and after those events. "
        "If there is none, add --accept-loss: a work picked in them may then be reviewed again. "
        "nats-server 2.9 also leaves a gap for an append that it refused, which loses nothing.",
    )


async def _add_backup(connection: Connection, backup: Backup) -> None:
    lines = backup.lines()
    while batch := [from_line(line) for line in islice(lines, log_copy.BATCH)]:
        await log_copy.add(connection, batch, whose="the backup")


async def _restore_files(backup: Backup, files: JetStreamFiles) -> None:
    for unsent in backup.manifest.files:
        file = unsent.file
        if not await files.exists(file.key):
            with backup.archive.open(unsent.member) as member:
                source = cast(BinaryIO, member)
                await files.put(source, name=file.name, slot_id=unsent.slot_id, key=file.key)
