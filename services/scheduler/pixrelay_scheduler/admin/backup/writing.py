"""Writes the ZIP of a backup with its checksums, and puts it in place only when it is whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec

from pixrelay_scheduler.admin.backup import format
from pixrelay_scheduler.admin.backup.format import Manifest, UnsentFile
from pixrelay_shared.errors import PixrelayError

PARTIAL_PREFIX = ".pixrelay-backup-"


class BackupWriter:
    """Takes the events' lines first, then the files, and the manifest last."""

    def __init__(self, archive: ZipFile, lines: IO[bytes]) -> None:
        self._archive, self._lines = archive, lines
        self._digest = sha256()

    def add_lines(self, text: bytes) -> None:
        self._lines.write(text)
        self._digest.update(text)

    def add_file(self, unsent: UnsentFile, content: IO[bytes]) -> None:
        self._lines.close()
        with self._archive.open(ZipInfo(unsent.member), "w", force_zip64=True) as member:
            shutil.copyfileobj(content, member)

    def add_manifest(self, manifest: Manifest) -> None:
        self._lines.close()
        text = msgspec.json.encode(manifest)
        sums = format.list_sums(
            manifest, of_manifest=sha256(text).hexdigest(), of_events=self._digest.hexdigest()
        )
        self._archive.writestr(format.MANIFEST, text)
        self._archive.writestr(format.SUMS, sums)


@contextmanager
def writing_backup(path: Path) -> Iterator[BackupWriter]:
    try:
        # Renamed into place, so that a failure leaves an older backup there intact.
        with TemporaryDirectory(dir=path.parent, prefix=PARTIAL_PREFIX) as directory:
            partial = Path(directory, "partial")
            partial.touch(mode=0o600)
            with partial.open("r+b") as file:
                with (
                    ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive,
                    archive.open(format.EVENTS, "w", force_zip64=True) as lines,
                ):
                    archive.comment = format.COMMENT_START + b"0" * format.DIGITS
                    yield BackupWriter(archive, lines)
                file.write(format.closing_digest(file))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise PixrelayError(
            f"cannot write {path}: {error.strerror}",
            remedy="Name a file in a directory that exists, is writable and has room.",
        ) from error
