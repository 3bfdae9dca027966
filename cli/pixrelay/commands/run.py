"""`pixrelay run`: one slot, now."""

from functools import partial

from rich.console import Console
from rich.text import Text

from pixrelay.commands.dry_run import Preview, preview, print_preview
from pixrelay.commands.output import console, plain, print_json, print_table, timeline_line
from pixrelay.doctor.durability import server_warnings
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.oneoff import run_once
from pixrelay.hosting.settings import ANYWHERE, Json, Where, find_schedule, load_settings
from pixrelay_shared.config import Config, Schedule
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.delivery import RoutePaused
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.telemetry.logs import configure_logging


def run(
    *,
    schedule: str | None = None,
    dry_run: bool = False,
    json: Json = False,
    where: Where = ANYWHERE,
) -> int:
    """Open a new one-off slot, wait until it ends and print its outcome.

    Exits with 0, with 1 if a target failed, or with 2 for bad usage or a bad config. Finding no
    new work is no failure.

    Parameters
    ----------
    schedule
        Run this schedule's targets, even if it is disabled. Default: all targets.
    dry_run
        Show what each target would pick and why. Asks Pixiv; claims, stores and sends nothing.
    """
    settings = load_settings(where, needs_pixiv=True)
    chosen = find_schedule(settings.config, schedule) if schedule else _all_targets(settings.config)
    progress = console(stderr=True)
    for warning in settings.loaded.warnings:
        progress.print(plain(f"warning: {warning}"))
    logs = None if dry_run else settings.data_dir / "logs"
    configure_logging(settings.config.log_level, settings.env, stream=None, directory=logs)

    result: Preview | SlotOutcome
    if dry_run:
        with progress.status("Asking Pixiv"):
            result = with_backend(settings, partial(preview, schedule=chosen))
    else:
        result = with_backend(settings, partial(watch, schedule=chosen, progress=progress))

    if json:
        print_json(result)
    elif isinstance(result, Preview):
        print_preview(result)
    else:
        print_outcome(result)
    failed = [target for target in result.targets if target.status == "failed"]
    for failure in dict.fromkeys(target.failure for target in failed if target.failure):
        progress.print(plain(f"\nerror: {failure.detail}\n\n  {failure.remedy}".rstrip()))
    return 1 if failed else 0


def _all_targets(config: Config) -> Schedule:
    """A schedule that has them all, if there is one: TelePost expects daily news of a new id."""
    complete = (s for s in config.schedules if len(config.targets_of(s)) == len(config.targets))
    return next(complete, Schedule(id="adhoc"))


async def watch(
    backend: Backend, *, schedule: Schedule, progress: Console, always: bool = False
) -> SlotOutcome:
    """Run the slot, with its timeline on a terminal or, with `always`, anywhere."""

    def on_event(record: Record) -> None:
        if always or progress.is_terminal:
            progress.print(timeline_line(record))

    def on_pause(pause: RoutePaused) -> None:
        progress.print(plain(f"waiting: {pause.problem}\n  {pause.remedy}"))

    for warning in server_warnings(backend):
        progress.print(plain(f"warning: {warning.message}\n  {warning.remedy}"))
    with progress.status(Text("Running. Ctrl-C leaves the slot to be resumed.")):
        return await run_once(backend, schedule, on_event=on_event, on_pause=on_pause)


def print_outcome(outcome: SlotOutcome) -> None:
    console().print(plain(f"{outcome.slot_id}: ") + plain(outcome.status), end="\n\n")
    rows = [
        (
            target.target_id,
            target.status,
            "\n".join(f"{work.id} {work.title}" for work in target.works),
            target.failure and target.failure.reason,
        )
        for target in outcome.targets
    ]
    print_table(("Target", "Status", "Works", "Reason"), rows, empty="")
