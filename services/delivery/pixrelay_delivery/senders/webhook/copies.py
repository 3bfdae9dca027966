"""Copies works to disk for receivers that are sent paths."""

import asyncio
import os
import secrets
import shutil
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path

import msgspec
import structlog

from pixrelay_delivery.senders.attachments import Attachment, safe_file_name
from pixrelay_shared.events.delivery import DeliveryConfirmed, DeliveryDiscarded, DeliveryDuplicate
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.values import DeliveryId
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

# A receiver may answer first, and read the files when their turn comes in its own queue.
GRACE = timedelta(hours=24)
_OWNER = ".delivery.json"


class FileCopies:
    """The `outbox` directory, which has a folder for each delivery."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._stuck: set[Path] = set()

    @property
    def directory(self) -> Path:
        return self._runtime.config.storage.download_directory.absolute() / "outbox"

    def path(self, request: DeliveryRequested, attachment: Attachment) -> Path:
        name = f"{attachment.index + 1:03}_{safe_file_name(attachment.file.name)}"
        return self._home(request) / name

    async def write(self, request: DeliveryRequested, media: list[Attachment]) -> None:
        """Write the files that are not there yet. Raises `OSError` and the file store's errors."""
        home = self._home(request)
        await asyncio.to_thread(home.mkdir, parents=True, exist_ok=True)
        # The owner comes first, so that the sweep can judge whatever follows.
        await _write(home / _OWNER, _once(msgspec.json.encode(request.delivery)))
        for each in media:
            path = self.path(request, each)
            if await asyncio.to_thread(_size, path) != each.file.size:
                await _write(path, self._runtime.files.read(each.file))

    async def sweep(self) -> None:
        for home, delivery in await asyncio.to_thread(_owners, self.directory):
            due = await self._due(delivery)
            if due is None or self._runtime.clock.now() < due:
                continue
            try:
                await asyncio.to_thread(_remove, home)
            except OSError as error:
                if home not in self._stuck:
                    remedy = "Let pixrelay write to it, or delete it yourself."
                    logger.warning(f"cannot delete {home}: {error.strerror}", remedy=remedy)
                self._stuck.add(home)

    def _home(self, request: DeliveryRequested) -> Path:
        # With the time, since two namespaces can share a directory and use the same ids.
        name = f"{request.delivery.subject} {request.at.isoformat()}"
        return self.directory / sha256(name.encode()).hexdigest()[:32]

    async def _due(self, delivery: DeliveryId) -> datetime | None:
        """Return when to delete a copy. None while it may be resent, or if it is another log's."""
        if (last := await self._runtime.log.last(delivery.subject)) is None:
            return None
        match last.event:
            case DeliveryDiscarded(may_have_arrived=False):
                return last.time
            case DeliveryConfirmed() | DeliveryDuplicate() | DeliveryDiscarded():
                return last.time + GRACE
        return None


async def _write(path: Path, chunks: AsyncGenerator[bytes, None]) -> None:
    """Write atomically, so that a reader finds the whole file or none."""
    # Not `tempfile`, whose files only their owner can read.
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        async with aclosing(chunks):
            with partial.open("xb") as file:
                async for chunk in chunks:
                    await asyncio.to_thread(file.write, chunk)
                file.flush()
                await asyncio.to_thread(os.fsync, file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


async def _once(data: bytes) -> AsyncGenerator[bytes, None]:
    yield data


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None


def _owners(directory: Path) -> list[tuple[Path, DeliveryId]]:
    found = []
    for owner in directory.glob(f"*/{_OWNER}"):
        with suppress(OSError, ValueError):  # just swept by another replica, or not ours
            found.append((owner.parent, msgspec.json.decode(owner.read_bytes(), type=DeliveryId)))
    return found


def _remove(home: Path) -> None:
    """Delete the owner file last, so that the next sweep finishes what a crash left."""
    with suppress(FileNotFoundError):
        for path in home.iterdir():
            if path.name != _OWNER and not path.is_dir():
                path.unlink(missing_ok=True)
        shutil.rmtree(home)
