"""Keeps stored files out of the room that appends need, since both share NATS's storage."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import Protocol
from uuid import uuid4

import nats.errors
from nats.js import JetStreamContext

from pixrelay_shared.disk import fits
from pixrelay_shared.jetstream.connection import StoreFull, nats_errors

# About a thousand events, where one delivery and the deletion of its files take a dozen.
_RESERVE_BYTES = 2**20
_PADDING = bytes(256 * 1024)


class Headroom(Protocol):
    def taking(self, size: int) -> AbstractAsyncContextManager[None]:
        """Surround the storing of a file, and raise `StoreFull` if it would leave too little."""


class DiskHeadroom:
    """Looks at the disk of an embedded server."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._under_way = 0

    @asynccontextmanager
    async def taking(self, size: int) -> AsyncIterator[None]:
        if not fits(self._directory, self._under_way + size):
            raise StoreFull(
                f"the disk of {self._directory} has no room for a file of {size / 2**20:.1f} MiB, "
                "beside what is kept free for the event log",
                remedy="Free disk space, or retry or discard what `pixrelay deliveries` lists. "
                "Deliveries go on, and downloads resume by themselves.",
            )
        self._under_way += size
        try:
            yield
        finally:
            self._under_way -= size


class ProbedHeadroom:
    """Finds out by writing, since NATS does not tell a client its `max_file_store`.

    Padding holds the reserve while the file is stored. It is not needed again until the account
    outgrows what the server has been seen to hold.
    """

    def __init__(self, js: JetStreamContext, bucket: str, replicas: int) -> None:
        self._js = js
        self._bucket = bucket
        self._replicas = replicas
        self._proven = 0
        self._under_way = 0

    @asynccontextmanager
    async def taking(self, size: int) -> AsyncIterator[None]:
        self._under_way += size
        try:
            with nats_errors("storing a file"):
                needed = (self._under_way + _RESERVE_BYTES) * self._replicas
                if await self._stored() + needed <= self._proven:
                    yield
                    return
                async with self._padded():
                    yield
                    with suppress(nats.errors.Error):  # the file is stored all the same
                        self._proven = await self._stored()
        finally:
            self._under_way -= size

    async def _stored(self) -> int:
        return (await self._js.account_info()).storage

    @asynccontextmanager
    async def _padded(self) -> AsyncIterator[None]:
        # As the chunks of no object, so that the sweep deletes what a crash leaves.
        subject = f"$O.{self._bucket}.C.{uuid4().hex}"
        try:
            # Twice the reserve, so that the next small files need no padding.
            for _ in range(2 * _RESERVE_BYTES // len(_PADDING)):
                await self._js.publish(subject, _PADDING)
            yield
        finally:
            with suppress(nats.errors.Error):
                await self._js.purge_stream(f"OBJ_{self._bucket}", subject=subject)
