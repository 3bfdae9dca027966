"""Turns a stored picture into an upload that a receiver takes.

A picture within the limits is streamed as it is. Any other is scaled by a child process, one at a
time: that blocks no event loop, gives all its memory back, and can be ended when it hangs.
"""

import asyncio
import io
import signal
import sys
import tempfile
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, aclosing, asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO
from weakref import WeakKeyDictionary

import msgspec
import structlog

from pixrelay_delivery.senders.pictures.limits import PictureLimits, Unfit
from pixrelay_delivery.senders.uploads import Upload, stored
from pixrelay_shared.disk import fits
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.files import FileStore
from pixrelay_shared.events.values import Parcel, StoredFile

logger = structlog.get_logger()

_CHILD = ("-P", "-m", "pixrelay_delivery.senders.pictures.scaling")
_LONGEST_SCALING_S = 60
_DECODER_CRASHES = (-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT)
_CHUNK_BYTES = 512 * 1024

# All routes share the one child, so that their number does not multiply its memory.
_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


class CannotScale(PixrelayError):
    """The fault is this machine's, not the picture's."""


@asynccontextmanager
async def fitted_pages(
    store: FileStore, parcel: Parcel, pages: Sequence[int], limits: PictureLimits
) -> AsyncIterator[list[Upload | Unfit]]:
    """Fit the parcel's files with these indexes. The uploads can be read until the block ends.

    Pixiv's smaller copy stands in for a page that is damaged or too large to decode. A page that
    has none is listed as `Unfit`. Raises `CannotScale`, and the errors of the store.
    """
    has_previews = len(parcel.previews) == len(parcel.files)
    with ExitStack() as spools:

        async def fit(index: int) -> Upload | Unfit:
            page = parcel.files[index]
            result = await _fit(stored(store, page), limits, spools)
            if isinstance(result, Unfit) and has_previews:
                preview = stored(store, parcel.previews[index])
                preview = msgspec.structs.replace(preview, name=_jpeg_name(page))
                if isinstance(stand_in := await _fit(preview, limits, spools), Upload):
                    message = f"a page goes as Pixiv's smaller copy, since {result}"
                    logger.warning(message, file=page.name)
                    return stand_in
            return result

        yield [await fit(index) for index in pages]


async def _fit(picture: Upload, limits: PictureLimits, spools: ExitStack) -> Upload | Unfit:
    if picture.size <= limits.max_bytes:
        async with aclosing(picture.read()) as chunks:
            start = await anext(chunks, b"")
        if await asyncio.to_thread(_is_allowed, start, limits):
            return picture
    async with _turns.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
        with _spool(picture.size) as original:
            await _copy(picture, original)
            jpeg = spools.enter_context(_spool(limits.max_bytes))
            if unfit := await _scale(original, jpeg, limits):
                return unfit
    name = picture.name if limits.animated else _jpeg_name(picture)
    return Upload(name, jpeg.seek(0, io.SEEK_END), partial(_read, jpeg))


def _is_allowed(start: bytes, limits: PictureLimits) -> bool:
    """Judge a picture by its header. In doubt it is not allowed, and the child looks closer."""
    from pixrelay_delivery.senders.pictures.decoding import opened  # Pillow, at its first use

    try:
        picture = opened(io.BytesIO(start))
    except Unfit:
        return False
    return picture.mode != "CMYK" and limits.allows(picture.size)


async def _scale(original: BinaryIO, jpeg: BinaryIO, limits: PictureLimits) -> Unfit | None:
    with _local_errors():
        child = await asyncio.create_subprocess_exec(
            sys.executable,
            *_CHILD,
            msgspec.json.encode(limits),
            str(jpeg.fileno()),
            stdin=original,
            stdout=PIPE,
            stderr=DEVNULL,
            pass_fds=[jpeg.fileno()],
            start_new_session=True,  # a Ctrl-C is for the service, which lets a send finish
        )
    try:
        async with asyncio.timeout(_LONGEST_SCALING_S):
            why, _ = await child.communicate()
    except TimeoutError:
        return Unfit(f"scaling it took over {_LONGEST_SCALING_S} s")
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    if child.returncode in _DECODER_CRASHES:
        return Unfit("it crashes its decoder")
    if child.returncode:  # it was killed, or ran out of memory or disk
        raise _cannot_scale(f"its process ended with status {child.returncode}")
    return Unfit(why.decode().strip()) if why else None


async def _copy(picture: Upload, into: BinaryIO) -> None:
    async with aclosing(picture.read()) as chunks:
        async for chunk in chunks:
            with _local_errors():
                await asyncio.to_thread(into.write, chunk)
    with _local_errors():
        into.seek(0)


async def _read(file: BinaryIO) -> AsyncGenerator[bytes, None]:
    file.seek(0)
    while chunk := await asyncio.to_thread(file.read, _CHUNK_BYTES):
        yield chunk


def _spool(size: int) -> BinaryIO:
    """Open a temporary file that has no name, so that a crash leaves nothing behind."""
    with _local_errors():
        if not fits(Path(tempfile.gettempdir()), size):
            raise OSError("the temporary directory is nearly full")
        return tempfile.TemporaryFile()


@contextmanager
def _local_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _cannot_scale(error.strerror or str(error)) from None


def _cannot_scale(why: str) -> CannotScale:
    return CannotScale(
        f"a picture cannot be scaled down: {why}",
        remedy="Give the delivery service free memory and a writable TMPDIR with free space. "
        "Sending resumes by itself.",
    )


def _jpeg_name(file: Upload | StoredFile) -> str:
    return f"{file.name.rpartition('.')[0] or file.name}.jpg"
