"""Writes a backup. The services may run meanwhile."""

import os
import shutil
from contextlib import aclosing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec
from nats.aio.client import Client

from pixrelay_scheduler.admin.backup import format
from pixrelay_scheduler.admin.backup.format import Manifest, UnsentFile
from pixrelay_scheduler.handlers.sweeper import Sweeper
from pixrelay_scheduler.slots.store import Slots
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.files import FileLost
from pixrelay_shared.eventlog.integrity import unbroken_batches
from pixrelay_shared.jetstream import positions
from pixrelay_shared.runtime import Runtime


async def write_backup(runtime: Runtime, client: Client, stream: str, path: Path) -> Manifest:
    # Read first, so that no consumer's position lies beyond the saved events.
    handled = await positions.read(client, stream)
    if (saved := format.events_in(path)) > (head := await runtime.log.head()):
        # With PostgreSQL stopped, nothing else tells a lost log from a new one.
        raise PixrelayError(
            f"{path} is a backup of {saved} events, and the log has only {head}",
            remedy=f"If the log was lost, run `pixrelay restore {path}`. "
            "Otherwise name another file, or delete this one.",
        )
    try:
        # Renamed into place, so that a failure leaves an older backup there intact.
        with TemporaryDirectory(dir=path.parent, prefix=".pixrelay-backup-") as directory:
            partial = Path(directory, "partial")
            partial.touch(mode=0o600)  # noqa: ASYNC240
            with partial.open("wb") as file:  # noqa: ASYNC230
                with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                    manifest = await _fill(archive, runtime, handled)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)  # noqa: ASYNC240
    except OSError as error:
        raise PixrelayError(
            f"cannot write {path}: {error.strerror}",
            remedy="Name a file in a directory that exists, is writable and has room.",
        ) from error
    return manifest


async def _fill(archive: ZipFile, runtime: Runtime, handled: list[positions.Position]) -> Manifest:
    created_at, head = runtime.clock.now(), await runtime.log.head()
    with archive.open(format.EVENTS, "w", force_zip64=True) as lines:
        async with aclosing(unbroken_batches(runtime.log)) as batches:
            async for batch in batches:
                lines.write(b"".join(format.to_line(each) for each in batch if each.seq <= head))
                if batch[-1].seq >= head:
                    break
    saved = []
    for slot_id, file in await Sweeper(runtime, Slots(runtime.log)).unsent():
        # A file that disappears meanwhile has just been delivered.
        with TemporaryFile() as spool, suppress(FileLost):
            async for chunk in runtime.files.read(file):
                spool.write(chunk)
            saved.append(UnsentFile(slot_id, file))
            spool.seek(0)
            with archive.open(ZipInfo(saved[-1].member), "w", force_zip64=True) as member:
                shutil.copyfileobj(spool, member)
    manifest = Manifest(
        version=format.VERSION, created_at=created_at, events=head, files=saved, handled=handled
    )
    archive.writestr(format.MANIFEST, msgspec.json.encode(manifest))
    return manifest
