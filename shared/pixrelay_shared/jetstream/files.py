"""The file store on a JetStream object store, in constant memory."""

import asyncio
import base64
import io
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, nullcontext
from datetime import datetime
from hashlib import sha256
from typing import BinaryIO, Self, cast
from uuid import uuid4

from nats.js import JetStreamContext, api
from nats.js.errors import BucketNotFoundError, NotFoundError
from nats.js.object_store import ObjectStore

from pixrelay_shared.background import cancel
from pixrelay_shared.eventlog.files import FileEntry, FileLost
from pixrelay_shared.events.values import StoredFile
from pixrelay_shared.jetstream.connection import nats_errors
from pixrelay_shared.jetstream.headroom import Headroom

_CHUNK_BYTES = 512 * 1024


class JetStreamFiles:
    def __init__(
        self, js: JetStreamContext, bucket: str, objects: ObjectStore, headroom: Headroom | None
    ) -> None:
        self._headroom = headroom
        self._js = js
        self._objects = objects
        self._stream = f"OBJ_{bucket}"
        self._chunks = f"$O.{bucket}.C."
        self._metadata = f"$O.{bucket}.M."
        self.before_delete: Callable[[], Awaitable[None]] | None = None
        """May refuse, since a file looks unneeded if the event that names it is lost."""

    @classmethod
    async def open(
        cls,
        js: JetStreamContext,
        namespace: str,
        *,
        replicas: int = 1,
        headroom: Headroom | None = None,
    ) -> Self:
        with nats_errors("opening the file store"):
            try:
                objects = await js.object_store(namespace)
            except BucketNotFoundError:
                objects = await js.create_object_store(
                    namespace, storage=api.StorageType.FILE, replicas=replicas
                )
        return cls(js, namespace, objects, headroom)

    async def put(
        self, source: BinaryIO, *, name: str, slot_id: str, key: str | None = None
    ) -> StoredFile:
        """Only a restore gives a `key`."""
        # A second put under one key would pull the chunks from under a reader.
        key = key or uuid4().hex
        meta = api.ObjectMeta(
            name=key,
            description=slot_id,
            options=api.ObjectMetaOptions(max_chunk_size=_CHUNK_BYTES),
        )
        size = source.seek(0, io.SEEK_END)
        source.seek(0)
        async with self._headroom.taking(size) if self._headroom else nullcontext():
            with nats_errors("storing a file"):
                info = await self._objects.put(key, cast(io.BufferedIOBase, source), meta)
        digest = base64.urlsafe_b64decode((info.digest or "").removeprefix("SHA-256="))
        return StoredFile(name=name, key=key, size=info.size or 0, sha256=digest.hex())

    async def read(self, file: StoredFile) -> AsyncGenerator[bytes, None]:
        # The client's own `get` has no timeout, and hangs if the object is deleted meanwhile.
        digest = sha256()
        with nats_errors("reading a file"):
            try:
                info = await self._objects.get_info(file.key)
                async with aclosing(self._chunks_of(info)) as chunks:
                    async for data, is_last in chunks:
                        digest.update(data)
                        if is_last and digest.hexdigest() != file.sha256:
                            raise _lost(file, "is damaged in")
                        yield data
            except NotFoundError:
                raise _lost(file, "is missing from") from None

    async def _chunks_of(self, info: api.ObjectInfo) -> AsyncGenerator[tuple[bytes, bool], None]:
        """Asks for the next chunk before it yields one, so the server reads while we send."""
        if not info.chunks:
            return
        subject = f"{self._chunks}{info.nuid}"
        coming = asyncio.create_task(self._chunk(subject, after=0))
        try:
            for left in reversed(range(info.chunks)):
                chunk = await coming
                if left:
                    coming = asyncio.create_task(self._chunk(subject, after=chunk.seq or 0))
                yield chunk.data or b"", left == 0
        finally:
            await cancel(coming)

    async def _chunk(self, subject: str, *, after: int) -> api.RawStreamMsg:
        """A direct get spares the base64, but a lagging replica may lack the chunk."""
        try:
            return await self._js.get_msg(self._stream, after + 1, subject, direct=True, next=True)
        except NotFoundError:
            return await self._js.get_msg(self._stream, after + 1, subject, next=True)

    async def exists(self, key: str) -> bool:
        return await self._info(key) is not None

    async def delete(self, key: str) -> None:
        if self.before_delete:
            await self.before_delete()
        # The client's own `delete` would leave a marker per file for ever.
        if info := await self._info(key):
            with nats_errors("deleting a file"):
                await self._js.purge_stream(self._stream, subject=self._metadata_subject(key))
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
            for subject in set(chunks) - named:
                try:
                    newest = await self._js.get_last_msg(self._stream, subject, direct=True)
                except NotFoundError:
                    continue
                if newest.time and newest.time < before:
                    await self._js.purge_stream(self._stream, subject=subject)
                    deleted += 1
        return deleted

    async def _info(self, key: str) -> api.ObjectInfo | None:
        with nats_errors("looking up a file"):
            try:
                return await self._objects.get_info(key)
            except NotFoundError:
                return None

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

    def _metadata_subject(self, key: str) -> str:
        return self._metadata + base64.urlsafe_b64encode(key.encode()).decode()


def _lost(file: StoredFile, how: str) -> FileLost:
    return FileLost(
        f"the file {file.name!r} {how} the file store",
        remedy="Discard the delivery, so that a later slot can download the work again.",
    )
