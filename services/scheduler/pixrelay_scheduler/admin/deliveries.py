"""Retries, confirms and discards deliveries, by their ids or in bulk."""

from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Literal

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.reports.deliveries import list_deliveries
from pixrelay_shared.config import Config
from pixrelay_shared.deliveries import actions
from pixrelay_shared.destinations.store import read_routes
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.events.request import Request
from pixrelay_shared.events.values import DeliveryId

Action = Literal["retry", "confirm", "discard"]


async def act_on(
    log: EventLog, clock: Clock, action: Action, ids: Iterable[int], message: int | None = None
) -> AsyncIterator[tuple[int, DeliveryId, bool]]:
    """Yield each delivery and whether the action was done. If an id is unknown, do nothing.

    `message` is the number of the message that a retry or a confirmation is meant for, in a chat.
    """
    for id, delivery in {id: await _find(log, id) for id in ids}.items():
        match action:
            case "retry":
                is_done = await actions.retry(log, delivery, message)
            case "confirm":
                is_done = await actions.confirm(log, delivery, message)
            case "discard":
                why = "an operator discarded it"
                is_done = await actions.discard(log, delivery, why, clock.now())
        yield id, delivery, is_done


async def choose_dead_letters(
    log: EventLog,
    query: Query,
    config: Config,
    env: Mapping[str, str],
    action: Action,
    route: str | None,
) -> tuple[list[int], list[int]]:
    """Return the ids of the dead letters for a bulk action, and of those that it must skip.

    A route has those of its former names too. A retry skips any that may have arrived.
    """
    directory = await read_routes(log, config, env)
    renamed = {each.renamed_from: each.id for each in config.subscriptions}
    dead = [
        row
        for row in reversed(await list_deliveries(query, "dead"))
        if route in (None, row.route, directory.current_name(row.route), renamed.get(row.route))
    ]
    skipped = [row.id for row in dead if action == "retry" and row.uncertain]
    return [row.id for row in dead if row.id not in skipped], skipped


async def _find(log: EventLog, id: int) -> DeliveryId:
    record = await log.get(id) if id < 2**63 else None
    if record is None or not isinstance(record.event, Request):
        raise UsageError(f"there is no delivery {id}", remedy="`pixrelay deliveries` lists them.")
    return record.event.delivery
