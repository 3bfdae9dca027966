"""Rebuilds the tables from the log, and shows them as they were at a past moment."""

from datetime import datetime
from functools import partial

from msgspec import Struct
from nats.aio.client import Client

from pixrelay_scheduler.projection import replay
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.queries import query
from pixrelay_scheduler.reports import deliveries
from pixrelay_scheduler.reports.slots import SlotRow, list_slots
from pixrelay_shared.jetstream.guard import LogGuard
from pixrelay_shared.jetstream.log import JetStreamLog


class PastState(Struct, frozen=True):
    """The rows that the tables held at one moment."""

    slots: list[SlotRow]
    unsettled_deliveries: list[deliveries.DeliveryRow]
    paused_routes: list[deliveries.PauseRow]


async def rebuild_tables(database: Database, nats: Client, log: JetStreamLog) -> int:
    """Replace the tables' rows, and return the number of events replayed."""
    # The log is not checked against the tables, since they may be what is wrong.
    await LogGuard(nats, database.schema, log).ensure_recent()
    return await replay.rebuild(database, log)


async def state_at(
    database: Database, log: JetStreamLog, moment: datetime, limit: int | None
) -> PastState:
    async with replay.as_of(database, log, moment) as connection:
        ask, unsettled = partial(query, connection), []
        for status in ("dead", "sending", "waiting"):
            unsettled += await deliveries.list_deliveries(ask, status, limit=limit)
        slots = await list_slots(ask, limit=limit)
        return PastState(slots, unsettled, await deliveries.list_pauses(ask))
