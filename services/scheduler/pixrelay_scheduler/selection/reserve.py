"""What a target's reserve holds, folded from the fates that its scans recorded."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from itertools import groupby

from msgspec import Struct

from pixrelay_scheduler.selection.ports import Sighting
from pixrelay_scheduler.selection.rules import boosted, key, popularity
from pixrelay_shared.config import TOKYO, Inventory, Target
from pixrelay_shared.events.values import WorkSummary


class Reserved(Struct, frozen=True):
    work: WorkSummary
    published: date
    sightings: int


def held(
    sightings: Sequence[Sighting], target: Target, settings: Inventory, today: date
) -> list[Reserved]:
    """In the order of their turn. A work that was retired or crowded out never comes back."""
    pending: dict[int, Reserved] = {}
    gone: set[int] = set()
    slots: defaultdict[int, set[str]] = defaultdict(set)

    def best(day: date) -> list[Reserved]:
        oldest = day - timedelta(days=settings.max_age_days)
        fresh = [row for row in pending.values() if row.published >= oldest]
        return _worth_keeping(fresh, target, day)[: settings.reserve_size]

    for (_, day), scanned in groupby(
        sightings, lambda s: (s.slot_id, s.at.astimezone(TOKYO).date())
    ):
        for each in scanned:
            id = each.work.id
            slots[id] |= {each.slot_id} if each.listed else set()
            if each.fate not in ("passed_over", "unavailable"):
                gone.add(id)
                pending.pop(id, None)
            elif id not in gone:
                pending[id] = Reserved(each.work, each.published, len(slots[id]))
        kept = {row.work.id: row for row in best(day)}
        gone |= pending.keys() - kept.keys()
        pending = kept
    return _in_turn(best(today), target, today)


def _worth_keeping(rows: Sequence[Reserved], target: Target, today: date) -> list[Reserved]:
    """Best first, less those that lack a tag which the target has come to require."""
    selection = target.candidate_selection
    required = set(map(key, selection.required_tags))
    # A banked work keeps no translations, so only its detail can show that it lacks one.
    if required and not selection.match_translated_names:
        rows = [row for row in rows if not required.isdisjoint(map(key, row.work.tags))]
    return sorted(rows, key=_worth(rows, target, today), reverse=True)


def _in_turn(rows: Sequence[Reserved], target: Target, today: date) -> list[Reserved]:
    has_strategy = target.topic_profile is not None and target.topic_profile.strategy is not None
    if has_strategy or target.candidate_selection.preferred_tags:
        return sorted(rows, key=_worth(rows, target, today), reverse=True)
    return sorted(rows, key=lambda row: (row.published, row.sightings))


def _worth(rows: Sequence[Reserved], target: Target, today: date) -> Callable[[Reserved], float]:
    def liked(row: Reserved) -> float:
        return boosted(popularity(row.work), set(map(key, row.work.tags)), target)

    profile = target.topic_profile
    if profile is None or (strategy := profile.strategy) is None:
        return liked
    most = max(map(liked, rows), default=0) or 1

    def weighted(row: Reserved) -> float:
        freshness = 1 - (today - row.published).days / profile.inventory.max_age_days
        return (
            strategy.freshness_weight * freshness + strategy.popularity_weight * liked(row) / most
        )

    return weighted
