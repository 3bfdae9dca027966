"""Makes file and folder names from Pixiv's text."""

import re
from datetime import datetime
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_shared.config.model import Organization

PREVIEW = ".preview.jpg"

_LONGEST_NAME_BYTES = 230  # leaves a collision's suffix room within the usual 255
_LONGEST_SENT_BYTES = 185  # leaves `PREVIEW` room within TelePost's 200
_UNSAFE = re.compile(r'[\\/:*?"<>|\x00-\x1f\x7f]')
_ENDING = re.compile(r"(?:(?:_[0-9]{1,5}|_ugoira)?\.[a-z0-9]{1,5})?\Z")


def file_name(work_id: int, title: str, ending: str) -> str:
    """Make `<id>_<title><ending>`. Only the title is cut, so the pages of a work stay distinct."""
    title = _UNSAFE.sub("_", " ".join(title.split()))
    return _fitted(f"{work_id}_{title}", ending, _LONGEST_NAME_BYTES)


def sent_name(name: str) -> str:
    """Cut the title in a file's or a preview's name to what a receiver takes."""
    own = name.removesuffix(PREVIEW)
    if len(own.encode()) <= _LONGEST_SENT_BYTES:
        return name
    stem = _ENDING.sub("", own)
    return _fitted(stem, own[len(stem) :], _LONGEST_SENT_BYTES) + name[len(own) :]


def extension(url: str) -> str:
    suffix = PurePosixPath(urlsplit(url).path).suffix.lower()
    return suffix if re.fullmatch(r"\.[a-z0-9]{1,5}", suffix) else ".jpg"


def relative_path(name: str) -> PurePosixPath:
    """Turn a name such as `images/1.jpg` into a path that stays inside its directory."""
    *parents, last = name.split("/")
    last = _fitted(_UNSAFE.sub("_", last).lstrip("."), "", _LONGEST_NAME_BYTES + len(".json"))
    return PurePosixPath(*map(_folder_name, parents), last or "unknown")


def folders(
    organization: Organization, work: Work, *, base: str, label: str, downloaded: datetime
) -> PurePosixPath:
    """Name a work's folders beneath `base`: its date in local time, its author, its tag."""
    levels = organization.removeprefix("by").split("And")
    moment = downloaded if levels[0].startswith("Download") else work.created or downloaded
    path = PurePosixPath()
    if levels[0].endswith(("Date", "Day")):
        path /= moment.astimezone().strftime("%Y-%m-%d" if levels[0].endswith("Day") else "%Y-%m")
        if base.lower() not in ("illustrations", "novels"):
            path /= f"{work.type}s"
    if "Author" in levels:
        path /= _folder_name(work.author)
    if "Tag" in levels:
        path /= _folder_name(label)
    return path


def _folder_name(text: str) -> str:
    name = _UNSAFE.sub("_", re.sub(r"\s+|\.", "_", text)).strip("_")
    return _fitted(name, "", _LONGEST_NAME_BYTES) or "unknown"


def _fitted(stem: str, ending: str, most_bytes: int) -> str:
    room = most_bytes - len(ending.encode())
    return stem.encode()[:room].decode(errors="ignore").strip() + ending
