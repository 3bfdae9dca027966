"""Writes a backup. The services may run meanwhile."""

from contextlib import aclosing, suppress
from pathlib import Path
from tempfile import TemporaryFile

from nats.aio.client import Client

from pixrelay_scheduler.admin.backup import format
from pixrelay_scheduler.admin.backup.format import Manifest, UnsentFile
from pixrelay_scheduler.admin.backup.reading import events_in
from pixrelay_scheduler.admin.backup.writing import BackupWriter, writing_backup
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
    created_at, head = runtime.clock.now(), await runtime.log.head()
    if (saved := events_in(path)) > head:
        # With PostgreSQL stopped, nothing else tells a lost log from a new one.
        raise PixrelayError(
            f"{path} is a backup of {saved} events, and the log has only {head}",
            remedy=f"If the log was lost, run `pixrelay restore {path}`. "
            "Otherwise name another file, or delete this one.",
        )
    last = await runtime.log.get(head)
    with writing_backup(path) as writer:
        await _add_events(writer, runtime, head)
        manifest = Manifest(
            version=format.VERSION,
            created_at=created_at,
            events=head,
            files=await _add_files(writer, runtime),
            handled=handled,
            has_checksums=True,
            last_event_id=last.id if last else None,
        )
        writer.add_manifest(manifest)
    return manifest


async def _add_events(writer: BackupWriter, runtime: Runtime, head: int) -> None:
    async with aclosing(unbroken_batches(runtime.log)) as batches:
        async for batch in batches:
            writer.add_lines(b"".join(format.to_line(each) for each in batch if each.seq <= head))
            if batch[-1].seq >= head:
                break


async def _add_files(writer: BackupWriter, runtime: Runtime) -> list[UnsentFile]:
    saved = []
    for slot_id, file in await Sweeper(runtime, Slots(runtime.log)).unsent():
        # A file that disappears meanwhile has just been delivered.
        with TemporaryFile() as spool, suppress(FileLost):
            async for chunk in runtime.files.read(file):
                spool.write(chunk)
            spool.seek(0)
            saved.append(UnsentFile(slot_id, file))
            writer.add_file(saved[-1], spool)
    return saved
