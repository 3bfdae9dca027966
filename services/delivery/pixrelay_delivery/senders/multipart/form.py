"""Builds the form of a submission, and encodes it."""

import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec
from msgspec import Struct

from pixrelay_delivery.senders import attachments
from pixrelay_delivery.senders.attachments import (
    UNSAFE_IN_NAMES,
    Attachment,
    Dropped,
    safe_file_name,
)
from pixrelay_delivery.senders.base import BeforeEnd
from pixrelay_shared.config.routes.multipart import MultipartRoute
from pixrelay_shared.config.templates import TEMPLATE_VARIABLES, render
from pixrelay_shared.eventlog.files import FileStore
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.values import FieldValue, MediaAsset, StoredFile

KEY_FIELD = "idempotency_key"


class Form(Struct, frozen=True, kw_only=True):
    """The parts of a submission."""

    files: tuple[StoredFile, ...]
    previews: tuple[StoredFile, ...]
    fields: dict[str, list[str]]
    """Each value is a part of its own."""
    dropped: tuple[Dropped, ...] = ()

    def field(self, name: str) -> str:
        """Return the last part of that name, which is the one that TelePost reads."""
        return (self.fields.get(name) or [""])[-1].strip()


def build(request: DeliveryRequested, route: MultipartRoute, *, archives: bool) -> Form:
    parcel = request.parcel
    offered = attachments.of(request)
    wanted = [each for each in offered if archives or not each.file.name.lower().endswith(".zip")]
    kept, dropped = attachments.within_limits(wanted, route.capabilities)
    variables = dict.fromkeys(TEMPLATE_VARIABLES, "") | parcel.variables
    variables["idempotencyKey"] = request.idempotency_key
    fields = {
        name: _formatted([render(text, variables) for text in _texts(value)], route)
        for name, value in (route.fields | request.fields).items()
    }
    fields |= {name: [text] for name, text in parcel.literal_fields.items()}
    if assets := _assets(parcel.media_assets, offered, kept):
        fields["media_assets"] = [msgspec.json.encode(assets).decode()]
    if route.auto_idempotency_key or KEY_FIELD in fields:
        # Never rendered anew: under a changed template, a resend would open a second review.
        fields[KEY_FIELD] = [request.idempotency_key]
    previews = parcel.previews
    if len(previews) == len(offered):
        previews = tuple(previews[each.index] for each in kept)
    if any(attachments.is_too_large(preview, route.capabilities) for preview in previews):
        previews = ()  # a receiver takes one for each file, or none
    files = tuple(each.file for each in kept)
    return Form(files=files, previews=previews, fields=fields, dropped=tuple(dropped))


def _assets(
    assets: tuple[MediaAsset, ...], offered: list[Attachment], kept: list[Attachment]
) -> list[MediaAsset]:
    """Leave out the URLs of dropped pages, which must not reach the receiver that way either."""
    left = {each.asset for each in offered} - {each.asset for each in kept}
    return [asset for asset in assets if asset not in left]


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


class FormBody:
    """Encodes a form as multipart/form-data, holding one chunk of one file at a time.

    It is written by hand because httpx's encoder cannot read files from an async stream.
    """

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

    async def chunks(self, store: FileStore, before_end: BeforeEnd) -> AsyncGenerator[bytes, None]:
        for piece in self._pieces:
            if piece is self._pieces[-1]:
                await before_end()
            if isinstance(piece, bytes):
                yield piece
                continue
            async with aclosing(store.read(piece)) as chunks:
                async for chunk in chunks:
                    yield chunk

    def _head(self, name: str, file: StoredFile | None = None) -> bytes:
        head = f'Content-Disposition: form-data; name="{UNSAFE_IN_NAMES.sub("", name)}"'
        if file:
            head += f'; filename="{safe_file_name(file.name)}"'
            head += "\r\nContent-Type: application/octet-stream"
        return f"--{self._boundary}\r\n{head}\r\n\r\n".encode()
