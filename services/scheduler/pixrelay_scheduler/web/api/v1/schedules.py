"""Lists schedules, and pauses, resumes, triggers or backfills one."""

from typing import Annotated, Literal

from litestar import Response, get, post
from litestar.di import NamedDependency
from litestar.params import FromPath
from msgspec import Meta, Struct, field

from pixrelay_scheduler.admin import schedules as actions
from pixrelay_scheduler.admin.backfill import (
    ASKS_ABOVE,
    Backfill,
    backfill,
    parse_range,
    plan_backfill,
)
from pixrelay_scheduler.reports.schedules import ScheduleRow, list_schedules
from pixrelay_scheduler.schedules.decider import Pause, Resume
from pixrelay_scheduler.web.api.v1.context import Api, Sources
from pixrelay_scheduler.web.api.v1.inputs import Input, text
from pixrelay_scheduler.web.api.v1.problems import INVALID, ROOT, UNKNOWN, NotFound, Problem
from pixrelay_shared.config import Schedule
from pixrelay_shared.config.problems import did_you_mean, quoted
from pixrelay_shared.web.app import answer

_MOMENT = "day or time, in the schedule's zone, such as 2026-03-01"
_DryRun = Annotated[bool, Meta(description="true, to list the occurrences and open none, or false")]
_Confirm = Annotated[bool, Meta(description=f"true, to open over {ASKS_ABOVE} slots, or false")]
_BACKFILL = (INVALID | UNKNOWN) | {
    200: answer("It was a dry run, or no occurrence lacked a slot.", Backfill),
    409: answer("`long_range`: so many slots need `confirm`.", Problem),
}


class ScheduleQuery(Input, frozen=True, kw_only=True):
    """Which schedules to list."""

    status: Literal["active", "paused", "stopped", "disabled"] | None = None


class Schedules(Struct, frozen=True):
    """The schedules, in the order of the config."""

    schedules: list[ScheduleRow]


class PauseState(Struct, frozen=True):
    """A schedule fires if it is not paused, and the config enables it."""

    id: str
    paused: bool
    enabled: bool


class Triggered(Struct, frozen=True):
    """The extra slot."""

    slot_id: str


class BackfillBody(Input, frozen=True, kw_only=True):
    """A range of occurrences. Both ends are included."""

    example = '{"from": "2026-03-01", "to": "2026-03-03", "dry_run": true}'
    start: Annotated[str, text(f"the first {_MOMENT}")] = field(name="from")
    end: Annotated[str, text(f"the last {_MOMENT}")] = field(name="to")
    dry_run: _DryRun = False
    confirm: _Confirm = False


@get("/schedules", responses=INVALID)
async def list_all_schedules(api: Api, given: NamedDependency[ScheduleQuery]) -> Schedules:
    """List the schedules, each with its status and its next fires."""
    runtime = api.runtime
    rows = await list_schedules(runtime.log, api.query, runtime.config, runtime.clock.now())
    return Schedules([row for row in rows if given.status in (None, row.status)])


@post("/schedules/{schedule_id:str}/pause", status_code=200, responses=UNKNOWN)
async def pause_schedule(api: Api, schedule_id: FromPath[str]) -> PauseState:
    """Stop a schedule from firing. Its open slots still finish. This is safe to repeat."""
    schedule = _find(api, schedule_id)
    await actions.change(api.runtime.log, schedule, Pause())
    return PauseState(schedule.id, True, schedule.enabled)


@post("/schedules/{schedule_id:str}/resume", status_code=200, responses=UNKNOWN)
async def resume_schedule(api: Api, schedule_id: FromPath[str]) -> PauseState:
    """Let a paused or stopped schedule fire again. This is safe to repeat."""
    schedule = _find(api, schedule_id)
    await actions.change(api.runtime.log, schedule, Resume())
    return PauseState(schedule.id, False, schedule.enabled)


@post("/schedules/{schedule_id:str}/trigger", status_code=202, responses=INVALID | UNKNOWN)
async def trigger_extra_slot(api: Api, schedule_id: FromPath[str]) -> Triggered:
    """Open an extra slot now. Each request opens another."""
    runtime, schedule = api.runtime, _find(api, schedule_id)
    now = runtime.clock.now()
    return Triggered(await actions.trigger(runtime.log, schedule, runtime.config, runtime.env, now))


@post("/schedules/{schedule_id:str}/backfill", status_code=202, responses=_BACKFILL)
async def backfill_schedule(
    api: Api, schedule_id: FromPath[str], given: NamedDependency[BackfillBody]
) -> Response[Backfill]:
    """Give each past occurrence that has no slot its own. This is safe to repeat."""
    runtime, schedule = api.runtime, _find(api, schedule_id)
    log, config, now = runtime.log, runtime.config, runtime.clock.now()
    start, end = parse_range(schedule, given.start, given.end)
    if given.dry_run:
        result = await plan_backfill(log, config, now, schedule, start, end)
    else:
        result = await backfill(
            log, config, runtime.env, now, schedule, start, end, is_confirmed=given.confirm
        )
    return Response(result, status_code=202 if result.opened else 200)


def _find(api: Sources, id: str) -> Schedule:
    config = api.runtime.config
    if schedule := config.schedule(id):
        return schedule
    guess = did_you_mean(id, (each.id for each in config.schedules))
    remedy = f"{ROOT}/schedules lists them."
    raise NotFound(f"there is no schedule {quoted(id)}{guess}", remedy=remedy)


HANDLERS = (
    *(list_all_schedules, pause_schedule, resume_schedule),
    *(trigger_extra_slot, backfill_schedule),
)
