"""The file store on a JetStream object store, in constant memory.

nats-py stores a file, but reading and deleting are written here. Its `get` has no timeout and
hangs if the object is deleted meanwhile, and its `delete` leaves a marker for ever.
"""

import asyncio
import base64
import io
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, Self, cast
from uuid import uuid4

import msgspec
from nats.aio.client import Client
from nats.js import api
from nats.js.errors import BucketNotFoundError, NotFoundError
from nats.js.object_store import ObjectStore

from pixrelay_shared.background import cancel
from pixrelay_shared.eventlog.files import FileEntry, FileLost
from pixrelay_shared.events.values import StoredFile
from pixrelay_shared.jetstream.account import limits_of_new_stream
from pixrelay_shared.jetstream.connection import largest_payload
from pixrelay_shared.jetstream.failures import nats_errors
from pixrelay_shared.jetstream.headroom import DiskHeadroom, Headroom, ProbedHeadroom
from pixrelay_shared.jetstream.raw_api import StoredMessage, get_message
from pixrelay_shared.jetstream.register import register_subject

_CHUNK_BYTES = 512 * 1024
# A request leaves after one turn of the event loop for its task, and one for nats-py's writer.
_TURNS_TO_SEND = 2


class JetStreamFiles:
    """A `FileStore` whose bucket is named after the namespace."""

    def __init__(self, client: Client, bucket: str, objects: ObjectStore, room: Headroom) -> None:
        self._headroom = room
        self._bytes_in_flight = 0
        self._client, self._js = client, client.jetstream()
        self._objects = objects
        self._stream = f"OBJ_{bucket}"
        self._chunks = f"$O.{bucket}.C."
        self._metadata = f"$O.{bucket}.M."
        self._register = register_subject(bucket)
        self.before_delete: Callable[[], Awaitable[None]] | None = None
        """Runs before each deletion and may refuse it, since a lost event may name the file."""

    @classmethod
    async def open(
        cls, client: Client, bucket: str, *, replicas: int = 1, disk: Path | None = None
    ) -> Self:
        js = client.jetstream()
        with nats_errors("opening the file store"):
            try:
                objects = await js.object_store(bucket)
            except BucketNotFoundError:
                _, most = await limits_of_new_stream(client, replicas)
                objects = await js.create_object_store(
                    bucket, storage=api.StorageType.FILE, replicas=replicas, max_bytes=most
                )
        room = DiskHeadroom(disk) if disk else ProbedHeadroom(client, bucket, replicas)
        return cls(client, bucket, objects, room)

    async def put(
        self, source: BinaryIO, *, name: str, slot_id: str, key: str | None = None
    ) -> StoredFile:
        """Store a file. Only a restore gives a `key`."""
        # A second put under one key would pull the chunks from under a reader.
        key = key or uuid4().hex
        size = source.seek(0, io.SEEK_END)
        source.seek(0)
        chunk_bytes = min(_CHUNK_BYTES, largest_payload(self._client), size or 1)
        options = api.ObjectMetaOptions(max_chunk_size=chunk_bytes)
        meta = api.ObjectMeta(name=key, description=slot_id, options=options)
        # nats-py reads a file in a thread, which for a single chunk takes longer than the read.
        data = source.read() if size <= chunk_bytes else cast(io.BufferedIOBase, source)
        self._bytes_in_flight += size
        try:
            with nats_errors("storing a file"):
                async with self._headroom.taking(size, in_flight=self._bytes_in_flight):
                    info = await self._objects.put(key, data, meta)
        finally:
            self._bytes_in_flight -= size
        digest = base64.urlsafe_b64decode((info.digest or "").removeprefix("SHA-256="))
        return StoredFile(name=name, key=key, size=info.size or 0, sha256=digest.hex())

    async def read(self, file: StoredFile) -> AsyncGenerator[bytes, None]:
        info, digest = await self._info(file.key), sha256()
        if info is None:
            raise _lost(file, "is missing from")
        if not info.chunks:
            return
        chunk = await self._chunk(file, info, after=0)
        for _ in range(info.chunks - 1):
            # The server reads the next chunk while this one is hashed and sent.
            coming = asyncio.create_task(self._chunk(file, info, after=chunk.seq))
            try:
                for _ in range(_TURNS_TO_SEND):
                    await asyncio.sleep(0)
                digest.update(chunk.data)
                yield chunk.data
                chunk = await coming
            except BaseException:
                await cancel(coming)
                raise
        digest.update(chunk.data)
        if digest.hexdigest() != file.sha256:
            raise _lost(file, "is damaged in")
        yield chunk.data

    async def _chunk(self, file: StoredFile, info: api.ObjectInfo, *, after: int) -> StoredMessage:
        subject = f"{self._chunks}{info.nuid}"
        with nats_errors("reading a file"), suppress(NotFoundError):
            if chunk := await get_message(
                self._client, self._stream, direct=True, seq=after + 1, next_by_subj=subject
            ):
                return chunk
        raise _lost(file, "is missing from")

    async def exists(self, key: str) -> bool:
        return await self._info(key) is not None

    async def delete(self, key: str) -> None:
        if self.before_delete:
            await self.before_delete()
        if info := await self._info(key):
            with nats_errors("deleting a file"):
                await self._js.purge_stream(self._stream, subject=self._metadata_of(key))
                await self._js.purge_stream(self._stream, subject=f"{self._chunks}{info.nuid}")

    async def entries(self) -> list[FileEntry]:
        return [
            FileEntry(
                key=info.name,
                slot_id=info.description or "",
                size=info.size or 0,
                stored_at=datetime.fromisoformat(info.mtime or ""),
            )
            for info in await self._infos()
        ]

    async def delete_orphans(self, *, before: datetime) -> int:
        # Chunks are listed first, so a put that ends in between is seen with its metadata.
        chunks = await self._subjects(self._chunks)
        named = {f"{self._chunks}{info.nuid}" for info in await self._infos()}
        deleted = 0
        with nats_errors("sweeping files"):
            for subject in set(chunks) - named - {self._register}:
                newest = await get_message(self._client, self._stream, last_by_subj=subject)
                if newest and newest.time and newest.time < before:
                    await self._js.purge_stream(self._stream, subject=subject)
                    deleted += 1
        return deleted

    async def _info(self, key: str) -> api.ObjectInfo | None:
        with nats_errors("looking up a file"), suppress(NotFoundError):
            subject = self._metadata_of(key)
            if stored := await get_message(self._client, self._stream, last_by_subj=subject):
                info = api.ObjectInfo.from_response(msgspec.json.decode(stored.data))
                return None if info.deleted else info
        return None

    def _metadata_of(self, key: str) -> str:
        return self._metadata + base64.urlsafe_b64encode(key.encode()).decode()

    async def _infos(self) -> list[api.ObjectInfo]:
        keys = (
            base64.urlsafe_b64decode(subject.removeprefix(self._metadata)).decode()
            for subject in await self._subjects(self._metadata)
        )
        return [info for key in keys if (info := await self._info(key))]

    async def _subjects(self, prefix: str) -> list[str]:
        with nats_errors("listing files"):
            info = await self._js.stream_info(self._stream, subjects_filter=f"{prefix}>")
        return list(info.state.subjects or ())


def _lost(file: StoredFile, how: str) -> FileLost:
    return FileLost(
        f"the file {file.name!r} {how} the file store",
        remedy="Discard the delivery, so that a later slot can download the work again.",
    )
