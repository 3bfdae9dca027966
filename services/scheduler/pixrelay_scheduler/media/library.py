"""The download directory, in which download-only targets keep their works for good.

A work's files gather in a hidden directory, and get their names only when all have arrived.
"""

import filecmp
import hashlib
import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from uuid import uuid4
from zipfile import BadZipFile, ZipFile

from pixrelay_scheduler.media import names
from pixrelay_scheduler.media.context import MediaContext
from pixrelay_scheduler.media.disk import ensure_room, writing_to
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.slots.variables import link
from pixrelay_shared.config.model import Storage
from pixrelay_shared.events.values import StoredFile

_STAGING = ".pixrelay-partial-"
_ABANDONED_AFTER = timedelta(days=1)
_LINK = re.compile(rb"(?<=!\[\]\()[^)\n]+")
_SAVED = re.compile(r"(\d+)_.*?(?:_(\d{1,5}|ugoira)\.(?:jpe?g|png|gif|webp)|\.(txt))", re.DOTALL)


def delete_abandoned(storage: Storage, now: datetime) -> None:
    """Remove what a killed process had staged for a work that was never resumed."""
    for base in {storage.illustration_directory, storage.novel_directory}:
        with suppress(OSError):  # the next download reports a directory that cannot be used
            for directory in base.glob(f"{_STAGING}*"):
                if directory.stat().st_mtime < (now - _ABANDONED_AFTER).timestamp():
                    shutil.rmtree(directory)


class SavedWorks:
    """The works in the download directory, by their files' names, whatever their titles were."""

    def __init__(self, storage: Storage) -> None:
        self._parts: defaultdict[int, set[str]] = defaultdict(set)
        for base in {storage.illustration_directory, storage.novel_directory}:
            for _, _, files in os.walk(base):
                for saved in filter(None, map(_SAVED.fullmatch, files)):
                    self._parts[int(saved[1])].add(saved[2] or saved[3])

    def has(self, work: Work) -> bool:
        """Whether every page is there, or the GIF of an ugoira, or the text of a novel."""
        parts = self._parts.get(work.id, set())
        if work.type == "novel":
            return "txt" in parts
        if work.is_ugoira:
            return "ugoira" in parts
        return all(str(page) in parts for page in range(1, work.page_count + 1))


