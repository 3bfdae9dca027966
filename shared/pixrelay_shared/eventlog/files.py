"""The port to the file store, through which works travel, since the services share no disk."""

from collections.abc import AsyncGenerator
from datetime import datetime
from typing import BinaryIO, Protocol

from msgspec import Struct

from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.events.values import StoredFile


class FileLost(PixrelayError):
    """The store lacks the file, or its bytes are not those that were stored."""


class FileEntry(Struct, frozen=True, kw_only=True):
    """A file in a listing of the store."""

    key: str
    slot_id: str
    size: int
    stored_at: datetime


class FileStore(Protocol):
    """Stores, streams and deletes files. Each method raises `LogUnavailable` if NATS is away."""

    async def put(self, source: BinaryIO, *, name: str, slot_id: str) -> StoredFile:
        """Store `source` from its start, under a key that is never used again.

        Raises `StoreFull` rather than use the room that appends need.
        """

    def read(self, file: StoredFile) -> AsyncGenerator[bytes, None]:
        """Stream the file. A wrong digest raises `FileLost` instead of yielding the last chunk."""

    async def exists(self, key: str) -> bool: ...

    async def delete(self, key: str) -> None:
        """Harmless if the file is already gone."""

    async def entries(self) -> list[FileEntry]: ...

    async def delete_orphans(self, *, before: datetime) -> int:
        """Delete what interrupted `put` calls left behind before that time. Returns how many."""
