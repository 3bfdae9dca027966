"""Metrics of the Pixiv account. Every replica gives the same values."""

from pixrelay_shared.pacing.usage_store import UsageStore
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.telemetry.metrics import Metric, single


async def account_metrics(runtime: Runtime) -> list[Metric]:
    usage, now = await UsageStore(runtime.usage).load(), runtime.clock.now()
    budget = runtime.config.network.daily_request_budget
    is_used_up = usage.is_over_budget(budget, now)
    pause = usage.pause.left_at(now) if usage.pause else 0
    return [
        single("pixiv_requests_today", "API requests since midnight in Japan.", usage.used_on(now)),
        single("pixiv_request_budget", "The API requests allowed in a day, or 0.", budget or 0),
        single("pixiv_budget_exhausted", "1 while the day's budget is used up.", is_used_up),
        single("pixiv_pause_seconds", "What remains of the pause after a rate limit.", pause),
    ]
