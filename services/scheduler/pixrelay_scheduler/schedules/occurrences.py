"""Decides which fire a trigger means, and which past fires still get a slot."""

from datetime import datetime, timedelta
from typing import Literal

from pixrelay_shared.config.cron import Cron

# An outside clock may run this much ahead of ours.
_LEAD = timedelta(minutes=15)
# Of the fires that a stall made us late for, only those this recent all get their slot.
LATENESS = timedelta(minutes=5)


def meant_by_trigger(cron: Cron, now: datetime) -> datetime | None:
    """Return the next fire if it is near, else the last. The caller cannot name one."""
    last, upcoming = cron.last_at_or_before(now), cron.next_after(now)
    # On a dense cron the next fire is always near, yet a call just after a fire means that fire.
    is_early = upcoming - now <= _LEAD and (last is None or upcoming - now < now - last)
    return upcoming if is_early else last


def source_of(
    fire: datetime, *, is_latest: bool, now: datetime, awake_since: datetime, catch_up: bool
) -> Literal["cron", "catchup"] | None:
    """Return how a fire that has come gets its slot, or None if it is missed."""
    if fire >= awake_since:
        return "cron" if is_latest or now - fire <= LATENESS else None
    return "catchup" if is_latest and catch_up else None
