"""A backup is a ZIP: `manifest.json`, `events.jsonl`, and `files/<key>` for each unsent file."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import msgspec
from msgspec import Raw, Struct

from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog import records
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.events.values import StoredFile
from pixrelay_shared.jetstream.positions import Position

VERSION = 1
MANIFEST = "manifest.json"
EVENTS = "events.jsonl"
# What reading a damaged backup, or some other file, can raise.
_READ_ERRORS = (BadZipFile, KeyError, ValueError, EOFError, zlib.error)


class UnsentFile(Struct, frozen=True):
    """A stored file that a delivery may still need."""

    slot_id: str
    file: StoredFile

    @property
    def member(self) -> str:
        return f"files/{self.file.key}"


class Manifest(Struct, frozen=True, kw_only=True):
    """A backup's table of contents. `handled` says how far each consumer had come."""

    version: int
    created_at: datetime
    events: int
    files: list[UnsentFile]
    handled: list[Position]


class _Versioned(Struct):
    """The one field that the manifests of all versions have."""

    version: int


class _Line(Struct):
    """A line of `events.jsonl`. A message that is not one line of JSON goes in `base64`."""

    seq: int
    subject: str
    event: Raw = Raw()
    base64: str | None = None


@contextmanager
def open_backup(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Open a backup and check all of it, so that a damaged one changes nothing."""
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
    except _READ_ERRORS as error:
        raise UsageError(
            f"{path} is not a whole pixrelay backup: {error}",
            remedy="Use another one, or `pixrelay restore --from-postgres`. Nothing was changed.",
        ) from None
    with archive:
        yield archive, manifest


def events_in(path: Path) -> int:
    """Count the events of the backup at `path`, or return 0 if there is none."""
    try:
        with ZipFile(path) as archive:
            return msgspec.json.decode(archive.read(MANIFEST), type=Manifest).events
    except (OSError, *_READ_ERRORS):
        return 0


def to_line(record: Record) -> bytes:
    """Encode a record so that `jq` can read it and `from_line` gives back its exact bytes."""
    raw = record.raw
    is_plain = not isinstance(record.event, Unreadable) and b"\n" not in raw and raw == raw.strip()
    body = {"event": Raw(raw)} if is_plain else {"base64": b64encode(raw).decode()}
    return msgspec.json.encode({"seq": record.seq, "subject": record.subject, **body}) + b"\n"


def from_line(text: bytes) -> Record:
    line = msgspec.json.decode(text, type=_Line)
    raw = bytes(line.event) if line.base64 is None else b64decode(line.base64)
    return records.decode(line.seq, line.subject, raw)
