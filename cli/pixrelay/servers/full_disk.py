"""Notices that a server has met a full disk, and whether there is room again."""

import errno
import os
import shutil
from pathlib import Path
from tempfile import TemporaryFile

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_AS_LOGGED = (b"no space left on device", b"quota exceeded")
_LOG_TAIL_BYTES = 16 * 1024
_BLOCK_BYTES = 4096
_ROOM_TO_RESTART_BYTES = 2**20


def is_full(directory: Path) -> bool:
    """Say whether a write fails now. Root may still write where the system reports no room."""
    try:
        is_tight = shutil.disk_usage(directory).free < _BLOCK_BYTES
    except OSError:
        return False
    return is_tight and not _can_write(directory, _BLOCK_BYTES)


def was_full(log: Path) -> bool:
    """Say whether the server's log ends with a write that failed on a full disk."""
    try:
        with log.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES, 0))
            tail = file.read()
    except OSError:
        return False
    return any(words in tail for words in _AS_LOGGED)


def has_room(directory: Path) -> bool:
    return _can_write(directory, _ROOM_TO_RESTART_BYTES)


def _can_write(directory: Path, size: int) -> bool:
    """Try a write, since the free space that the system reports ignores quotas and inodes."""
    try:
        with TemporaryFile(dir=directory) as file:
            file.write(os.urandom(size))  # zeros would take no room on a compressed disk
    except OSError as error:
        return error.errno not in _NO_ROOM
    return True
