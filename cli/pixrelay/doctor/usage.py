"""Checks the Pixiv account's daily budget and its pause."""

from datetime import datetime

from pixrelay.doctor.findings import Section
from pixrelay_scheduler.pixiv.errors import BudgetExhausted, BudgetTooSmall, RateLimited
from pixrelay_shared.events import words
from pixrelay_shared.pacing.usage import Usage
from pixrelay_shared.text import count


def check_usage(section: Section, usage: Usage, budget: int | None, now: datetime) -> None:
    made = f"{count(usage.used_on(now), 'request')} so far today"
    if budget and usage.is_over_budget(budget, now):
        exhausted = BudgetExhausted(budget)
        section.warn(exhausted.problem, exhausted.remedy)
    else:
        section.ok(f"{made}, of a budget of {budget}" if budget else f"{made}, with no budget")
    if budget and usage.is_always_short(budget, now):
        too_small = BudgetTooSmall(budget)
        section.warn(too_small.problem, too_small.remedy)
    if until := usage.paused_until(now):
        moment = words.moment(until, layout="%H:%M:%S")
        section.warn(f"a rate limit pauses all requests until {moment}", RateLimited.default_remedy)
