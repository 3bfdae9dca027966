"""The endpoints that an outside clock calls."""

import re
import time
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal

import msgspec
import structlog
from litestar import Response, Router, get, post
from litestar.params import FromPath, HeaderParameter, JSONBody
from msgspec import Struct

from pixrelay_scheduler.admin.drain import Tally, drain
from pixrelay_scheduler.schedules.triggers import Expired, NotOpened, Triggers
from pixrelay_scheduler.slots.plan import scheduled_slot_id
from pixrelay_scheduler.slots.state import Cell, Slot
from pixrelay_scheduler.web.api.auth import TRIGGER_SECURITY, require_trigger_token
from pixrelay_scheduler.web.params import body_reader
from pixrelay_shared.config import Schedule
from pixrelay_shared.events.history import SlotImported
from pixrelay_shared.events.slot import SupplyReport
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import AnyRequest, Refusal, answer
from pixrelay_shared.web.tokens import guard

logger = structlog.get_logger()

Disposition = Literal["accepted", "already_running", "already_completed", "rejected"]

_LONGEST_LABEL = 80
# The HTTP status, and the `status` and `note` that PixivFlow answers.
_ANSWERS: dict[Disposition, tuple[int, str, str]] = {
    "accepted": (202, "accepted", "queued"),
    "already_running": (202, "running", "already_running"),
    "already_completed": (200, "completed", "already_completed"),
    "rejected": (503, "rejected", "rejected"),
}
_REFUSAL_NAMES = {401: "unauthorized", 404: "not_found", 410: "rejected", 503: "unauthorized"}


class ClockSchedule(Struct, frozen=True, rename="camel"):
    """A schedule, and the id of the slot that a trigger would get."""

    schedule_id: str
    mode: str
    occurrence: str | None


class ScheduleList(Struct, frozen=True):
    """The enabled schedules."""

    schedules: list[ClockSchedule]


class TriggeredCell(Struct, frozen=True, rename="camel"):
    """How one target of a finished slot fared."""

    target_id: str
    status: str
    work_id: str | None
    error: str | None
    candidate_report: SupplyReport | None


class TriggeredSlot(Struct, frozen=True, rename="camel", omit_defaults=True):
    """The slot that a trigger got, or was refused."""

    schedule_id: str
    slot_id: str
    disposition: Disposition
    status: str
    """The slot's, or why it was rejected."""
    already_completed: bool = False
    cells: list[TriggeredCell] | None = None


class TriggerAnswer(Struct, frozen=True):
    """The answer to a trigger."""

    status: str
    note: str
    schedule: TriggeredSlot


class TriggerBody(Struct, frozen=True):
    """What a trigger may say about its slot."""

    label: str | None = None


class Drained(Struct, frozen=True):
    """The answer to a drain."""

    result: Tally
    status: str = "ok"


