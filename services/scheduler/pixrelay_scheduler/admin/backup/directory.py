"""Names the backups in a directory, and deletes all but the newest."""

import os
import re
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from pixrelay_scheduler.admin.backup.format import from_line
from pixrelay_scheduler.admin.backup.reading import open_backup
from pixrelay_scheduler.admin.backup.writing import PARTIAL_PREFIX
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.eventlog.log import EventLog

_ABANDONED_AFTER_S = 24 * 3600


class Pruned(Struct, frozen=True):
    """The backups that were deleted, and the files that are only named like this log's."""

    deleted: list[Path]
    spared: list[Path]


def name_backup(directory: Path, namespace: str, now: datetime) -> Path:
    """Return the path of a new backup. A missing parent may be a disk that is not mounted."""
    try:
        directory.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise PixrelayError(
            f"cannot create the directory {directory}: {error.strerror}",
            remedy="Name a directory whose parent exists and is writable.",
        ) from error
    return directory / f"{namespace}-{now.astimezone(UTC):%Y%m%dT%H%M%SZ}.zip"


async def prune(log: EventLog, namespace: str, newest: Path, keep: int) -> Pruned:
    """Keep `newest` and the latest others beside it, `keep` in all.

    Only a backup whose events the log still has is deleted. Otherwise the nightly backups of a
    lost and restarted log would push out those that could bring it back.
    """
    own, spared = list[Path](), list[Path]()
    try:
        for path in _named_like(newest, namespace):
            (own if await _is_of(log, path) else spared).append(path)
        # A later one may be that of a backup which runs beside this one, and prunes too.
        old = [path for path in own[keep - 1 :] if path < newest]
        _sync(newest.parent)  # the new name must outlast a power cut before the old ones go
        for path in old:
            path.unlink(missing_ok=True)
        _delete_abandoned(newest.parent)
    except OSError as error:
        raise PixrelayError(
            f"the backup is saved, but {error.filename or newest.parent} cannot be cleared away: "
            f"{error.strerror}",
            remedy="Let this user list and delete the files of that directory.",
        ) from error
    return Pruned(old, spared)


def _named_like(newest: Path, namespace: str) -> list[Path]:
    """List the other regular files with a backup's name, latest first."""
    pattern = re.compile(rf"{re.escape(namespace)}-[0-9]{{8}}T[0-9]{{6}}Z\.zip")
    named = (each for each in newest.parent.iterdir() if pattern.fullmatch(each.name))
    files = (each for each in named if each != newest and each.is_file() and not each.is_symlink())
    return sorted(files, reverse=True)


async def _is_of(log: EventLog, path: Path) -> bool:
    with suppress(UsageError, ValueError), open_backup(path) as backup:
        manifest = backup.manifest
        if not manifest.events:
            return True
        if not (last := await log.get(manifest.events)):
            return False
        if manifest.last_event_id is not None:
            return last.id == manifest.last_event_id
        [text] = deque(backup.lines(), maxlen=1)  # version 0.1.0 did not note the id
        return from_line(text) == last
    return False


def _sync(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    with suppress(OSError):  # some network file systems cannot
        os.fsync(descriptor)
    os.close(descriptor)


def _delete_abandoned(directory: Path) -> None:
    """Delete what a killed backup left, which would otherwise fill the disk night by night."""
    for partial in directory.glob(f"{PARTIAL_PREFIX}*/partial"):
        with suppress(OSError):
            if partial.stat().st_mtime < time.time() - _ABANDONED_AFTER_S:
                partial.unlink()
                partial.parent.rmdir()
