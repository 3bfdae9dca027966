"""A backup is a ZIP: `manifest.json`, `events.jsonl`, and `files/<key>` for each unsent file.

It has three kinds of checksum, which version 0.1.0 neither wrote nor minds. Each event's line has
one, which tells where a change is. `SHA256SUMS` covers the members, also after they were packed
again. The ZIP's comment covers every byte of the file before it.
"""

from base64 import b64decode, b64encode
from datetime import datetime
from hashlib import sha256
from io import SEEK_END
from typing import IO
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from pixrelay_shared.eventlog import records
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.events.values import StoredFile
from pixrelay_shared.jetstream.positions import Position

VERSION = 1
MANIFEST = "manifest.json"
EVENTS = "events.jsonl"
SUMS = "SHA256SUMS"
COMMENT_START = b"pixrelay backup, SHA-256 of all bytes up to here: "
DIGITS = 64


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
    has_checksums: bool = False
    last_event_id: str | None = None


class _Line(Struct, forbid_unknown_fields=True):
    """A line of `events.jsonl`. A message that is not one line of JSON goes in `base64`."""

    seq: int
    subject: str
    event: Raw = Raw()
    base64: str | None = None
    crc32: str | None = None


_decode_line = msgspec.json.Decoder(_Line).decode
# A line starts with the checksum of its rest.
_LINE_START = b'{"crc32":"%08x",'
_REST = len(_LINE_START % 0)


def to_line(record: Record) -> bytes:
    """Encode a record so that `jq` can read it and `from_line` gives back its exact bytes."""
    raw = record.raw
    is_plain = not isinstance(record.event, Unreadable) and b"\n" not in raw and raw == raw.strip()
    body = {"event": Raw(raw)} if is_plain else {"base64": b64encode(raw).decode()}
    rest = msgspec.json.encode({"seq": record.seq, "subject": record.subject, **body})[1:]
    return _LINE_START % crc32(rest) + rest + b"\n"


def from_line(text: bytes) -> Record:
    return records.decode(*read_line(text))


def read_line(text: bytes) -> tuple[int, str, bytes]:
    """Return the sequence, subject and message. Raise `ValueError` if the line was changed."""
    line = _decode_line(text)
    if line.crc32 is not None and text[:_REST] != _LINE_START % crc32(text[_REST:].rstrip(b"\n")):
        raise ValueError("the line does not match its checksum")
    raw = bytes(line.event)
    if bool(raw) == (line.base64 is not None):  # `jq` would show one, and a restore take the other
        raise ValueError("a line holds one message")
    return line.seq, line.subject, raw or b64decode(line.base64 or "")


def list_sums(manifest: Manifest, *, of_manifest: str, of_events: str) -> bytes:
    """Return the content of `SHA256SUMS`, as `sha256sum --check` reads it."""
    sums = {MANIFEST: of_manifest, EVENTS: of_events}
    sums |= {each.member: each.file.sha256 for each in manifest.files}
    return "".join(f"{digest}  {name}\n" for name, digest in sums.items()).encode()


def closing_digest(file: IO[bytes]) -> bytes:
    """Return the digits that belong at the end of the file, and seek to their place."""
    digest, left = sha256(), file.seek(-DIGITS, SEEK_END)
    file.seek(0)
    while chunk := file.read(min(left, 2**20)):
        digest.update(chunk)
        left -= len(chunk)
    return digest.hexdigest().encode()
