"""Merges the blocklists that bind a target, and says why they block a work."""

from collections.abc import Iterable

from msgspec import Struct

from pixrelay_shared.config import Blocklist, Config
from pixrelay_shared.deliveries.results import Unwanted
from pixrelay_shared.events.block import Block, BlockKind
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.values import WorkSummary
from pixrelay_shared.text import normalize


class MergedBlocklist(Struct, frozen=True):
    """The entries of several blocklists, normalized. Each `why` returns None for no block."""

    artists: set[str]
    tags: set[str]
    title_words: list[str]
    works: set[str]

    def why_work(self, work_id: int) -> str | None:
        return "it is on the blocklist" if str(work_id) in self.works else None

    def why_artist(self, artist_id: int, name: str) -> str | None:
        found = self.artists & {str(artist_id), normalize(name)}
        return f"its artist, {name}, is blocked" if found else None

    def why_tags(self, tags: Iterable[str]) -> str | None:
        found = self.tags and self.tags.intersection(map(normalize, tags))
        return f"its tag {min(found)!r} is blocked" if found else None

    def why_title(self, title: str) -> str | None:
        title = normalize(title)
        word = next((word for word in self.title_words if word in title), None)
        return word and f"its title has the blocked {word!r}"

    def why(self, work: WorkSummary, translated_tags: Iterable[str] = ()) -> str | None:
        return (
            self.why_work(work.id)
            or self.why_artist(work.author_id, work.author)
            or self.why_tags((*work.tags, *translated_tags))
            or self.why_title(work.title)
        )


def combined(*lists: Blocklist) -> MergedBlocklist:
    return MergedBlocklist(
        artists={normalize(artist) for each in lists for artist in each.artists},
        tags={normalize(tag) for each in lists for tag in each.tags},
        title_words=[normalize(word) for each in lists for word in each.title_words],
        works={work for each in lists for work in each.works},
    )


def as_blocklist(blocks: Iterable[Block], target_id: str | None) -> Blocklist:
    """Return those of the operators' blocks that bind the target, in the form of the config."""
    binding = [each for each in blocks if each.target_id in (None, target_id)]

    def values(kind: BlockKind) -> tuple[str, ...]:
        return tuple(each.value for each in binding if each.kind == kind)

    return Blocklist(artists=values("artist"), tags=values("tag"), works=values("work"))


def blocked_for(target_id: str, config: Config, blocks: Iterable[Block]) -> MergedBlocklist:
    """Merge all that binds the target today. One that has left the config has no list there."""
    target = config.targets_of(None).get(target_id)
    own = target.blocklist if target else Blocklist()
    return combined(config.blocklist, own, as_blocklist(blocks, target_id))


def withdrawal(
    request: DeliveryRequested, config: Config, blocks: Iterable[Block]
) -> Unwanted | None:
    """Return the end of a delivery whose work has been blocked since it was picked."""
    blocked = blocked_for(request.delivery.target_id, config, blocks)
    why = blocked.why(request.work, request.parcel.translated_tags)
    return Unwanted(f"it was withdrawn because {why}", is_blocked=True) if why else None
