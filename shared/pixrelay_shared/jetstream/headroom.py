"""Keeps stored files out of the room that appends need, since both share NATS's storage."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from uuid import uuid4

import nats.errors
from nats.aio.client import Client

from pixrelay_shared.disk import fits
from pixrelay_shared.jetstream.connection import largest_payload
from pixrelay_shared.jetstream.failures import StoreFull

# Room for about 1,000 events. A delivery and the deletion of its files need about 12.
_HEADROOM_BYTES = 2**20
_PADDING_BYTES = 256 * 1024


class DiskHeadroom:
    """Checks the free space on the disk of an embedded server."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    @asynccontextmanager
    async def taking(self, size: int, *, in_flight: int) -> AsyncIterator[None]:
        if not fits(self._directory, in_flight):
            raise StoreFull(
                f"the disk of {self._directory} has no room for a file of {size / 2**20:.1f} MiB, "
                "beside what is kept free for the event log",
                remedy="Free disk space, or retry or discard what `pixrelay deliveries` lists. "
                "Deliveries go on, and downloads resume by themselves.",
            )
        yield


class ProbedHeadroom:
    """Checks for room by writing, since NATS does not tell a client its `max_file_store`.

    Padding occupies the headroom while the file is stored. It is not needed again until the
    account outgrows what the server has been seen to hold.
    """

    def __init__(self, client: Client, bucket: str, replicas: int) -> None:
        self._client, self._js = client, client.jetstream()
        self._bucket = bucket
        self._replicas = replicas
        self._proven = 0

    @asynccontextmanager
    async def taking(self, size: int, *, in_flight: int) -> AsyncIterator[None]:
        if await self._stored() + (in_flight + _HEADROOM_BYTES) * self._replicas <= self._proven:
            yield
            return
        # Stored as the chunks of no object, so that the sweep deletes what a crash leaves.
        subject = f"$O.{self._bucket}.C.{uuid4().hex}"
        padding = bytes(min(_PADDING_BYTES, largest_payload(self._client)))
        try:
            # Twice the headroom, so that the next small files need no padding.
            for _ in range(2 * _HEADROOM_BYTES // len(padding)):
                await self._js.publish(subject, padding)
            yield
            with suppress(nats.errors.Error):  # the file is stored all the same
                self._proven = await self._stored()
        finally:
            with suppress(nats.errors.Error):
                await self._js.purge_stream(f"OBJ_{self._bucket}", subject=subject)

    async def _stored(self) -> int:
        return (await self._js.account_info()).storage


Headroom = DiskHeadroom | ProbedHeadroom
"""`taking` surrounds a put, and fails if the bytes of all puts `in_flight` leave too little."""
