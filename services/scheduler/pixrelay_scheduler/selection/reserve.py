"""A topic's reserve: good works of earlier days that were not needed then.

It is computed from the fates that scans recorded, so a crash leaves no work half taken.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from itertools import groupby

from msgspec import Struct

from pixrelay_scheduler.selection.history import ReserveRecord, SelectionHistory
from pixrelay_scheduler.selection.scoring import appeal_for, has_any_tag, normalize
from pixrelay_shared.config import TOKYO, ReserveSettings, Target, resolve_date
from pixrelay_shared.events.values import WorkSummary


class ReservedWork(Struct, frozen=True):
    """A work in the reserve."""

    work: WorkSummary
    published: date
    times_listed: int
    seen_at: datetime


def settings_of(target: Target) -> ReserveSettings | None:
    profile = target.topic_profile
    return profile.inventory if profile and profile.inventory.enabled else None


async def load(
    history: SelectionHistory, target_id: str, target: Target, now: datetime
) -> list[ReservedWork]:
    """List the works in the target's reserve, in the order in which they are drawn."""
    if (settings := settings_of(target)) is None:
        return []
    today = resolve_date("TODAY", now)
    records = await history.reserve_records(
        topic=normalize(target.topic_name or ""),
        target_id=target_id,
        work_type=target.type,
        since=horizon(settings, today),
    )
    return rows_of(records, target, today)


def rows_of(records: Sequence[ReserveRecord], target: Target, today: date) -> list[ReservedWork]:
    """Work out the reserve from what the target's scans have recorded since its `horizon`."""
    if (settings := settings_of(target)) is None:
        return []
    rows = _best(_fold(records, target, settings), target, settings, today)
    has_strategy = target.topic_profile and target.topic_profile.strategy
    if has_strategy or target.candidate_selection.preferred_tags:
        return _best(rows, target, settings, today)  # weighed among those that are kept
    return sorted(rows, key=lambda row: (row.published, row.times_listed))


def horizon(settings: ReserveSettings, today: date) -> date:
    """Look twice as far back, since works that have expired may have crowded out others."""
    return today - timedelta(days=2 * settings.max_age_days)


def _fold(
    records: Sequence[ReserveRecord], target: Target, settings: ReserveSettings
) -> Iterable[ReservedWork]:
    """Replay the scans slot by slot. A work that was used or crowded out never comes back."""
    pending: dict[int, ReservedWork] = {}
    gone: set[int] = set()
    slots: defaultdict[int, set[str]] = defaultdict(set)
    days = {at: at.astimezone(TOKYO).date() for at in {each.at for each in records}}
    for (_, day), scanned in groupby(records, lambda each: (each.slot_id, days[each.at])):
        for each in scanned:
            id = each.work.id
            if each.listed:
                slots[id].add(each.slot_id)
            if each.fate == "access_denied" and id not in pending:
                continue  # a placeholder may be real later, and may enter then
            if each.fate not in ("passed_over", "unavailable"):
                gone.add(id)
                pending.pop(id, None)
            elif id not in gone:
                pending[id] = ReservedWork(each.work, each.published, len(slots[id]), each.at)
        kept = {row.work.id: row for row in _best(pending.values(), target, settings, day)}
        gone |= pending.keys() - kept.keys()
        pending = kept
    return pending.values()


def _best(
    rows: Iterable[ReservedWork], target: Target, settings: ReserveSettings, today: date
) -> list[ReservedWork]:
    """Keep the best that fit, less those that are too old or lack a required tag."""
    rows = [row for row in rows if (today - row.published).days <= settings.max_age_days]
    selection = target.candidate_selection
    # A summary has no translations, so only the work's detail can show that it lacks one.
    if selection.required_tags and not selection.match_translated_names:
        rows = [row for row in rows if has_any_tag(row.work, selection.required_tags, target)]
    strategy = target.topic_profile.strategy if target.topic_profile else None
    appeal = appeal_for(target)
    most = (strategy and max((appeal(row.work) for row in rows), default=0)) or 1

    def score(row: ReservedWork) -> float:
        own = appeal(row.work)
        if strategy is None:
            return own
        freshness = 1 - (today - row.published).days / settings.max_age_days
        return strategy.freshness_weight * freshness + strategy.popularity_weight * own / most

    return sorted(rows, key=score, reverse=True)[: settings.reserve_size]
