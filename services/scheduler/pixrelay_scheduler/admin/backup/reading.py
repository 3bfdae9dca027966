"""Opens a backup, and checks every byte of it in one pass and in constant memory."""

import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import file_digest, sha256
from pathlib import Path
from typing import IO, cast
from zipfile import BadZipFile, ZipFile

import msgspec
from msgspec import Struct

from pixrelay_scheduler.admin.backup import format
from pixrelay_scheduler.admin.backup.format import EVENTS, MANIFEST, SUMS, Manifest
from pixrelay_shared.errors import UsageError
from pixrelay_shared.text import printable

# What reading a damaged ZIP can raise, since one byte chooses a cipher or a compression.
_ZIP_ERRORS = (BadZipFile, ValueError, EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError)
_LONGEST_LINE = 2**27  # NATS's largest message, in base64
_BUFFER_BYTES = 2**18
_REMEDIES: dict[type[OSError], str] = {
    IsADirectoryError: "Name one backup in it.",
    PermissionError: "Let the user that runs pixrelay read it, and enter its directory.",
}


class Damaged(UsageError):
    """A file is not a whole backup. `seq` is the first event that is wrong, if one is."""

    def __init__(self, path: Path, why: str, seq: int | None = None) -> None:
        super().__init__(
            f"{path} is not a whole pixrelay backup: {printable(why)}",
            remedy="The fault is in that file, and nothing was changed. Use another copy or an "
            "older backup, or `pixrelay restore --from-postgres`.",
        )
        self.why, self.seq = printable(why), seq


class _Versioned(Struct):
    """The one field that the manifests of all versions have."""

    version: int


class Backup:
    """An open backup, of which only the manifest is checked yet."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._path, self._file = path, file
        with self._reading("the ZIP"):
            self.archive = ZipFile(file)
        self._names = set(self.archive.namelist())
        if len(self._names) < len(self.archive.namelist()):  # `unzip` might show the other one
            raise Damaged(path, "it has two members of one name")
        with self._member(MANIFEST) as member:
            text = member.read()
            self._sum_of_manifest = sha256(text).hexdigest()
            self._sums = self._read_sums() if SUMS in self._names else None
            if msgspec.json.decode(text, type=_Versioned).version > format.VERSION:
                raise UsageError(
                    f"{path} was written by a newer pixrelay", remedy="Upgrade this one."
                )
            self.manifest = msgspec.json.decode(text, type=Manifest)

    def check(self) -> Iterator[tuple[str, bytes]]:
        """Yield each event's subject and bytes, and raise `Damaged` at the first fault."""
        digest, seq, lines = sha256(), 0, self.lines()
        for seq, text in enumerate(lines, start=1):
            digest.update(text)
            try:
                found, subject, raw = format.read_line(text)
            except (ValueError, RecursionError):
                problem = f"event {seq} was changed, on that line of {EVENTS}"
                raise self._damaged(problem, seq) from None
            if found != seq:
                raise self._damaged(_misplaced(seq, found, lines), seq)
            yield subject, raw
        if seq != (events := self.manifest.events):
            problem = f"{EVENTS} ends at event {seq}, and the manifest counts {events}"
            raise self._damaged(problem, min(seq, events) + 1)
        self._check_members(digest.hexdigest())
        self._check_file()

    def lines(self) -> Iterator[bytes]:
        with self._member(EVENTS) as member:
            # A member's own `readline` is written in Python, and would take most of the time.
            buffered = io.BufferedReader(cast(io.RawIOBase, member), _BUFFER_BYTES)
            yield from iter(partial(buffered.readline, _LONGEST_LINE), b"")

    def _read_sums(self) -> bytes:
        with self._member(SUMS) as member:
            sums = member.read()
        if f"{self._sum_of_manifest}  {MANIFEST}\n".encode() not in sums:
            raise self._damaged(f"{MANIFEST} does not match its checksum")
        return sums

    def _check_members(self, of_events: str) -> None:
        for unsent in self.manifest.files:
            with self._member(unsent.member) as member:
                found = file_digest(cast(io.BufferedReader, member), "sha256").hexdigest()
            if found != unsent.file.sha256:
                raise self._damaged(f"{unsent.member} does not match its checksum")
        if self._sums is None:
            if self.manifest.has_checksums:
                raise self._damaged(f"it lacks {SUMS}")
        elif self._sums != format.list_sums(
            self.manifest, of_manifest=self._sum_of_manifest, of_events=of_events
        ):
            raise self._damaged(f"{EVENTS} and {SUMS} do not match")

    def _check_file(self) -> None:
        """Check the ZIP's own bytes too. One that was unpacked and packed again has no comment."""
        with self._reading("the ZIP"):
            self._file.seek(-len(format.COMMENT_START) - format.DIGITS, io.SEEK_END)
            ends_as_written = self._file.read().startswith(format.COMMENT_START)
            if (ends_as_written or (self._sums and self.archive.comment)) and (
                format.closing_digest(self._file) != self._file.read()
            ):
                raise self._damaged("the ZIP does not match the checksum in its comment")

    @contextmanager
    def _member(self, name: str) -> Iterator[IO[bytes]]:
        if name not in self._names:
            raise self._damaged(f"it lacks {name}")
        with self._reading(name), self.archive.open(name) as member:
            yield member

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except _ZIP_ERRORS as error:
            raise self._damaged(f"{what} cannot be read ({error})") from None

    def _damaged(self, why: str, seq: int | None = None) -> Damaged:
        return Damaged(self._path, why, seq)


@contextmanager
def open_backup(path: Path) -> Iterator[Backup]:
    try:
        file = path.open("rb")
    except OSError as error:
        remedy = _REMEDIES.get(type(error), "Check the path.")
        raise UsageError(f"cannot read {path}: {error.strerror}", remedy=remedy) from None
    with file:
        yield Backup(path, file)


def events_in(path: Path) -> int:
    """Count the events of the backup at `path`, or return 0 if there is none."""
    with suppress(UsageError), open_backup(path) as backup:
        return backup.manifest.events
    return 0


def _misplaced(seq: int, found: int, rest: Iterator[bytes]) -> str:
    place = f"line {seq} of {EVENTS} holds event {found}"
    if found < seq:
        return f"event {found} is there twice: {place} again"
    field = b'"seq":%d,' % seq
    is_later = any(field in text.partition(b'"subject"')[0] for text in rest)
    return f"event {seq} was {'moved' if is_later else 'dropped'}: {place}"
