"""A backup is a ZIP: `manifest.json`, `events.jsonl`, and `files/<key>` for each unsent file."""

from base64 import b64decode, b64encode
from datetime import datetime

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


class UnsentFile(Struct, frozen=True):
    slot_id: str
    file: StoredFile

    @property
    def member(self) -> str:
        return f"files/{self.file.key}"


class Manifest(Struct, frozen=True, kw_only=True):
    version: int
    created_at: datetime
    events: int
    files: list[UnsentFile]
    handled: list[Position]


class _Line(Struct):
    seq: int
    subject: str
    event: Raw = Raw()
    base64: str | None = None


_decode_line = msgspec.json.Decoder(_Line).decode


def to_line(record: Record) -> bytes:
    """Readable with `jq`, and byte for byte the message, whatever it holds."""
    raw = record.raw
    is_plain = not isinstance(record.event, Unreadable) and b"\n" not in raw and raw == raw.strip()
    body = {"event": Raw(raw)} if is_plain else {"base64": b64encode(raw).decode()}
    return msgspec.json.encode({"seq": record.seq, "subject": record.subject, **body}) + b"\n"


def from_line(text: bytes) -> Record:
    line = _decode_line(text)
    raw = bytes(line.event) if line.base64 is None else b64decode(line.base64)
    return records.decode(line.seq, line.subject, raw)
