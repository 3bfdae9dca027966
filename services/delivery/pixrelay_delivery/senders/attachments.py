"""Decides which of a work's files fit a route's capabilities, and under what names."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

import structlog
from msgspec import Struct

from pixrelay_shared.config.routes.base import Capabilities
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.values import MediaAsset, StoredFile

logger = structlog.get_logger()

UNSAFE_IN_NAMES = re.compile(r'["\\;\x00-\x1f\x7f\ud800-\udfff]')
_LONGEST_NAME_BYTES = 199
_EXTENSION = re.compile(r"\.\w{1,10}\Z", re.ASCII)
# Not `mimetypes`, whose answers depend on the host.
_MIME_TYPES = {
    "jpg": "image/jpeg",
    "jpeg": "image/jpeg",
    "png": "image/png",
    "gif": "image/gif",
    "webp": "image/webp",
    "mp4": "video/mp4",
    "webm": "video/webm",
    "txt": "text/plain",
    "md": "text/markdown",
    "json": "application/json",
    "zip": "application/zip",
}

Kind = Literal["image", "video", "file"]
Why = Literal["unsupported", "too_large", "too_many", "truncated"]


class Dropped(Struct, frozen=True, omit_defaults=True):
    """A part of a work that is not sent, and why."""

    kind: Kind | Literal["text"]
    reason: Why
    name: str | None = None


class Attachment(Struct, frozen=True):
    """A file of a work, with its address on Pixiv if it is a page."""

    index: int
    """Its place among the parcel's files."""
    file: StoredFile
    asset: MediaAsset | None

    @property
    def mime(self) -> str:
        extension = self.file.name.rpartition(".")[2].lower()
        return _MIME_TYPES.get(extension, "application/octet-stream")

    @property
    def kind(self) -> Kind:
        if self.mime.startswith("image/"):
            return "image"
        return "video" if self.mime.startswith("video/") else "file"

    def dropped(self, reason: Why) -> Dropped:
        return Dropped(self.kind, reason, self.file.name)


def of(request: DeliveryRequested) -> list[Attachment]:
    files, assets = request.parcel.files, request.parcel.media_assets
    # A novel's assets are the pictures in its text, not its files.
    are_pages = request.work.type == "illustration" and len(assets) == len(files)
    return [Attachment(i, file, assets[i] if are_pages else None) for i, file in enumerate(files)]


def within_limits(
    offered: Iterable[Attachment], limits: Capabilities
) -> tuple[list[Attachment], list[Dropped]]:
    """Split the files into those that fit and those that do not. A limit of 0 is none."""
    kept: list[Attachment] = []
    dropped = []
    for each in offered:
        if is_too_large(each.file, limits):
            dropped.append(each.dropped("too_large"))
        elif 0 < (limits.max_attachments_per_message or 0) <= len(kept):
            dropped.append(each.dropped("too_many"))
        else:
            kept.append(each)
    return kept, dropped


def is_too_large(file: StoredFile, limits: Capabilities) -> bool:
    return 0 < (limits.max_upload_bytes or 0) < file.size


def log_dropped(dropped: Sequence[Dropped], request: DeliveryRequested) -> None:
    if dropped:
        logger.warning(
            "the route's capabilities leave out part of the work",
            route=request.delivery.route,
            slot_id=request.delivery.slot_id,
            item=request.delivery.item,
            dropped=[f"{each.name or each.kind} ({each.reason})" for each in dropped],
        )


def safe_file_name(name: str) -> str:
    """Make a name that is safe as raw UTF-8 in a part's header, and on a disk."""
    name = UNSAFE_IN_NAMES.sub("", re.sub(r"[/\\]", "_", name)).strip()
    found = _EXTENSION.search(name)
    stem, extension = (name[: found.start()], found[0]) if found else (name, "")
    stem = stem.encode()[: _LONGEST_NAME_BYTES - len(extension)].decode(errors="ignore")
    return (stem if stem.strip(".") else "file") + extension
