"""A simulated work and its files, which are made when they are asked for."""

import io
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import partial
from typing import Literal

from pixrelay.simulator.pictures import Size, fit, padded, picture

JST = timezone(timedelta(hours=9))
IMAGE_HOST = "https://i.pximg.net"

Kind = Literal["illust", "manga", "ugoira", "novel"]
TagSpec = str | tuple[str, str | None]  # a name, or a name and its translation


@dataclass(kw_only=True)
class SimulatedWork:
    """A work on the simulated Pixiv. Changes show in the next reply. Pages count from 0."""

    id: int
    kind: Kind
    created: datetime
    title: str
    caption: str = ""
    tags: Sequence[TagSpec] = ("landscape",)
    author_id: int = 1001
    author: str | None = None
    bookmarks: int = 100
    views: int = 1000
    x_restrict: int = 0
    ai_type: int = 1
    visible: bool = True
    size: Size = (320, 240)  # of each page, frame or cover
    raw_overrides: Mapping[str, object] = field(default_factory=dict)  # `...` removes a key
    series_id: int | None = None
    series_title: str | None = None
    paint: Callable[[str, Size, str], bytes] = picture  # from a seed, a size and an extension
    revision: int = 0  # raise it as an edit would: the files move and the old URLs get 404

    pages: int = 1
    page_sizes: Mapping[int, Size] = field(default_factory=dict)
    page_bytes: int | bytes | Sequence[bytes] | None = None
    extension: str = "png"

    delays: Sequence[int] = ()

    text: str = ""
    images: Sequence[str] = ()
    has_cover: bool = True

    @property
    def is_novel(self) -> bool:
        return self.kind == "novel"

    @property
    def tag_pairs(self) -> list[tuple[str, str | None]]:
        return [(tag, None) if isinstance(tag, str) else tag for tag in self.tags]

    def page(self, n: int = 0) -> bytes:
        """Return a page's original file."""
        content = self.page_bytes
        if content is None or isinstance(content, int):
            file = self.paint(self._seed(n), self.page_sizes.get(n, self.size), self.extension)
            return padded(file, content or 0, self._seed(n))
        return content if isinstance(content, bytes) else content[n]

    def preview(self, n: int = 0) -> bytes:
        """Return the JPEG that serves for every reduced size of a page."""
        return self.paint(
            self._seed(n), fit(self.page_sizes.get(n, self.size), (1200, 1200)), "jpg"
        )

    def archive(self, bounds: Size = (1920, 1080)) -> bytes:
        """Return the ZIP of an ugoira's frames."""
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for n in range(len(self.delays)):
                frame = self.paint(self._seed(n), fit(self.size, bounds), "jpg")
                archive.writestr(zipfile.ZipInfo(f"{n:06}.jpg"), frame)
        return file.getvalue()

    def cover(self) -> bytes:
        return self.paint(self._seed("cover"), self.size, "jpg")

    def image(self, key: str) -> bytes:
        """Return a picture that was uploaded into a novel."""
        return self.paint(self._seed(key), (320, 240), "png")

    def page_path(self, n: int = 0) -> str:
        page = f"ugoira{n}" if self.kind == "ugoira" else f"p{n}"
        return f"/img-original/{self._stem}_{page}.{self.extension}"

    def preview_path(self, n: int = 0) -> str:
        page = "" if self.kind == "ugoira" else f"_p{n}"
        return f"/img-master/{self._stem}{page}_master1200.jpg"

    def archive_path(self, bounds: Size = (1920, 1080)) -> str:
        return f"/img-zip-ugoira/{self._stem}_ugoira{bounds[0]}x{bounds[1]}.zip"

    def cover_path(self) -> str:
        return f"/novel-cover-master/{self._stem}_cover_master1200.jpg"

    def image_path(self, key: str) -> str:
        return f"/novel-cover-original/{self._stem}_{key}.png"

    def files(self) -> dict[str, Callable[[], bytes]]:
        """Map each of the work's paths on the image host to what makes its file."""
        files: dict[str, Callable[[], bytes]] = {}
        if self.is_novel:
            files[self.cover_path()] = self.cover
            return files | {self.image_path(key): partial(self.image, key) for key in self.images}
        for n in range(self.pages):
            files[self.page_path(n)] = partial(self.page, n)
            files[self.preview_path(n)] = partial(self.preview, n)
        if self.kind == "ugoira":
            for bounds in ((600, 600), (1920, 1080)):
                files[self.archive_path(bounds)] = partial(self.archive, bounds)
        return files

    @property
    def _stem(self) -> str:
        uploaded = self.created.astimezone(JST) + timedelta(seconds=self.revision)
        return f"img/{uploaded:%Y/%m/%d/%H/%M/%S}/{self.id}"

    def _seed(self, part: int | str) -> str:
        return f"{self.kind}/{self.id}/{part}"
