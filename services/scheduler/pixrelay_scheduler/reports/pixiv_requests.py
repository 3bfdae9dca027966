"""Reports the requests to Pixiv of each day, and what the daily budget holds back."""

from datetime import date, datetime, timedelta

from msgspec import Struct, convert

from pixrelay_scheduler.projection.queries import Query
from pixrelay_shared.config import Config
from pixrelay_shared.eventlog.register import Register
from pixrelay_shared.pacing.usage import day_of, next_day
from pixrelay_shared.pacing.usage_store import UsageStore

DAYS = 30
_MOST_LISTED = 20


class DayRequests(Struct, frozen=True):
    """The API requests of one day in Japan, retries included."""

    day: date
    requests: int


class WaitingSlot(Struct, frozen=True):
    """A slot that the daily budget holds back."""

    slot_id: str
    schedule_id: str
    opened_at: datetime


class Allowance(Struct, frozen=True, kw_only=True):
    """What the account may ask of Pixiv now."""

    budget: int | None
    """Requests a day, or null for no limit."""
    used_today: int
    is_used_up: bool
    is_too_small: bool
    """Three days in a row have reached the budget, so slots may be piling up."""
    renews_at: datetime
    paused_until: datetime | None
    """Set while a rate limit pauses all requests."""
    waiting: int
    """How many slots wait for the budget."""
    oldest_waiting: list[WaitingSlot]
    """Up to 20 of them, in the order in which they go on."""

    @property
    def holds_work_up(self) -> bool:
        return bool(self.is_used_up or self.waiting or self.paused_until)


class RequestReport(Struct, frozen=True):
    """The allowance, and the requests of the last 30 days, today last."""

    allowance: Allowance
    days: list[DayRequests]


async def read_allowance(
    register: Register, query: Query, config: Config, now: datetime
) -> Allowance:
    usage, budget = await UsageStore(register).load(), config.network.daily_request_budget
    rows = await query("waiting_for_budget", limit=_MOST_LISTED)
    return Allowance(
        budget=budget,
        used_today=usage.used_on(now),
        is_used_up=usage.is_over_budget(budget, now),
        is_too_small=usage.is_always_short(budget, now),
        renews_at=next_day(now),
        paused_until=usage.paused_until(now),
        waiting=rows[0]["total"] if rows else 0,
        oldest_waiting=convert(rows, list[WaitingSlot]),
    )


async def read_requests(
    register: Register, query: Query, config: Config, now: datetime
) -> RequestReport:
    """Before the account's count begins, as after an upgrade or a restore, add up the slots'."""
    today, counts = day_of(now), (await UsageStore(register).load()).requests
    first, counted_from = today - timedelta(days=DAYS - 1), min([today, *counts])
    if first < counted_from:
        rows = await query("requests_of_slots", first=first, before=counted_from)
        counts = counts | {row["day"]: row["requests"] for row in rows}
    days = (first + timedelta(days=number) for number in range(DAYS))
    return RequestReport(
        await read_allowance(register, query, config, now),
        [DayRequests(day, counts.get(day, 0)) for day in days],
    )
