"""Forecasts from a target's recorded scans when it runs out of works. It asks Pixiv nothing."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from statistics import fmean, linear_regression

from msgspec import Struct

from pixrelay_scheduler.selection import reserve
from pixrelay_scheduler.selection.observations import CountedScan
from pixrelay_shared.config import TOKYO, Target

HORIZON_DAYS = 90
_TREND_DAYS = 7
_TAKE_WHAT_COMES = ("artists", "following", "bookmarks", "related", "manga_series")
_DAY = timedelta(days=1)


class DaySupply(Struct, frozen=True):
    """How many usable works one day brought."""

    day: date
    usable: float


class Forecast(Struct, frozen=True, kw_only=True):
    """A target's supply and demand, as `pixrelay supply` shows them."""

    target_id: str
    days: list[DaySupply]
    supply_per_day: float | None
    """None until a day has been observed."""
    trend_per_day: float
    demand_per_day: float
    reserve: int
    """Usable works in hand: the reserve, or else what the latest scan left over."""
    days_until_dry: int | None
    """None if it lasts beyond the horizon, or nothing is known."""
    top_filter: str | None
    removed: dict[str, int]
    """Each work once, under the filter that removed it last."""
    can_run_dry: bool = True
    """False for a target that takes whatever comes, and promises no number a day."""

    @property
    def outlook(self) -> str:
        if not self.can_run_dry:
            return "does not apply"
        if self.supply_per_day is None:
            return "no scans yet"
        if self.days_until_dry is None:
            return f"not within {HORIZON_DAYS} days"
        return "tomorrow" if self.days_until_dry == 1 else f"in {self.days_until_dry} days"


def forecast(
    target_id: str,
    target: Target,
    scans: Sequence[CountedScan],
    *,
    demand_per_day: float,
    reserved: int | None,
    since: date,
) -> Forecast:
    """Make one target's forecast. `reserved` is the size of its reserve, if it keeps one."""
    latest = _last_stages(scans)
    final = [scan for own in latest for scan in own]
    picked = sum(scan.counts.picked for scan in scans)
    failed = sum(scan.counts.failed_on_trial for scan in final)
    pass_rate = picked / (picked + failed) if failed else 1
    days = _daily(latest, pass_rate, since)
    level, trend = _level_and_trend(days)
    left_over = sum(sum(scan.counts.untried.values()) for scan in (latest[-1] if latest else ()))
    room = _room(target, level or 0)
    stock = min((left_over if reserved is None else reserved) * pass_rate, room)
    removals = ((rule, ids) for scan in final for rule, ids in scan.counts.removed_works.items())
    removed = Counter({id: rule for rule, ids in removals for id in ids}.values())
    can_run_dry = target.source not in _TAKE_WHAT_COMES
    dry_in = None if level is None else _until_dry(level, trend, demand_per_day, stock, room)
    return Forecast(
        target_id=target_id,
        days=days,
        supply_per_day=None if level is None else round(level, 1),
        trend_per_day=round(trend, 2),
        demand_per_day=round(demand_per_day, 2),
        reserve=round(stock),
        days_until_dry=dry_in if can_run_dry else None,
        can_run_dry=can_run_dry,
        top_filter=removed.most_common(1)[0][0] if removed else None,
        removed=dict(removed.most_common()),
    )


def _last_stages(scans: Sequence[CountedScan]) -> list[list[CountedScan]]:
    """Keep each slot's scans of its last stage, which saw all that earlier stages did."""
    by_slot: defaultdict[str, list[CountedScan]] = defaultdict(list)
    for scan in scans:
        by_slot[scan.slot_id].append(scan)
    return [[scan for scan in own if scan.stage == own[-1].stage] for own in by_slot.values()]


def _daily(slots: list[list[CountedScan]], pass_rate: float, since: date) -> list[DaySupply]:
    """Estimate each day's supply as the most that any slot saw, since each sees a lower bound."""
    best: dict[date, float] = {}
    for own in slots:
        seen: defaultdict[date, float] = defaultdict(float)
        for scan in own:
            for day, number in scan.counts.used.items():
                seen[day] += number
            for day, number in scan.counts.untried.items():
                seen[day] += number * pass_rate
        for day in _days_covered(own, list(seen), since):
            best[day] = max(best.get(day, 0), seen[day])
    return [DaySupply(day, round(best[day], 1)) for day in sorted(best) if day >= since]


def _days_covered(scans: list[CountedScan], seen: list[date], since: date) -> list[date]:
    if asked := [scan.day for scan in scans if scan.day]:
        return asked
    # A listing by date also vouches for the days on which it has nothing. Today is not over.
    today = scans[0].at.astimezone(TOKYO).date()
    first = max(min(seen, default=today - _DAY), since)
    return [first + n * _DAY for n in range((today - first).days)] or [today]


def _level_and_trend(days: list[DaySupply]) -> tuple[float | None, float]:
    """Fit a line to the latest days. A rise is ignored, so that warnings come early."""
    recent = days[-_TREND_DAYS:]
    usable = [each.usable for each in recent]
    if len(recent) < 3:
        return (fmean(usable) if usable else None), 0
    ages = [(each.day - recent[-1].day).days for each in recent]
    slope, today = linear_regression(ages, usable)
    return (max(today, 0), slope) if slope < 0 else (fmean(usable), 0)


def _room(target: Target, level: float) -> float:
    """Say how many unused works stay within the target's reach."""
    if target.source in ("search", "user", "novel_series") or target.mode == "search":
        return float("inf") if not (target.start_date or target.end_date) else 7 * max(level, 1)
    if (settings := reserve.settings_of(target)) and settings.fallback:
        return settings.reserve_size
    return target.no_match_policy.lookback_days * level if target.mode == "topic" else 0


def _until_dry(level: float, trend: float, demand: float, stock: float, room: float) -> int | None:
    """Count the days until demand is not met. 1 is tomorrow."""
    for day in range(1, HORIZON_DAYS + 1):
        stock += max(level + trend * day, 0) - demand
        if stock < 0:
            return day
        stock = min(stock, room)
    return None
