"""Reports what needs an operator's attention."""

from typing import Literal

from msgspec import Struct

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.reports.deliveries import (
    DeliveryRow,
    PauseRow,
    list_deliveries,
    list_pauses,
)
from pixrelay_scheduler.reports.errors import ErrorFilter, SystemErrorRow, list_errors
from pixrelay_scheduler.reports.schedules import halted_schedules
from pixrelay_shared.config import Config
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.events.schedule import ScheduleStatus

Backlog = Literal["dead", "waiting", "errors"]
BacklogRows = list[DeliveryRow] | list[SystemErrorRow]

MOST_COUNTED = 1000


class Attention(Struct, frozen=True):
    """What is held up, and the size and newest rows of each backlog that is not empty."""

    pauses: list[PauseRow]
    halted: dict[str, ScheduleStatus]
    counts: dict[Backlog, int]
    """Counting stops just above `MOST_COUNTED`."""
    newest: dict[Backlog, BacklogRows]


async def attention(log: EventLog, query: Query, config: Config, *, limit: int) -> Attention:
    counts = await backlog_counts(query)
    newest = {name: await list_backlog(query, name, limit) for name in counts}
    return Attention(await list_pauses(query), await halted_schedules(log, config), counts, newest)


async def backlog_counts(query: Query) -> dict[Backlog, int]:
    rows = await query("backlog_counts", most=MOST_COUNTED + 1)
    return {row["backlog"]: row["count"] for row in rows}


async def list_backlog(
    query: Query, backlog: Backlog, limit: int, before: int | None = None
) -> BacklogRows:
    """List dead letters, waiting deliveries or unresolved errors, newest first."""
    if backlog == "errors":
        return await list_errors(query, ErrorFilter(resolved=False, before=before, limit=limit))
    if backlog == "dead":
        return await list_deliveries(query, "dead", before=before, limit=limit)
    return await list_deliveries(query, "waiting", "sending", before=before, limit=limit)
