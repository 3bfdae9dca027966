"""Works that an operator never wants to see. Text is matched whatever its case and width."""

from msgspec import Struct

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection.ports import Skip
from pixrelay_scheduler.selection.rules import key, tag_keys
from pixrelay_shared.config import Blocklist


class Blocks(Struct, frozen=True, kw_only=True):
    artists: frozenset[str]
    tags: frozenset[str]
    title_words: tuple[str, ...]
    works: frozenset[str]

    def refusal(self, work: Work) -> Skip | None:
        if str(work.id) in self.works:
            return _blocked("works", "it is on the blocklist")
        if not self.artists.isdisjoint((str(work.author_id), key(work.author))):
            return _blocked("artists", f"its artist, {work.author}, is blocked")
        if self.tags and (tags := self.tags & tag_keys(work, translated=True)):
            return _blocked("tags", f"its tag {min(tags)!r} is blocked")
        title = key(work.title)
        if word := next((word for word in self.title_words if word in title), None):
            return _blocked("titleWords", f"its title has the blocked {word!r}")
        return None


def combined(*lists: Blocklist) -> Blocks:
    return Blocks(
        artists=frozenset(key(artist) for each in lists for artist in each.artists),
        tags=frozenset(key(tag) for each in lists for tag in each.tags),
        title_words=tuple(key(word) for each in lists for word in each.title_words),
        works=frozenset(work for each in lists for work in each.works),
    )


def _blocked(rule: str, why: str) -> Skip:
    return Skip("filtered", why, f"blocklist.{rule}", free=True)
