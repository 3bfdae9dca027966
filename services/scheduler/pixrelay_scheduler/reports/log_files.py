"""Reads the log files back, in either format, for an operator who has no shell on the host."""

import gzip
import json
import re
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

_NAME = re.compile(r"[\w-]+\.log(\.gz)?", re.ASCII)
_TEXT_LINE = re.compile(r"\[([^\]]+)\] \[([A-Z]+)\] ")
_FIELDS_START = re.compile(r' (?=\{")')
_CHUNK_BYTES = 256 * 1024
_GZIP_WBITS = 31


class LogFile(Struct, frozen=True):
    """A log file or a rotated archive."""

    name: str
    size: int
    updated: datetime


class LineFilter(Struct, frozen=True, kw_only=True):
    """Which log lines to read. None matches all, and both times are inclusive."""

    service: str | None = None
    """A line's own field, or the service whose file it is in."""
    bot_id: str | None = None
    level: str | None = None
    stage: str | None = None
    since: datetime | None = None
    until: datetime | None = None


def list_files(directory: Path) -> list[LogFile]:
    """List each service's archives, oldest first, then its current file. Links are left out."""
    found = []
    for path in sorted(directory.glob("*")):
        with suppress(FileNotFoundError):  # it was rotated just now
            info = path.lstat()
            if _NAME.fullmatch(path.name) and stat.S_ISREG(info.st_mode):
                updated = datetime.fromtimestamp(info.st_mtime, UTC)
                found.append(LogFile(path.name, info.st_size, updated))
    return found


def gzipped(directory: Path, files: Iterable[LogFile], wanted: LineFilter) -> Iterator[bytes]:
    """Yield the wanted lines as one gzip stream, holding one chunk in memory at a time."""
    packer, takes_all = zlib.compressobj(wbits=_GZIP_WBITS), wanted == LineFilter()
    for file in files:
        service = re.split("[-.]", file.name)[0]
        for lines in _chunks(directory / file.name):
            kept = (line for line in lines if takes_all or _matches(line, service, wanted))
            yield packer.compress(b"".join(line.rstrip(b"\n") + b"\n" for line in kept))
    yield packer.flush()


def _chunks(path: Path) -> Iterator[list[bytes]]:
    """Yield a file's lines in chunks, and end early if it was rotated away or cut short."""
    with (
        suppress(OSError, EOFError, zlib.error),
        gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file,
    ):
        while lines := file.readlines(_CHUNK_BYTES):
            yield lines


def _matches(line: bytes, service: str, wanted: LineFilter) -> bool:
    fields = _fields(line.decode(errors="replace"))
    equal = {"bot_id": wanted.bot_id, "level": wanted.level, "stage": wanted.stage}
    return (
        wanted.service in (None, service, fields.get("service"))
        and all(value in (None, fields.get(name)) for name, value in equal.items())
        and _is_within(str(fields.get("timestamp")), wanted.since, wanted.until)
    )


def _is_within(timestamp: str, since: datetime | None, until: datetime | None) -> bool:
    try:
        at = datetime.fromisoformat(timestamp).astimezone(UTC)
    except ValueError:
        return since is None and until is None
    return (since or at) <= at <= (until or at)


def _fields(line: str) -> dict[str, object]:
    if not (head := _TEXT_LINE.match(line)):
        return _object(line)
    # The message may hold braces too. The fields are the object that runs to the line's end.
    tails = (_object(line[start.end() :]) for start in _FIELDS_START.finditer(line))
    fields: dict[str, object] = next(filter(None, tails), {})
    return fields | {"timestamp": head[1], "level": head[2].lower()}


def _object(text: str) -> dict[str, object]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    return {}
