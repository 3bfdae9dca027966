"""The works that the simulated Pixiv holds, and the ways to add them."""

import itertools
import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple, TypedDict, Unpack

from pixrelay.simulator.pictures import Size
from pixrelay.simulator.works import JST, Kind, SimulatedWork, TagSpec

OWN_USER_ID = 1000  # of the account that logs in

_STORY = (
    "清晨的山谷里起了薄雾，小河绕过村口的老桥，慢慢流向远处的田野。"
    "我们沿着河岸一直走，说起这些年各自见过的风景。\n"
)


class Details(TypedDict, total=False):
    """The keywords that every `add_` method accepts. `SimulatedWork` has the defaults."""

    id: int
    title: str
    caption: str
    tags: Sequence[TagSpec]
    created: datetime  # default: now
    author_id: int
    author: str
    bookmarks: int
    views: int
    x_restrict: int
    ai_type: int
    visible: bool
    size: Size
    raw_overrides: Mapping[str, object]


class Bookmark(NamedTuple):
    """A user's bookmark of a work."""

    user_id: int
    work: SimulatedWork
    restrict: str
    labels: Sequence[str]


class Catalogue:
    """The simulated works, and the time on the simulated Pixiv."""

    def __init__(self, now: datetime | Callable[[], datetime] | None) -> None:
        self._now = now
        self._ids = itertools.count(100_000_001)
        self._series_ids: dict[str, int] = {}
        self._works: dict[tuple[bool, int], SimulatedWork] = {}
        self.followed: dict[int, str] = {}  # each user's id, with `public` or `private`
        self.bookmarks: list[Bookmark] = []  # oldest first
        self.deleted_users: set[int] = set()

    @property
    def now(self) -> datetime:
        return self._now() if callable(self._now) else self._now or datetime.now(UTC)

    @now.setter
    def now(self, moment: datetime) -> None:
        self._now = moment

    def add_illust(
        self,
        *,
        pages: int = 1,
        manga: bool = False,
        series: str | None = None,
        page_sizes: Mapping[int, Size] | None = None,
        page_bytes: int | bytes | Sequence[bytes] | None = None,
        extension: Literal["png", "jpg", "gif"] = "png",
        **details: Unpack[Details],
    ) -> SimulatedWork:
        """Add an illustration. `page_bytes` is each original's length, or its exact content.

        With a `series` title it is a manga, and shares a `series_id` with the others of that title.
        """
        work = self._draft("manga" if manga or series else "illust", details, series)
        work.pages, work.page_sizes = pages, page_sizes or {}
        work.page_bytes, work.extension = page_bytes, extension
        return self._publish(work)

    def add_ugoira(
        self, *, delays: Sequence[int] = (100, 100, 200), **details: Unpack[Details]
    ) -> SimulatedWork:
        """Add an animation with one frame for each delay, in milliseconds."""
        work = self._draft("ugoira", details)
        work.delays, work.extension = delays, "jpg"
        return self._publish(work)

    def add_novel(
        self,
        *,
        text: str = _STORY * 3,
        series: str | None = None,
        images: Sequence[str] | None = None,
        cover: bool = True,
        **details: Unpack[Details],
    ) -> SimulatedWork:
        """Add a novel. Those with the same `series` title share a `series_id`.

        Each `[uploadedimage:key]` in the text gets a picture, unless `images` lists the keys that
        do. `[pixivimage:id]` resolves if that illustration exists.
        """
        work = self._draft("novel", details, series)
        work.text, work.has_cover = text, cover
        work.images = re.findall(r"\[uploadedimage:(\w+)\]", text) if images is None else images
        return self._publish(work)

    def remove(self, id: int) -> None:
        """Delete a work: it leaves every listing, and its detail and files get 404."""
        removed = [self._works.pop((novel, id), None) for novel in (False, True)]
        if not any(removed):
            raise KeyError(f"the simulator has no work {id}")

    def remove_user(self, user_id: int, *, suspended: bool = False) -> None:
        """Remove a user's works. A deleted user's lists are refused, a suspended one's empty."""
        self._works = {key: work for key, work in self._works.items() if work.author_id != user_id}
        if not suspended:
            self.deleted_users.add(user_id)

    def follow(self, *user_ids: int, private: bool = False) -> None:
        """Put these users' works, the earlier ones too, in the account's feed."""
        self.followed = self.followed | dict.fromkeys(user_ids, "private" if private else "public")

    def bookmark(
        self,
        work: SimulatedWork,
        *,
        user_id: int = OWN_USER_ID,
        labels: Sequence[str] = (),
        private: bool = False,
    ) -> None:
        """Add a work to the front of a user's bookmarks, by default those of the account."""
        self.bookmarks.append(Bookmark(user_id, work, "private" if private else "public", labels))

    def populate(
        self,
        tags: Sequence[TagSpec] = ("landscape", "sky", "mountain", "river"),
        days: int = 3,
        per_day: int = 20,
        seed: int = 0,
        *,
        novels: bool = False,
    ) -> list[SimulatedWork]:
        """Add `per_day` works to each of the last `days` JST days, today included.

        Every work has the first tag and up to three of the others.
        """
        chance, now = random.Random(seed), self.now.astimezone(JST)
        today = now.replace(hour=0, minute=0, second=0, microsecond=0)
        add = self.add_novel if novels else self.add_illust
        works = []
        for age in reversed(range(days)):
            midnight = today - timedelta(days=age)
            length = min(now - midnight, timedelta(days=1))
            for share in sorted(chance.random() for _ in range(per_day)):
                others = chance.sample(tags[1:], chance.randint(0, min(3, len(tags) - 1)))
                bookmarks = int(chance.lognormvariate(4.5, 1.2))
                work = add(
                    tags=[tags[0], *others],
                    created=midnight + length * share,
                    author_id=chance.randint(1001, 1050),
                    bookmarks=bookmarks,
                    views=bookmarks * chance.randint(5, 20),
                )
                works.append(work)
        return works

    def works(self, *, novels: bool) -> list[SimulatedWork]:
        # Copied in one step, since the server's threads read while a test adds.
        return [work for work in list(self._works.values()) if work.is_novel == novels]

    def find(self, id: int, *, novel: bool) -> SimulatedWork | None:
        return self._works.get((novel, id))

    def _draft(self, kind: Kind, details: Details, series: str | None = None) -> SimulatedWork:
        number = details.get("id") or next(self._ids)
        work = SimulatedWork(id=number, kind=kind, created=self.now, title=f"Study {number}")
        work = replace(work, **details)
        if work.created.tzinfo is None:
            raise ValueError("`created` needs a time zone, such as pixrelay.simulator.JST")
        work.created = work.created.astimezone(JST).replace(microsecond=0)
        if series is not None:
            work.series_id = self._series_ids.setdefault(series, 5001 + len(self._series_ids))
            work.series_title = series
        return work

    def _publish(self, work: SimulatedWork) -> SimulatedWork:
        self._works[work.is_novel, work.id] = work
        return work
