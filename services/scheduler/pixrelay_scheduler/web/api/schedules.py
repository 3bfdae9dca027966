"""The routes of an outside clock."""

import re
import time
from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec
import structlog
from litestar import Response, Router, get, post
from litestar.params import FromPath
from msgspec import Struct

from pixrelay_scheduler.schedules.triggers import Expired, Refused, Triggers
from pixrelay_scheduler.slots.plan import scheduled_slot_id
from pixrelay_scheduler.slots.state import Cell, Slot
from pixrelay_scheduler.web.api.auth import require_clock_token
from pixrelay_shared.config import Schedule
from pixrelay_shared.events.history import SlotImported
from pixrelay_shared.events.slot import SupplyReport
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import AnyRequest, Refusal

logger = structlog.get_logger()

Disposition = Literal["accepted", "already_running", "already_completed", "rejected"]

_LONGEST_LABEL = 80
_ANSWERS: dict[Disposition, tuple[int, str, str]] = {
    "accepted": (202, "accepted", "queued"),
    "already_running": (202, "running", "already_running"),
    "already_completed": (200, "completed", "already_completed"),
    "rejected": (503, "rejected", "rejected"),
}
_REFUSAL_NAMES = {401: "unauthorized", 404: "not_found", 410: "rejected", 503: "unauthorized"}


class ScheduleRow(Struct, frozen=True, rename="camel"):
    schedule_id: str
    mode: str
    occurrence: str | None


class ScheduleList(Struct, frozen=True):
    schedules: list[ScheduleRow]


class CellRow(Struct, frozen=True, rename="camel"):
    target_id: str
    status: str
    work_id: str | None
    error: str | None
    candidate_report: SupplyReport | None


class SlotRow(Struct, frozen=True, rename="camel", omit_defaults=True):
    schedule_id: str
    slot_id: str
    disposition: Disposition
    status: str
    """The slot's, or why it was rejected."""
    already_completed: bool = False
    cells: list[CellRow] | None = None


class TriggerAnswer(Struct, frozen=True):
    status: str
    note: str
    schedule: SlotRow


class TriggerBody(Struct, frozen=True):
    label: str | None = None


def schedule_routes(runtime: Runtime, triggers: Triggers) -> Router:
    @get("/")
    async def list_schedules(request: AnyRequest) -> ScheduleList:
        """The enabled schedules, each with the slot that a trigger would get now."""
        require_clock_token(request.headers, runtime)
        config = runtime.config
        rows = []
        for schedule in filter(lambda each: each.enabled, config.schedules):
            fire = triggers.occurrence(schedule)
            slot_id = None if isinstance(fire, Expired) else scheduled_slot_id(schedule, fire)
            rows.append(ScheduleRow(schedule.id, config.scheduler_runtime.mode, slot_id))
        return ScheduleList(rows)

    @post("/{schedule_id:str}/run", status_code=202)
    async def trigger(request: AnyRequest, schedule_id: FromPath[str]) -> Response[TriggerAnswer]:
        """Open the slot of the current occurrence. Safe to repeat; never waits for the run."""
        started = time.monotonic()
        log = logger.bind(**_caller(request), schedule_id=schedule_id, trigger_source="http")
        log.info("schedule.trigger_received")

        def log_end(name: str, status: int, **fields: object) -> None:
            elapsed_ms = round((time.monotonic() - started) * 1000)
            log.info(
                f"schedule.trigger_{name}", http_status=status, elapsed_ms=elapsed_ms, **fields
            )

        try:
            require_clock_token(request.headers, runtime)
            schedule, fire = _occurrence(runtime, triggers, schedule_id)
            label = _label(await request.body())
            row = _row(schedule, await triggers.fire(schedule, fire, "http", label))
        except Refusal as refusal:
            log_end(_REFUSAL_NAMES[refusal.status], refusal.status, reason=refusal.message)
            raise
        except Exception as error:
            log_end("error", getattr(error, "status_code", 500))
            raise
        http_status, status, note = _ANSWERS[row.disposition]
        known = {"slot_id": row.slot_id, "occurrence_at": fire.isoformat()}
        known |= {"reason": row.status} if row.disposition == "rejected" else {}
        log_end(row.disposition, http_status, disposition=row.disposition, **known)
        return Response(TriggerAnswer(status, note, row), status_code=http_status)

    return Router("/internal/schedules", route_handlers=[list_schedules, trigger])


def _occurrence(
    runtime: Runtime, triggers: Triggers, schedule_id: str
) -> tuple[Schedule, datetime]:
    schedule = runtime.config.schedule(schedule_id)
    if schedule is None or not schedule.enabled:
        raise Refusal(404, "no enabled schedule has this id")
    fire = triggers.occurrence(schedule)
    if isinstance(fire, Expired):
        raise Refusal(410, "the last fire lies further back than trigger.graceMinutes")
    return schedule, fire


def _row(schedule: Schedule, slot: Slot | SlotImported | Refused) -> SlotRow:
    if isinstance(slot, Refused):
        return SlotRow(schedule.id, slot.slot_id, "rejected", slot.why)
    if isinstance(slot, SlotImported):
        return SlotRow(schedule.id, slot.slot_id, "already_completed", slot.status, True, [])
    if slot.finished:
        cells = [_cell_row(cell) for cell in slot.cells.values()]
        return SlotRow(schedule.id, slot.id, "already_completed", slot.status, True, cells)
    disposition: Disposition = "already_running" if slot.started_at else "accepted"
    return SlotRow(schedule.id, slot.id, disposition, slot.status)


def _cell_row(cell: Cell) -> CellRow:
    work_ids = cell.outcome.work_ids if cell.outcome else ()
    failure = cell.outcome and cell.outcome.failure
    return CellRow(
        target_id=cell.id,
        status=cell.state,
        work_id=str(work_ids[0]) if work_ids else None,
        error=failure.detail if failure else None,
        candidate_report=cell.scan.supply if cell.scan else None,
    )


def _label(body: bytes) -> str | None:
    """The label is only for display, so a clock that garbles it still gets its slot."""
    with suppress(ValueError, RecursionError):
        label = msgspec.json.decode(body, type=TriggerBody).label or ""
        return label.strip()[:_LONGEST_LABEL] or None
    return None


def _caller(request: AnyRequest) -> dict[str, str]:
    headers = request.headers
    attempt = headers.get("x-schedule-attempt-id") or headers.get("x-attempt-id") or ""
    fields = {
        "path": request.scope["path"],
        "method": request.method,
        "attempt_id": re.sub(r"[^A-Za-z0-9._:-]", "", attempt)[:64],
        "provider": re.sub(r"[^A-Za-z0-9._-]", "", headers.get("x-schedule-provider", ""))[:32],
    }
    return {name: value for name, value in fields.items() if value}
