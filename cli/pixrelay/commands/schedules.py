"""`pixrelay schedules`: when each fires next, and pausing, resuming and triggering it."""

from datetime import datetime
from typing import Annotated

from cyclopts import App, Parameter
from msgspec import Struct

from pixrelay.commands.output import console, plain, print_json, print_table
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import ANYWHERE, Json, Where, find_schedule, load_settings
from pixrelay_scheduler.schedules.decider import Command, Pause, Resume, is_stopped
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_scheduler.schedules.triggers import plan_one_off
from pixrelay_scheduler.slots.plan import credentials
from pixrelay_scheduler.slots.store import Slots, with_recorded_routes
from pixrelay_shared.config import Schedule
from pixrelay_shared.config.cron import cron_of
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.jetstream.presence import is_running

app = App(name="schedules", help="List, pause, resume or trigger schedules.")

Id = Annotated[str, Parameter(help="The schedule's id.")]

_FIRES_SHOWN = 3


class Row(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    status: str
    stopped_by: str | None
    cron: str | None
    timezone: str
    targets: list[str]
    next_fires: list[datetime]
    consecutive_failures: int
    missed: int


@app.default
@app.command(name="list")
def list_schedules(*, json: Json = False, where: Where = ANYWHERE) -> None:
    """List the schedules with their next fires, failures in a row and missed fires."""

    async def read(backend: Backend) -> list[Row]:
        missed = {row["schedule_id"]: row["missed"] for row in await backend.query("missed")}
        schedules = backend.settings.config.schedules
        return [await _row(backend, each, missed.get(each.id, 0)) for each in schedules]

    rows = with_backend(load_settings(where), read)
    if json:
        print_json(rows)
        return
    print_table(
        ("Schedule", "Status", "Cron", "Zone", "Next fires", "Failures", "Missed"),
        [
            (
                row.id,
                f"{row.status} by {row.stopped_by}" if row.stopped_by else row.status,
                row.cron,
                row.timezone,
                "\n".join(f"{fire:%Y-%m-%d %H:%M}" for fire in row.next_fires),
                row.consecutive_failures,
                row.missed,
            )
            for row in rows
        ],
        empty="The config has no schedule.",
    )


async def _row(backend: Backend, schedule: Schedule, missed: int) -> Row:
    config = backend.settings.config
    status = await ScheduleStatuses(backend.log).load(schedule.id)
    # Without the token, as beside the delivery service, a stop is taken to hold.
    token = credentials(config) if config.pixiv.refresh_token else status.credentials
    stopped = is_stopped(status, schedule, token)
    label = "paused" if status.paused else "stopped" if stopped else "active"
    fires = [backend.clock.now()]
    while schedule.enabled and len(fires) <= _FIRES_SHOWN:
        cron = cron_of(schedule)
        fires.append(cron.next_after(fires[-1]).astimezone(cron.zone))
    return Row(
        id=schedule.id,
        name=schedule.name,
        status=label if schedule.enabled else "disabled",
        stopped_by=status.stopped if stopped else None,
        cron=schedule.cron,
        timezone=schedule.timezone,
        targets=list(config.targets_of(schedule)),
        next_fires=fires[1:],
        consecutive_failures=status.failures,
        missed=missed,
    )


@app.command
def pause(id: Id, /, *, where: Where = ANYWHERE) -> None:
    """Open no more slots until it is resumed. Open slots finish, and reviewers' buttons work."""
    _change(id, where, Pause(), "is paused")


@app.command
def resume(id: Id, /, *, where: Where = ANYWHERE) -> None:
    """End a pause, or a stop by maxExecutions or maxConsecutiveFailures."""
    _change(id, where, Resume(), "fires again from now on")


def _change(id: str, where: Where, command: Command, result: str) -> None:
    settings = load_settings(where)
    schedule = find_schedule(settings.config, id)

    async def change(backend: Backend) -> None:
        await ScheduleStatuses(backend.log).execute(schedule.id, command, Cause(schedule.id))

    with_backend(settings, change)
    console().print(
        plain(f"{id} {result}" if schedule.enabled else f"{id} is disabled in the config")
    )


@app.command
def trigger(id: Id, /, *, json: Json = False, where: Where = ANYWHERE) -> None:
    """Open an extra slot now, for the running services, and print its id. Does not wait."""
    settings = load_settings(where)
    schedule = find_schedule(settings.config, id)

    async def open_slot(backend: Backend) -> tuple[str, bool]:
        plan = plan_one_off(settings.config, schedule, backend.clock.now())
        await Slots(backend.log).open(
            await with_recorded_routes(plan, backend.log, settings.config, settings.env)
        )
        return plan.slot_id, await is_running(backend.nats, settings.namespace, "scheduler")

    slot_id, is_served = with_backend(settings, open_slot)
    print_json({"slot_id": slot_id}) if json else console().print(plain(slot_id))
    if not is_served:
        console(stderr=True).print("No scheduler is running. The slot waits for `pixrelay up`.")
