"""Lists the subscriptions, with what each of them has not got yet."""

from typing import Literal

from msgspec import Struct

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.reports.deliveries import DeliveryRow, list_deliveries
from pixrelay_shared.config import Config, Subscription
from pixrelay_shared.deliveries.pauses import paused
from pixrelay_shared.deliveries.subscriptions import events_for, read_place
from pixrelay_shared.eventlog.log import EventLog


class SubscriptionRow(Struct, frozen=True, kw_only=True):
    """One subscription. It is `new` until a service has seen it."""

    id: str
    status: Literal["new", "active", "paused", "removed"]
    events: tuple[str, ...]
    """Empty if it takes all."""
    behind: int
    """How many of its events wait in the log, with no delivery yet."""
    waiting: int
    dead: int
    problem: str | None = None
    remedy: str | None = None


async def list_subscriptions(log: EventLog, query: Query, config: Config) -> list[SubscriptionRow]:
    """List those of the config, and any removed one that has left unsettled deliveries."""
    unsettled = await unsettled_events(query, config)
    configured = {each.id: each for each in config.subscriptions}
    return [
        await _row(log, id, configured.get(id), unsettled.get(id, []))
        for id in configured | unsettled
    ]


async def unsettled_events(query: Query, config: Config) -> dict[str, list[DeliveryRow]]:
    """Return the waiting deliveries and dead letters of each subscription, by its current id."""
    found: dict[str, list[DeliveryRow]] = {}
    for row in await list_deliveries(query, "waiting", "sending", "dead"):
        if row.lane == "event":
            current = config.subscription(row.route)
            found.setdefault(current.id if current else row.route, []).append(row)
    return found


async def _row(
    log: EventLog, id: str, subscription: Subscription | None, unsettled: list[DeliveryRow]
) -> SubscriptionRow:
    place, pause = await read_place(log, id), await paused(log, id, "event")
    behind = 0
    if subscription and place:
        behind = sum([1 async for _ in events_for(log, subscription, after=place.after)])
    dead = sum(row.status == "dead" for row in unsettled)
    return SubscriptionRow(
        id=id,
        status=("paused" if pause else "active" if place else "new") if subscription else "removed",
        events=subscription.events if subscription else (),
        behind=behind,
        waiting=len(unsettled) - dead,
        dead=dead,
        problem=pause.problem if pause else None,
        remedy=pause.remedy if pause else None,
    )