class Staging:
    """The hidden directory of one work. Every method blocks."""

    def __init__(self, context: MediaContext, work: Work) -> None:
        storage, is_novel = context.config.storage, work.type == "novel"
        self._storage = storage
        self._base = storage.novel_directory if is_novel else storage.illustration_directory
        self._home = self._base / names.folders(
            storage.novel_organization if is_novel else storage.illustration_organization,
            work,
            base=self._base.name,
            label=context.label,
            downloaded=context.began,
        )
        self._metadata = metadata_files(work, context.label)
        self._prefix = f"{_STAGING}{work.type}-{work.id}-"
        # Beneath the base, since a rename cannot cross file systems.
        self._directory = self._base / f"{self._prefix}{uuid4().hex}"
        self._staged: dict[PurePosixPath, Path] = {}
        self._writing = partial(writing_to, self._base, context.directory_setting)

    def begin(self) -> None:
        with self._writing():
            for left_by_a_crash in self._base.glob(f"{self._prefix}*"):
                shutil.rmtree(left_by_a_crash, ignore_errors=True)
            self._directory.mkdir(parents=True)

    def add(self, file: BinaryIO, name: str) -> StoredFile:
        relative, staged = names.relative_path(name), self._directory / uuid4().hex
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        with self._writing():
            ensure_room(self._directory, size)
            with staged.open("wb") as copy:
                shutil.copyfileobj(file, copy)
            self._staged[relative] = staged
            return self._described(staged, self._home / relative)

    def commit(self) -> dict[str, StoredFile]:
        """Move all files into place, or none. Returns them by the keys that `add` gave."""
        moved: list[Path] = []
        try:
            with self._writing():
                placed = dict(self._place_all(moved))
            self._write_metadata()
        except BaseException:
            for path in moved:
                with suppress(OSError):
                    path.unlink()
            raise
        return placed

    def clear(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)

    def _place_all(self, moved: list[Path]) -> Iterator[tuple[str, StoredFile]]:
        # Images go first: the Markdown that links to them must learn their final names.
        # A novel's text goes last, since `SavedWorks` takes it to mean that all is there.
        final: dict[bytes, bytes] = {}
        for relative in sorted(self._staged, key=lambda p: (-len(p.parts), p.suffix == ".txt")):
            staged, wanted = self._staged[relative], self._home / relative
            if wanted.suffix == ".md":
                linked = _LINK.sub(lambda old: final.get(old[0], old[0]), staged.read_bytes())
                staged.write_bytes(linked)
            wanted.parent.mkdir(parents=True, exist_ok=True)
            path = _place_for(staged, wanted)
            if not path.exists():
                _move(staged, path)
                moved.append(path)
            final[bytes(relative)] = bytes(relative.with_name(path.name))
            yield self._key(wanted), self._described(path, path)

    def _write_metadata(self) -> None:
        directory = self._storage.state_directory / "metadata"
        with writing_to(directory, "storage.databasePath"):
            directory.mkdir(parents=True, exist_ok=True)
            for name, content in self._metadata.items():
                draft = directory / f".{name}.part"
                try:
                    draft.write_bytes(content)
                    _move(draft, directory / name)
                finally:
                    draft.unlink(missing_ok=True)

    def _described(self, source: Path, place: Path) -> StoredFile:
        with source.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        size = source.stat().st_size
        return StoredFile(name=place.name, key=self._key(place), size=size, sha256=digest)

    def _key(self, path: Path) -> str:
        return os.path.relpath(path, self._storage.download_directory)


def metadata_files(work: Work, label: str) -> dict[str, bytes]:
    """Describe a work with PixivFlow's names and keys: a file for each page, or for a novel."""
    facts = {
        "pixiv_id": work.id,
        "title": work.title,
        "author": {"id": str(work.author_id), "name": work.author},
        "tags": [
            {"name": tag.name}
            | ({"translated_name": tag.translated_name} if tag.translated_name else {})
            for tag in work.tags
        ],
        "original_url": link(work.type, work.id),
        "create_date": work.created.isoformat() if work.created else None,
        "download_tag": label,
        "type": work.type,
        "total_bookmarks": work.bookmarks,
        "total_view": work.views,
    }
    stem, pages = f"{work.id}_{work.type}", len(work.pages)
    if pages <= 1:
        return {f"{stem}.json": as_json(facts)}
    return {
        f"{stem}_p{number}.json": as_json(facts | {"page_number": number, "total_pages": pages})
        for number in range(1, pages + 1)
    }


def as_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=2).encode() + b"\n"


def _place_for(staged: Path, wanted: Path) -> Path:
    """Choose the first of `name`, `name_1`, `name_2` that is free or already holds this content."""
    numbered = (wanted.with_stem(f"{wanted.stem}_{n}") if n else wanted for n in count())
    return next(path for path in numbered if not os.path.lexists(path) or _is_same(staged, path))


def _is_same(staged: Path, existing: Path) -> bool:
    if not existing.is_file():
        return False
    if existing.suffix == ".zip":  # one that is packed again differs in its timestamps
        with suppress(BadZipFile, ValueError, NotImplementedError):
            return _members(staged) == _members(existing)
    return filecmp.cmp(staged, existing, shallow=False)


def _members(path: Path) -> list[tuple[str, int, int]]:
    with ZipFile(path) as archive:
        return [(each.filename, each.file_size, each.CRC) for each in archive.infolist()]


def _move(source: Path, destination: Path) -> None:
    # Unless the bytes reach the disk first, a power cut can leave the name on an empty file.
    with source.open("rb+") as file:
        os.fsync(file.fileno())
    source.replace(destination)
