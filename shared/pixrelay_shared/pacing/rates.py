"""Works out when a service's rates allow the next request. No I/O."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_shared.events.pacing import PaceRecorded, Spend


class Rate(Struct, frozen=True):
    """At most `cost` is spent in any span of `seconds`. A dearer request has a span to itself."""

    cost: int
    seconds: float


class Pace(Struct, frozen=True):
    """The rates that hold for one thing, such as a chat."""

    key: str
    """Names the thing. It may hold a secret, since only a few bits of its hash are stored."""
    rates: tuple[Rate, ...]


def free_at(state: PaceRecorded, rates: Sequence[Rate], cost: int, now: datetime) -> datetime:
    """Return the first moment from `now` on at which a request of this cost may begin."""
    earliest = max(now, state.not_before or now)
    for rate in rates:
        room = rate.cost - min(cost, rate.cost)
        for spend in reversed(state.spends):
            if (room := room - spend.cost) < 0:
                earliest = max(earliest, spend.at + timedelta(seconds=rate.seconds))
                break
    return earliest


def begun(state: PaceRecorded, rates: Sequence[Rate], spend: Spend) -> PaceRecorded:
    """Count a request, and forget those that no rate looks back to."""
    horizon = spend.at - timedelta(seconds=max((rate.seconds for rate in rates), default=0))
    spends = [*(each for each in state.spends if each.at > horizon), spend]
    return replace(state, spends=_in_order(spends), not_before=None)


def ended(state: PaceRecorded, spend: Spend, now: datetime, wait_s: float) -> PaceRecorded:
    """Count a request from its end instead, since an upload reaches the service only then."""
    spends = [*state.spends, replace(spend, at=now)]
    if spend in state.spends:
        spends.remove(spend)
    asked = now + timedelta(seconds=wait_s) if wait_s > 0 else None
    not_before = max(filter(None, (asked, state.not_before)), default=None)
    return replace(state, spends=_in_order(spends), not_before=not_before)


def _in_order(spends: list[Spend]) -> tuple[Spend, ...]:
    return tuple(sorted(spends, key=lambda spend: spend.at))  # replicas' clocks differ
