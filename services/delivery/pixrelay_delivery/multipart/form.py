"""The form of a submission: which parts it has, and their bytes."""

import re
import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec
from msgspec import Struct

from pixrelay_shared.config import TEMPLATE_VARIABLES, MultipartRoute
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.values import FieldValue, Parcel, StoredFile
from pixrelay_shared.files import FileStore
from pixrelay_shared.templates import render

KEY_FIELD = "idempotency_key"
_LONGEST_NAME_BYTES = 199
_UNSAFE = re.compile(r'["\\;\x00-\x1f\x7f\ud800-\udfff]')
_EXTENSION = re.compile(r"\.\w{1,10}\Z", re.ASCII)


class Form(Struct, frozen=True, kw_only=True):
    files: tuple[StoredFile, ...]
    previews: tuple[StoredFile, ...]
    fields: dict[str, list[str]]
    """Each value is a part of its own."""

    def field(self, name: str) -> str:
        """As TelePost reads it: the last part of that name."""
        return (self.fields.get(name) or [""])[-1].strip()


def build(request: DeliveryRequested, route: MultipartRoute, *, archives: bool) -> Form:
    parcel = request.parcel
    files, previews = (parcel.files, parcel.previews) if archives else _without_archives(parcel)
    variables = dict.fromkeys(TEMPLATE_VARIABLES, "") | parcel.variables
    variables["idempotencyKey"] = request.idempotency_key
    fields = {
        name: _formatted([render(text, variables) for text in _texts(value)], route)
        for name, value in (route.fields | request.fields).items()
    }
    fields |= {name: [text] for name, text in parcel.literal_fields.items()}
    if parcel.media_assets:
        fields["media_assets"] = [msgspec.json.encode(parcel.media_assets).decode()]
    if route.auto_idempotency_key or KEY_FIELD in fields:
        # Never rendered anew: under a changed template, a resend would open a second review.
        fields[KEY_FIELD] = [request.idempotency_key]
    return Form(files=files, previews=previews, fields=fields)


def _without_archives(parcel: Parcel) -> tuple[tuple[StoredFile, ...], tuple[StoredFile, ...]]:
    archives = {i for i, file in enumerate(parcel.files) if file.name.lower().endswith(".zip")}

    def rest(files: tuple[StoredFile, ...]) -> tuple[StoredFile, ...]:
        return tuple(file for i, file in enumerate(files) if i not in archives)

    paired = len(parcel.previews) == len(parcel.files)
    return rest(parcel.files), rest(parcel.previews) if paired else parcel.previews


def _texts(value: FieldValue) -> tuple[str, ...]:
    if isinstance(value, tuple):
        return value
    if isinstance(value, bool):
        return ("true" if value else "false",)
    if isinstance(value, float) and value.is_integer():
        return (str(int(value)),)
    return (str(value),)


def _formatted(texts: list[str], route: MultipartRoute) -> list[str]:
    match route.array_format:
        case "comma":
            return [",".join(texts)]
        case "repeat":
            return texts
        case "json":
            return [msgspec.json.encode(texts).decode()]


def safe_file_name(name: str) -> str:
    """A name that survives as raw UTF-8 in a part's header, and on the receiver's disk."""
    name = _UNSAFE.sub("", re.sub(r"[/\\]", "_", name)).strip()
    found = _EXTENSION.search(name)
    stem, extension = (name[: found.start()], found[0]) if found else (name, "")
    stem = stem.encode()[: _LONGEST_NAME_BYTES - len(extension)].decode(errors="ignore")
    return (stem if stem.strip(".") else "file") + extension


class Body:
    """The multipart/form-data encoding of a form. It holds one chunk of one file at a time."""

    def __init__(self, form: Form, route: MultipartRoute) -> None:
        self._boundary = secrets.token_hex(16)
        uploads = [(route.file_field, file) for file in form.files]
        uploads += [(route.preview_file_field, file) for file in form.previews]
        self._pieces: list[bytes | StoredFile] = []
        text = b""
        for name, file in uploads:
            self._pieces += [text + self._head(name, file), file]
            text = b"\r\n"
        for name, values in form.fields.items():
            for value in values:
                text += self._head(name) + value.encode(errors="replace") + b"\r\n"
        self._pieces.append(text + f"--{self._boundary}--\r\n".encode())

    @property
    def headers(self) -> dict[str, str]:
        length = sum(len(it) if isinstance(it, bytes) else it.size for it in self._pieces)
        return {
            "Content-Type": f"multipart/form-data; boundary={self._boundary}",
            "Content-Length": str(length),
        }

    async def chunks(self, store: FileStore) -> AsyncGenerator[bytes, None]:
        for piece in self._pieces:
            if isinstance(piece, bytes):
                yield piece
                continue
            async with aclosing(store.read(piece)) as chunks:
                async for chunk in chunks:
                    yield chunk

    def _head(self, name: str, file: StoredFile | None = None) -> bytes:
        head = f'Content-Disposition: form-data; name="{_UNSAFE.sub("", name)}"'
        if file:
            head += f'; filename="{safe_file_name(file.name)}"'
            head += "\r\nContent-Type: application/octet-stream"
        return f"--{self._boundary}\r\n{head}\r\n\r\n".encode()
