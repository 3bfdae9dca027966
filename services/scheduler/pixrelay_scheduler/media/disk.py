"""Writes to the local disk off the event loop, with errors that an operator can act on."""

import asyncio
import errno
import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, BinaryIO, TypeVar, TypeVarTuple

from pixrelay_shared.disk import fits
from pixrelay_shared.errors import UsageError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_NO_ACCESS = {errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOENT, errno.ENOTDIR, errno.EIO}


async def in_thread(work: Callable[[*Ts], T], *args: *Ts, stop: Event | None = None) -> T:
    """Run `work` in a thread. If cancelled, set `stop` and wait, as its files will be removed."""
    thread = asyncio.ensure_future(asyncio.to_thread(work, *args))
    try:
        return await asyncio.shield(thread)
    except asyncio.CancelledError:
        if stop:
            stop.set()
        await asyncio.gather(thread, return_exceptions=True)
        raise


def is_disk_error(error: Exception) -> bool:
    """Tell the disk's `OSError` from a socket's or an image decoder's."""
    return isinstance(error, OSError) and error.errno in _NO_ROOM | _NO_ACCESS


def ensure_room(place: Path | int, size: int) -> None:
    """Fail as a full disk would, but early, since the event log may be on the same disk."""
    if not fits(place, size):
        raise OSError(errno.ENOSPC, "the disk is nearly full")


class _TemporaryFile(io.BufferedRandom):
    """A file whose writes stop before the disk is full."""

    def write(self, data: "ReadableBuffer", /) -> int:
        ensure_room(self.fileno(), memoryview(data).nbytes)
        return super().write(data)


def temporary_file() -> BinaryIO:
    return _TemporaryFile(tempfile.TemporaryFile(buffering=0))


@contextmanager
def writing_to(directory: Path, setting: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _unwritable(str(directory), setting, error) from None
    except UnicodeEncodeError as error:
        raise UsageError(
            f"cannot write to {directory}: this locale's {error.encoding} cannot spell a file name",
            remedy="Set PYTHONUTF8=1, or use a UTF-8 locale.",
        ) from None


@contextmanager
def using_temporary_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not is_disk_error(error):
            raise
        where = f"the temporary directory {tempfile.tempdir or ''}".strip()
        raise _unwritable(where, "TMPDIR", error) from None


def _unwritable(where: str, setting: str, error: OSError) -> UsageError:
    cure = "Free some space there" if error.errno in _NO_ROOM else "Make it a writable directory"
    return UsageError(
        f"cannot write to {where}: {error.strerror or type(error).__name__}",
        remedy=f"{cure}, or point {setting} elsewhere. A later run will download the work again.",
    )
