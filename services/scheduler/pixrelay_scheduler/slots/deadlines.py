"""Computes when a slot that still selects runs out of time. Deliveries have their own limit."""

from datetime import datetime, timedelta

from msgspec import Struct

from pixrelay_scheduler.slots.state import Slot
from pixrelay_shared.events.values import Failure


class Deadline(Struct, frozen=True):
    """A time limit, and the failure with which the slot ends there."""

    at: datetime
    failure: Failure


def deadline(slot: Slot, awake_since: datetime) -> Deadline | None:
    """Return the nearest limit. Time before `awake_since` is downtime, and does not count."""
    if not slot.to_select:
        return None
    limit, callers = _own_limit(slot, awake_since), slot.opened.rules.deadline_at
    if callers and (limit is None or callers < limit.at):
        return Deadline(callers, Failure("execution_timeout", "the job's deadline_ms has passed"))
    return limit


def _own_limit(slot: Slot, awake_since: datetime) -> Deadline | None:
    rules = slot.opened.rules

    def after(start: datetime, ms: int) -> datetime:
        return max(start, awake_since) + timedelta(milliseconds=ms)

    if slot.claim is None:
        if slot.is_behind_on_budget:
            return None  # older slots may take any number of days' budgets
        problem = f"it waited {rules.queued_timeout_ms / 1000:g} s for the Pixiv account"
        remedy = "Spread the schedules out, or raise schedulerRuntime.queuedTimeoutMs."
        failure = Failure("queued_too_long", problem, remedy)
        return Deadline(after(slot.due_at, rules.queued_timeout_ms), failure)

    limits = [("timeout", slot.claim.at, rules.timeout_ms)]
    if rules.progress_timeout_ms:
        limits.append(("progressTimeoutMs", slot.progress_at, rules.progress_timeout_ms))
    key, start, ms = min(limits, key=lambda limit: after(limit[1], limit[2]))
    problem = f"the run exceeded its {key} of {ms / 1000:g} s"
    remedy = f"Check the connection to Pixiv, or raise the schedule's {key}."
    return Deadline(after(start, ms), Failure("execution_timeout", problem, remedy))