def clock_endpoints(runtime: Runtime, triggers: Triggers) -> Router:
    guards = [guard(require_trigger_token, runtime)]

    @get("/schedules", guards=guards)
    async def list_schedules() -> ScheduleList:
        """List the enabled schedules, each with the slot that a trigger would get now."""
        mode, found = runtime.config.scheduler_runtime.mode, []
        for schedule in filter(lambda each: each.enabled, runtime.config.schedules):
            fire = triggers.occurrence(schedule)
            slot_id = None if isinstance(fire, Expired) else scheduled_slot_id(schedule, fire)
            found.append(ClockSchedule(schedule.id, mode, slot_id))
        return ScheduleList(found)

    @post(
        "/schedules/{schedule_id:str}/run",
        status_code=202,
        request_class=body_reader(_read_trigger),
        responses={
            200: answer("The slot has already ended.", TriggerAnswer),
            404: answer("No enabled schedule has this id."),
            410: answer("The last fire lies further back than `trigger.graceMinutes`."),
            503: answer("It has no targets, or is paused or stopped.", TriggerAnswer),
        },
    )
    async def trigger_schedule(
        request: AnyRequest,
        schedule_id: FromPath[str],
        data: JSONBody[TriggerBody] = TriggerBody(),  # noqa: B008 - it is frozen
        attempt: Annotated[str, HeaderParameter(name="X-Schedule-Attempt-Id")] = "",
        other_attempt: Annotated[str, HeaderParameter(name="X-Attempt-Id")] = "",
        provider: Annotated[str, HeaderParameter(name="X-Schedule-Provider")] = "",
    ) -> Response[TriggerAnswer]:
        """Open the slot of the current occurrence.

        This is safe to repeat, and never waits for the run.
        """
        started = time.monotonic()
        caller = _log_fields(request, attempt or other_attempt, provider)
        log = logger.bind(**caller, schedule_id=schedule_id, trigger_source="http")
        log.info("schedule.trigger_received")

        def log_end(name: str, status: int, **fields: object) -> None:
            took_ms = round((time.monotonic() - started) * 1000)
            log.info(f"schedule.trigger_{name}", http_status=status, elapsed_ms=took_ms, **fields)

        try:
            require_trigger_token(request.headers, runtime)  # not in a guard, so that it is logged
            schedule, fire = _occurrence(runtime, triggers, schedule_id)
            slot = _slot_summary(schedule, await triggers.fire(schedule, fire, "http", data.label))
        except Refusal as refusal:
            log_end(_REFUSAL_NAMES[refusal.status], refusal.status, reason=refusal.message)
            raise
        except Exception:
            log_end("error", 500)
            raise
        http_status, status, note = _ANSWERS[slot.disposition]
        known = {"slot_id": slot.slot_id, "occurrence_at": fire.isoformat()}
        known |= {"reason": slot.status} if slot.disposition == "rejected" else {}
        log_end(slot.disposition, http_status, disposition=slot.disposition, **known)
        return Response(TriggerAnswer(status, note, slot), status_code=http_status)

    @post("/outbox/drain", status_code=200, guards=guards)
    async def drain_outbox() -> Drained:
        """Wait for the deliveries that are due, and count their results."""
        return Drained(await drain(runtime))

    handlers = [list_schedules, trigger_schedule, drain_outbox]
    return Router("/internal", route_handlers=handlers, security=TRIGGER_SECURITY)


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


def _slot_summary(schedule: Schedule, slot: Slot | SlotImported | NotOpened) -> TriggeredSlot:
    if isinstance(slot, NotOpened):
        return TriggeredSlot(schedule.id, slot.slot_id, "rejected", slot.why)
    if isinstance(slot, SlotImported):
        return TriggeredSlot(schedule.id, slot.slot_id, "already_completed", slot.status, True, [])
    if slot.finished:
        cells = [_cell_summary(cell) for cell in slot.cells.values()]
        return TriggeredSlot(schedule.id, slot.id, "already_completed", slot.status, True, cells)
    disposition: Disposition = "already_running" if slot.started_at else "accepted"
    return TriggeredSlot(schedule.id, slot.id, disposition, slot.status)


def _cell_summary(cell: Cell) -> TriggeredCell:
    work_ids = cell.outcome.work_ids if cell.outcome else ()
    failure = cell.outcome and cell.outcome.failure
    return TriggeredCell(
        target_id=cell.id,
        status=cell.state,
        work_id=str(work_ids[0]) if work_ids else None,
        error=failure.detail if failure else None,
        candidate_report=cell.scan.supply if cell.scan else None,
    )


def _read_trigger(body: bytes) -> TriggerBody:
    """Read the label if possible. It is only for display, so a garbled one costs no slot."""
    with suppress(ValueError, RecursionError):
        label = msgspec.json.decode(body, type=TriggerBody).label or ""
        return TriggerBody(label.strip()[:_LONGEST_LABEL] or None)
    return TriggerBody()


def _log_fields(request: AnyRequest, attempt: str, provider: str) -> dict[str, str]:
    fields = {
        "path": request.scope["path"],
        "method": request.method,
        "attempt_id": re.sub(r"[^A-Za-z0-9._:-]", "", attempt)[:64],
        "provider": re.sub(r"[^A-Za-z0-9._-]", "", provider)[:32],
    }
    return {name: value for name, value in fields.items() if value}
