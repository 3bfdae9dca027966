"""Replays a subscription's events, or gives up those that it has not got."""

from collections.abc import Iterable
from datetime import datetime

from pixrelay_scheduler.admin.deliveries import act_on
from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.reports.subscriptions import unsettled_events
from pixrelay_shared.config import Config
from pixrelay_shared.config.problems import did_you_mean, quoted
from pixrelay_shared.deliveries import subscriptions
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.log import EventLog, LogUnavailable


async def replay(log: EventLog, config: Config, id: str, since: datetime) -> int:
    """Have the subscription's events from `since` on posted again. Returns how many they are."""
    if (subscription := config.subscription(id)) is None:
        raise _unknown(id, (each.id for each in config.subscriptions))
    return await subscriptions.replay(log, subscription, since)


async def skip(
    log: EventLog, query: Query, clock: Clock, config: Config, id: str
) -> tuple[int, int]:
    """Go on from now, also with a subscription that has left the config.

    Returns how many deliveries were discarded, and how many were left since they are being sent.
    """
    if subscription := config.subscription(id):
        id = subscription.id
    elif await subscriptions.read_place(log, id) is None:
        raise _unknown(id, (each.id for each in config.subscriptions))
    # Listed first, so that nothing is changed if the tables cannot be read.
    unsettled = (await unsettled_events(query, config)).get(id, [])
    await subscriptions.skip(log, id)
    discarded = left = 0
    for row in reversed(unsettled):
        try:
            discarded += sum([done async for *_, done in act_on(log, clock, "discard", [row.id])])
        except LogUnavailable:
            raise
        except PixrelayError:
            left += 1
    return discarded, left


def _unknown(id: str, known: Iterable[str]) -> UsageError:
    return UsageError(
        f"the config has no subscription {quoted(id)}{did_you_mean(id, known)}",
        remedy="`pixrelay subscriptions` lists them.",
    )
