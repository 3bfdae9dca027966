"""Writes a novel as plain text, as Markdown and as a ZIP."""

import shutil
import time
import zipfile
from collections.abc import Mapping
from typing import BinaryIO

from msgspec import Struct

from pixrelay_scheduler.media.novels import language, markup
from pixrelay_scheduler.pixiv.models import NovelText, Tag, Work
from pixrelay_scheduler.slots.variables import link, utc_millis

_DIVIDER = "\n\n---\n\n"


class Novel(Struct, frozen=True):
    """A novel with its text, and the code of its language if that was detected."""

    work: Work
    content: NovelText
    language: str | None


def plain_text(novel: Novel, label: str) -> str:
    """Write a header, a dividing line, and the body with its markup intact."""
    return _header(novel, label) + _DIVIDER + novel.content.text


def markdown(novel: Novel, label: str, links: Mapping[str, str]) -> str:
    """Write the same with its markup rendered. `links` has each image's address, by its marker."""
    body = markup.as_markdown(novel.content.text, links)
    return markup.escaped(_header(novel, label)) + _DIVIDER + body


def write_zip(into: BinaryIO, texts: Mapping[str, str], images: Mapping[str, BinaryIO]) -> None:
    """Write the archive, without compressing images a second time. This blocks."""
    with zipfile.ZipFile(into, "w") as archive:
        for name, text in texts.items():
            archive.writestr(name, text, zipfile.ZIP_DEFLATED)
        for name, image in images.items():
            image.seek(0)
            with archive.open(zipfile.ZipInfo(name, time.localtime()[:6]), "w") as entry:
                shutil.copyfileobj(image, entry)
    into.seek(0)


def _header(novel: Novel, label: str) -> str:
    work = novel.work
    header = {
        "Title": work.title,
        "Author": work.author or "Unknown",
        "Author ID": str(work.author_id or "Unknown"),
        "Tags": ", ".join(map(_tag, work.tags)) or "None",
        "Download Tag": label,
        "Original URL": link(work.type, work.id),
        "Created": utc_millis(work.created) if work.created else "Unknown",
    }
    if detected := language.describe(novel.language):
        header["Detected Language"] = detected
    return "\n".join(f"{name}: {' '.join(value.splitlines())}" for name, value in header.items())


def _tag(tag: Tag) -> str:
    return f"{tag.name} ({tag.translated_name})" if tag.translated_name else tag.name
