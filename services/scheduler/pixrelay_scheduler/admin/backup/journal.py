"""Notes the latest backup, and the restores that the log does not hold yet, beside the log.

Neither command may append: a log that grew by an event of its own would be another history than
the one in a better backup, which could then no longer be restored.
"""

from contextlib import nullcontext
from datetime import datetime

import msgspec
from msgspec import Struct
from nats.aio.client import Client

from pixrelay_shared.eventlog.actors import Actor, acting
from pixrelay_shared.eventlog.log import EventLog, append_once
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.audit import LogRestored
from pixrelay_shared.jetstream import notes
from pixrelay_shared.jetstream.failures import nats_errors


class Restore(Struct, frozen=True):
    """A restore, and who made it."""

    event: LogRestored
    actor: Actor | None


class Entries(Struct, frozen=True):
    """The content of the journal."""

    backed_up_at: datetime | None = None
    restores: tuple[Restore, ...] = ()


class Journal:
    """The note on one stream, which any process on any machine can read."""

    def __init__(self, client: Client, stream: str) -> None:
        self._js, self._stream = client.jetstream(), stream

    async def read(self) -> Entries:
        with nats_errors("reading the note of backups and restores"):
            text = await notes.read(self._js, self._stream, notes.BACKUPS)
        try:
            return msgspec.json.decode(text, type=Entries)
        except ValueError:  # there is none yet
            return Entries()

    async def write(self, entries: Entries) -> None:
        """Replace the note. The oldest restores make room, as they have long been appended."""
        while len(text := msgspec.json.encode(entries)) > notes.LONGEST_BYTES:
            entries = Entries(entries.backed_up_at, entries.restores[1:])
        with nats_errors("noting a backup or a restore"):
            await notes.write(self._js, self._stream, notes.BACKUPS, text.decode())

    async def note_backup(self, at: datetime) -> None:
        await self.write(Entries(at, (await self.read()).restores))

    async def append_restores(self, log: EventLog) -> None:
        """Append each noted restore in its actor's name. This is safe to repeat."""
        for restore in (await self.read()).restores:
            subject = subjects.restore(restore.event.at)
            with acting(restore.actor) if restore.actor else nullcontext():
                await append_once(log, subject, restore.event, Cause("restore"))
