"""Keeps what each alert URL has been told: in the log, or in a file for when NATS is away."""

import fcntl
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO, Protocol

import msgspec

from pixrelay_shared.eventlog.log import Conflict, EventLog
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.alert import AlertEvent, AlertSent, Told

Entry = tuple[AlertEvent | None, int]
"""A store's last event, and the fence for the next."""


class Store(Protocol):
    """Keeps the last event of a channel."""

    async def load(self) -> Entry: ...

    async def append(self, event: AlertEvent, *, after: int) -> int:
        """Return the next fence, or raise `Conflict`."""


class LogStore:
    """The store that all processes share."""

    def __init__(self, log: EventLog, number: int) -> None:
        self._log, self._subject = log, subjects.join("alert", number)

    async def load(self) -> Entry:
        if (record := await self._log.last(self._subject)) is None:
            return None, 0
        event = record.readable()
        assert isinstance(event, AlertEvent)
        return event, record.seq

    async def append(self, event: AlertEvent, *, after: int) -> int:
        return (
            await self._log.append(self._subject, event, after=after, cause=Cause("alerts"))
        ).seq


class OwnStore:
    """The store of one process, for the alert that the log is away.

    It copies what was told to a file, so that the process's successor tells of the end. It works
    without that file too, since a full disk may be why the log is away.
    """

    def __init__(self, stem: Path, files: ExitStack) -> None:
        self._entry: Entry = None, 0
        self._file: BinaryIO | None = None
        with suppress(OSError, msgspec.DecodeError):
            self._file = _lock_first_free(stem, files)
            self._file.seek(0)
            self._entry = AlertSent(told=msgspec.json.decode(self._file.read(), type=Told)), 0

    async def load(self) -> Entry:
        return self._entry

    async def append(self, event: AlertEvent, *, after: int) -> int:
        if after != self._entry[1]:
            raise Conflict
        self._entry = event, after + 1
        # A start is noted before it is sent and an end after, so that no crash loses the end.
        if self._file and (event.told.standing or isinstance(event, AlertSent)):
            with suppress(OSError):
                self._file.truncate(0)
                self._file.write(msgspec.json.encode(event.told))
        return after + 1


def _lock_first_free(stem: Path, files: ExitStack) -> BinaryIO:
    """Open the first of the numbered files that no living process holds."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    numbers = count()
    while True:
        file = files.enter_context(Path(f"{stem}.{next(numbers)}.json").open("a+b", buffering=0))  # noqa: SIM115
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return file
