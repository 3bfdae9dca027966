"""Notes what Pixiv answered one scan, so that the scan can record it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pixrelay_scheduler.pixiv.models import Listing, Work

# They are the same in every search, so they would only lengthen each name.
_CONSTANT = ("include_translated_tag_results", "merge_plain_keyword_results")


@dataclass
class Journal:
    """The lists that were read, by the name of their request, and the works in them."""

    lists: dict[str, list[Listing]] = field(default_factory=dict)
    ended: set[str] = field(default_factory=set)
    """The lists that have no further page, although their last one names a next."""
    works: dict[int, Work] = field(default_factory=dict)
    used: set[int] = field(default_factory=set)
    """The works that selection looked at. The rest of a page lay beyond a source's depth."""
    is_premium: bool | None = None

    def note(self, request: str, number: int, page: Listing) -> None:
        self.lists.setdefault(request, [])[number:] = [page]
        self.works |= {work.id: work for work in page.works}

    def clear(self) -> None:
        self.lists, self.ended, self.works, self.used = {}, set(), {}, set()


def request_name(path: str, query: Mapping[str, object], *, with_r18: bool) -> str:
    """Name a list. Names are stored, and a backtest finds a list only by the same one."""
    left_out = (*_CONSTANT, "filter") if with_r18 else _CONSTANT
    given = (f"{k}={v}" for k, v in query.items() if v is not None and k not in left_out)
    return f"{path}?{'&'.join(given)}"
