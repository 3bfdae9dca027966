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
from pixrelay_scheduler.reports.pixiv_requests import Allowance, read_allowance
from pixrelay_scheduler.reports.schedules import halted_schedules
from pixrelay_scheduler.reports.slots import SlotRow, failing_slots
from pixrelay_scheduler.reports.supply import forecast_supply, is_low
from pixrelay_scheduler.selection.forecast import Forecast
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_shared.events.schedule import ScheduleStatus
from pixrelay_shared.runtime import Runtime

Backlog = Literal["dead", "waiting", "errors"]
BacklogRows = list[DeliveryRow] | list[SystemErrorRow]

MOST_COUNTED = 1000


class Attention(Struct, frozen=True):
    """What is held up or goes wrong, with the size and newest rows of each backlog."""

    pauses: list[PauseRow]
    allowance: Allowance
    halted: dict[str, ScheduleStatus]
    failing: list[SlotRow]
    """The latest slot of each schedule, where it fell short. `causes` says why."""
    running_dry: list[Forecast]
    counts: dict[Backlog, int]
    """Counting stops just above `MOST_COUNTED`."""
    newest: dict[Backlog, BacklogRows]

    @property
    def is_needed(self) -> bool:
        lists = self.pauses, self.halted, self.failing, self.running_dry, self.counts
        return any(lists) or self.allowance.holds_work_up


async def attention(
    runtime: Runtime, query: Query, history: SelectionHistory, *, limit: int
) -> Attention:
    log, config = runtime.log, runtime.config
    counts = await backlog_counts(query)
    supply = await forecast_supply(log, history, config, runtime.clock.now())
    return Attention(
        pauses=await list_pauses(query),
        allowance=await read_allowance(runtime.usage, query, config, runtime.clock.now()),
        halted=await halted_schedules(log, config),
        failing=await failing_slots(query, [each.id for each in config.schedules if each.enabled]),
        running_dry=[each for each in supply if is_low(each, config)],
        counts=counts,
        newest={name: await list_backlog(query, name, limit) for name in counts},
    )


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
