"""`pixrelay schedules`: list, pause, resume, trigger or backfill schedules."""

from typing import Annotated

from cyclopts import App, Parameter

from pixrelay.commands.output import print_json, print_table, say
from pixrelay.hosting.actor import Reason, operator
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, find_schedule, load_settings
from pixrelay_scheduler.admin import schedules
from pixrelay_scheduler.reports.schedules import ScheduleRow, list_schedules
from pixrelay_scheduler.schedules.decider import Pause, Resume
from pixrelay_shared.eventlog.actors import acting
from pixrelay_shared.events import words
from pixrelay_shared.jetstream.presence import is_running

app = App(name="schedules", help="List, pause, resume, trigger or backfill schedules.")
app.command(
    "pixrelay.commands.backfill:backfill",
    name="backfill",
    help="Give each past occurrence that has no slot its own. They run one by one, oldest first.",
)

Id = Annotated[str, Parameter(help="The schedule's id.")]


@app.default
@app.command(name="list")
def list_(*, json: Json = False, where: PathOptions = DEFAULT_PATHS) -> None:
    """List the schedules with their next fires, failures in a row and missed fires."""

    async def read(backend: Backend) -> list[ScheduleRow]:
        config = backend.settings.config
        return await list_schedules(backend.log, backend.query, config, backend.clock.now())

    rows = with_backend(load_settings(where), read)
    if json:
        print_json(rows)
        return
    headings = ("Schedule", "Status", "Cron", "Zone", "Next fires", "Failures", "Missed")
    print_table(headings, map(_cells, rows), empty="The config has no schedule.")


def _cells(row: ScheduleRow) -> tuple[object, ...]:
    status = words.STOPS[row.stopped_by] if row.stopped_by else row.status
    fires = "\n".join(f"{fire:%Y-%m-%d %H:%M}" for fire in row.next_fires)
    return (row.id, status, row.cron, row.timezone, fires, row.consecutive_failures, row.missed)


@app.command
def pause(id: Id, /, *, reason: Reason = None, where: PathOptions = DEFAULT_PATHS) -> None:
    """Open no more slots until it is resumed. Open slots finish, and reviewers' buttons work."""
    _change(id, reason, where, Pause(), "is paused")


@app.command
def resume(id: Id, /, *, reason: Reason = None, where: PathOptions = DEFAULT_PATHS) -> None:
    """End a pause, or a stop by maxExecutions or maxConsecutiveFailures."""
    _change(id, reason, where, Resume(), "fires again from now on")


def _change(
    id: str, reason: str | None, where: PathOptions, command: Pause | Resume, result: str
) -> None:
    settings = load_settings(where)
    schedule = find_schedule(settings.config, id)
    with acting(operator(settings, reason)):
        with_backend(settings, lambda backend: schedules.change(backend.log, schedule, command))
    say(f"{id} {result if schedule.enabled else 'is disabled in the config'}")


@app.command
def trigger(
    id: Id, /, *, reason: Reason = None, json: Json = False, where: PathOptions = DEFAULT_PATHS
) -> None:
    """Open an extra slot now, for the running services, and print its id. Does not wait."""
    settings = load_settings(where)
    schedule = find_schedule(settings.config, id)

    async def open_slot(backend: Backend) -> tuple[str, bool]:
        now = backend.clock.now()
        slot_id = await schedules.trigger(backend.log, schedule, settings.config, settings.env, now)
        return slot_id, await is_running(backend.nats, settings.namespace, "scheduler")

    with acting(operator(settings, reason)):
        slot_id, is_served = with_backend(settings, open_slot)
    print_json({"slot_id": slot_id}) if json else say(slot_id)
    if not is_served:
        say("No scheduler is running. The slot waits for `pixrelay up`.", stderr=True)
