"""Decides when to ask TelePost about a review, and what its answer means. No I/O."""

from datetime import datetime, timedelta

from msgspec import Struct

from pixrelay_shared.events.outcome import Verdict
from pixrelay_shared.text import count

_FIRST_WAIT = timedelta(seconds=5)
_LONGEST_WAIT = timedelta(hours=1)

# `failed` is not final: a reviewer can approve that card again.
_VERDICTS: dict[str, Verdict] = {
    "published": "published",
    "deleted": "published",  # and later taken off the channel
    "rejected": "rejected",
    "expired": "expired",
    "superseded": "refetched",
}


class Gone(Struct, frozen=True):
    """TelePost knows no such review."""


class Unanswered(Struct, frozen=True):
    """The status could not be read."""

    why: str
    retry_after_s: int | None = None


ReviewStatus = str | Gone | Unanswered


def next_look(submitted: datetime, after: datetime) -> datetime:
    """Return the first poll past `after`: 5 s, 10 s … 43 min from `submitted`, then hourly."""
    age, wait = after - submitted, _FIRST_WAIT
    while wait < _LONGEST_WAIT:
        if age < wait:
            return submitted + wait
        wait *= 2
    return submitted + (age // _LONGEST_WAIT + 1) * _LONGEST_WAIT


def conclude(status: ReviewStatus, age: timedelta, max_days: int) -> tuple[Verdict, str] | None:
    """Return the verdict and its detail, or None to ask again."""
    limit = timedelta(days=max_days)
    match status:
        case Gone():
            return "given_up", "TelePost no longer has the review"
        case Unanswered(why):
            # An outage at the limit must not lose a verdict that was given in time.
            return ("given_up", why) if age >= 2 * limit else None
        case _ if status in _VERDICTS:
            return _VERDICTS[status], ""
        case _ if age >= limit:
            return "given_up", f"still {status} after {count(age.days, 'day')}"
        case _:
            return None
