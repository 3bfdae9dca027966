"""Encodes and signs a webhook's body, with one chunk of one file in memory at a time."""

import asyncio
import hmac
import re
import secrets
from base64 import b64encode
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from datetime import datetime
from tempfile import SpooledTemporaryFile
from typing import IO

import msgspec

from pixrelay_delivery.senders.attachments import Attachment
from pixrelay_delivery.senders.base import BeforeEnd
from pixrelay_shared.eventlog.files import FileStore
from pixrelay_shared.events.values import StoredFile

_CHUNK_BYTES = 256 * 1024


class Encoder:
    """Encodes a JSON document in which marks stand for the base64 of files."""

    def __init__(self, store: FileStore) -> None:
        self._store = store
        # Random, so that no title can pass for a mark.
        self._prefix = secrets.token_hex(16)
        self._files: list[StoredFile] = []

    def mark(self, attachment: Attachment) -> str:
        self._files.append(attachment.file)
        return f"{self._prefix}{len(self._files) - 1}"

    async def chunks(self, document: object) -> AsyncGenerator[bytes, None]:
        first, *rest = re.split(rf"{self._prefix}(\d+)".encode(), msgspec.json.encode(document))
        yield first
        for number, text in zip(rest[::2], rest[1::2], strict=True):
            # Only whole groups of three bytes encode without padding.
            held = b""
            async with aclosing(self._store.read(self._files[int(number)])) as chunks:
                async for chunk in chunks:
                    held += chunk
                    whole = len(held) - len(held) % 3
                    yield b64encode(held[:whole])
                    held = held[whole:]
            yield b64encode(held) + text


@asynccontextmanager
async def spooled(
    chunks: AsyncGenerator[bytes, None], before_end: BeforeEnd, *, secret: str, now: datetime
) -> AsyncIterator[tuple[dict[str, str], AsyncIterator[bytes]]]:
    """Yield the body's headers and content. It waits in a file, since its signature goes first."""
    timestamp = str(int(now.timestamp()))
    key = secret.encode(errors="surrogateescape")
    signature = hmac.new(key, f"{timestamp}.".encode(), "sha256")
    with SpooledTemporaryFile(_CHUNK_BYTES) as spool:
        async with aclosing(chunks):
            async for chunk in chunks:
                signature.update(chunk)
                await asyncio.to_thread(spool.write, chunk)
        headers = {"Content-Length": str(spool.tell())}
        if secret:
            headers["X-Webhook-Timestamp"] = timestamp
            headers["X-Webhook-Signature"] = f"sha256={signature.hexdigest()}"
        yield headers, _replayed(spool, before_end)


async def _replayed(spool: IO[bytes], before_end: BeforeEnd) -> AsyncIterator[bytes]:
    size = spool.tell()
    spool.seek(0)
    while chunk := await asyncio.to_thread(spool.read, _CHUNK_BYTES):
        if spool.tell() == size:
            await before_end()
        yield chunk
