"""Writes a novel as plain text, as Markdown and as a ZIP."""

import re
import shutil
import time
import zipfile
from collections.abc import Mapping
from typing import BinaryIO

from msgspec import Struct

from pixrelay_scheduler.media.novels import language, markup
from pixrelay_scheduler.pixiv.models import NovelText, Tag, Work
from pixrelay_scheduler.slots.variables import link, utc_millis


class Novel(Struct, frozen=True):
    """A novel with its text, and the code of its language if that was detected."""

    work: Work
    content: NovelText
    language: str | None


def plain_text(novel: Novel, label: str) -> str:
    """Write a header, a dividing line, and the body with its markup intact."""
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
    lines = (f"{name}: {' '.join(value.splitlines())}" for name, value in header.items())
    return "\n".join((*lines, "", "---", "", novel.content.text))


def markdown(text: str, links: Mapping[str, str]) -> str:
    """Turn each marker in `links` into an image. Other markers stay."""
    # The author's own words must not become HTML, a link or an image: a renderer such as TelePress
    # would publish whatever local file such an image names.
    text = re.sub(r"<(?=[A-Za-z/!?])", "&lt;", text).replace("](", "]\\(").replace("![", "&#33;[")
    return markup.IMAGE.sub(
        lambda marker: f"![]({links[marker[0]]})" if marker[0] in links else marker[0], text
    )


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


def _tag(tag: Tag) -> str:
    return f"{tag.name} ({tag.translated_name})" if tag.translated_name else tag.name
