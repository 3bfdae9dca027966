"""Encodes files and fields as multipart/form-data, holding one chunk of one file at a time.

It is written by hand because httpx's encoder cannot read files from an async stream.
"""

import secrets
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from functools import partial

from msgspec import Struct

from pixrelay_delivery.senders.attachments import UNSAFE_IN_NAMES, safe_file_name
from pixrelay_delivery.senders.base import BeforeEnd
from pixrelay_shared.eventlog.files import FileStore
from pixrelay_shared.events.values import StoredFile


class Upload(Struct, frozen=True):
    """A file that can be streamed into a request."""

    name: str
    size: int
    read: Callable[[], AsyncGenerator[bytes, None]]


def stored(store: FileStore, file: StoredFile) -> Upload:
    return Upload(file.name, file.size, partial(store.read, file))


class FormBody:
    """The body of one request. Both arguments are pairs of a part's name and its content."""

    def __init__(
        self, files: Iterable[tuple[str, Upload]], fields: Iterable[tuple[str, str]]
    ) -> None:
        self._boundary = secrets.token_hex(16)
        self._pieces: list[bytes | Upload] = []
        text = b""
        for name, file in files:
            self._pieces += [text + self._head(name, file), file]
            text = b"\r\n"
        for name, value in fields:
            text += self._head(name) + value.encode(errors="replace") + b"\r\n"
        self._pieces.append(text + f"--{self._boundary}--\r\n".encode())

    @property
    def headers(self) -> dict[str, str]:
        length = sum(len(it) if isinstance(it, bytes) else it.size for it in self._pieces)
        return {
            "Content-Type": f"multipart/form-data; boundary={self._boundary}",
            "Content-Length": str(length),
        }

    async def chunks(self, before_end: BeforeEnd) -> AsyncGenerator[bytes, None]:
        for piece in self._pieces:
            if piece is self._pieces[-1]:
                await before_end()
            if isinstance(piece, bytes):
                yield piece
                continue
            async with aclosing(piece.read()) as chunks:
                async for chunk in chunks:
                    yield chunk

    def _head(self, name: str, file: Upload | None = None) -> bytes:
        head = f'Content-Disposition: form-data; name="{UNSAFE_IN_NAMES.sub("", name)}"'
        if file:
            head += f'; filename="{safe_file_name(file.name)}"'
            head += "\r\nContent-Type: application/octet-stream"
        return f"--{self._boundary}\r\n{head}\r\n\r\n".encode()
