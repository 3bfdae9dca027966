"""File names made from Pixiv's text."""

import re
from pathlib import PurePosixPath
from urllib.parse import urlsplit

# Within TelePost's limit and every common file system's, with room for `.preview.jpg`.
_LONGEST_NAME_BYTES = 185
_UNSAFE = re.compile(r'[\\/:*?"<>|\x00-\x1f\x7f]')


def file_name(work_id: int, title: str, ending: str) -> str:
    """`<id>_<title><ending>`. Only the title is cut, so the pages of a work stay distinct."""
    title = _UNSAFE.sub("_", " ".join(title.split()))
    room = _LONGEST_NAME_BYTES - len(f"{work_id}_{ending}".encode())
    return f"{work_id}_{title.encode()[:room].decode(errors='ignore').strip()}{ending}"


def extension(url: str) -> str:
    suffix = PurePosixPath(urlsplit(url).path).suffix.lower()
    return suffix if re.fullmatch(r"\.[a-z0-9]{1,5}", suffix) else ".jpg"
