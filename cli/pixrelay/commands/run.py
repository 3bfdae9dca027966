"""`pixrelay run`: run the targets once."""

from collections.abc import Callable, Coroutine, Sequence
from typing import TypeVar

from rich.console import Console

from pixrelay.commands.candidates import print_scan
from pixrelay.commands.output import (
    console,
    plain,
    print_json,
    print_table,
    say,
    tell_of_pause,
    timeline_line,
)
from pixrelay.doctor.durability import server_warnings
from pixrelay.hosting.actor import Reason, operator
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.host import hosting
from pixrelay.hosting.oneoff import OneOff
from pixrelay.hosting.settings import (
    DEFAULT_PATHS,
    Json,
    PathOptions,
    Settings,
    find_schedule,
    load_settings,
)
from pixrelay_scheduler.admin.dry_run import Preview, preview
from pixrelay_scheduler.projection.history import ProjectedHistory
from pixrelay_scheduler.projection.known_lists import StoredLists
from pixrelay_scheduler.schedules.triggers import schedule_for_all
from pixrelay_shared.config import Config, Schedule
from pixrelay_shared.eventlog.actors import Actor
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import words
from pixrelay_shared.events.delivery import RoutePaused
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.slot import SelectionDeferred
from pixrelay_shared.telemetry.logs import configure_logging
from pixrelay_shared.text import count

T = TypeVar("T")

NO_SCHEDULER = "No scheduler is running. This waits for `pixrelay up`."


def run(
    *,
    schedule: str | None = None,
    dry_run: bool = False,
    reason: Reason = None,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> int:
    """Pick and send works for the targets once, and print the outcome.

    Exits with 0, with 1 if a target failed, or with 2 for bad usage or a bad config. Finding no
    new work is no failure.

    Parameters
    ----------
    schedule
        Run this schedule's targets, even if it is disabled. Default: all targets.
    dry_run
        Show what each target would pick and why. It asks Pixiv, but stores and sends nothing.
    """
    settings = load_settings(where, needs_pixiv=True)
    chosen = (
        find_schedule(settings.config, schedule) if schedule else schedule_for_all(settings.config)
    )
    actor, progress = operator(settings, reason), console(stderr=True)
    log_to_files(settings, keeps_files=not dry_run)

    async def execute(backend: Backend) -> Preview | SlotOutcome:
        if not dry_run:
            timeline = progress.is_terminal
            return await run_with_progress(backend, chosen, actor, progress, timeline=timeline)
        account = settings.pixiv_account(backend.clock, backend.usage)
        async with hosting(backend) as host, account:
            account.watch_pauses(tell_of_pause)
            with progress.status("Asking Pixiv"):
                history = ProjectedHistory(backend.projector)
                lists = StoredLists(backend.database)
                return await preview(host.runtime, account, history, chosen, lists)

    result = with_backend(settings, execute)
    if json:
        print_json(result)
    elif isinstance(result, Preview):
        _print_preview(result, settings.config)
    else:
        _print_outcome(result)
    failed = [target for target in result.targets if target.status == "failed"]
    for failure in dict.fromkeys(target.failure for target in failed if target.failure):
        say(f"\nerror: {failure.detail}\n\n  {failure.remedy}".rstrip(), stderr=True)
    return 1 if failed else 0


def log_to_files(settings: Settings, *, keeps_files: bool = True) -> None:
    """Print the config's warnings, and keep the services' logs off the terminal."""
    for warning in settings.loaded.warnings:
        say(f"warning: {warning}", stderr=True)
    logs = settings.data_dir / "logs" if keeps_files else None
    configure_logging(settings.config.log_level, settings.env, stream=None, directory=logs)


async def run_with_progress(
    backend: Backend, schedule: Schedule, actor: Actor, out: Console, *, timeline: bool
) -> SlotOutcome:
    """Run a one-off slot. Print what holds it up and, with `timeline`, each of its events."""
    return await _with_progress(backend, lambda slots: slots.run(schedule, actor), out, timeline)


async def follow_with_progress(
    backend: Backend, slot_ids: Sequence[str], after: int, out: Console
) -> list[SlotOutcome]:
    """Do the same for slots that were opened past the sequence `after`."""
    return await _with_progress(
        backend, lambda slots: slots.follow(slot_ids, after=after), out, out.is_terminal
    )


async def _with_progress(
    backend: Backend,
    wait: Callable[[OneOff], Coroutine[None, None, T]],
    out: Console,
    timeline: bool,
) -> T:
    def on_event(record: Record) -> None:
        if timeline:
            out.print(timeline_line(record))
        elif isinstance(deferred := record.event, SelectionDeferred):
            out.print(plain(f"waiting: {deferred.failure.detail}\n  {deferred.failure.remedy}"))

    def on_pause(pause: RoutePaused) -> None:
        label = "waiting" if pause.lane == "work" else "warning"  # other lanes hold no slot up
        out.print(plain(f"{label}: {pause.problem}\n  {pause.remedy}"))

    for warning in server_warnings(backend):
        out.print(plain(f"warning: {warning.message}\n  {warning.remedy}"))
    with out.status("Running. Ctrl-C leaves the slot to be resumed."):
        async with hosting(backend) as host:
            return await host.tasks.until(wait(OneOff(host, on_event, on_pause)))


def _print_preview(found: Preview, config: Config) -> None:
    for target in found.targets:
        last_stage = max((scan.stage for scan in target.scans), default=0)
        for scan in (each for each in target.scans if each.stage == last_stage):
            print_scan(scan, config.targets_of(None)[target.target_id])
    cost = count(found.pixiv_requests, "Pixiv request")
    say(f"\nDry run: {cost}. Nothing was stored or sent.\n")
    rows = [
        (
            target.target_id,
            "\n".join(f"{work.id} {work.title}" for work in target.works) or "nothing",
            words.cause(target.failure)
            if target.failure
            else "nothing is new" * (target.status == "nothing_new"),
        )
        for target in found.targets
    ]
    print_table(("Target", "Would pick"), rows)


def _print_outcome(outcome: SlotOutcome) -> None:
    console().print(
        plain(f"{outcome.slot_id}: ") + plain(words.SLOTS[outcome.business_status]), end="\n\n"
    )
    rows = [
        (
            target.target_id,
            words.CELLS[target.status],
            "\n".join(f"{work.id} {work.title}" for work in target.works),
            target.failure and words.cause(target.failure),
        )
        for target in outcome.targets
    ]
    print_table(("Target", "Status", "Works"), rows)
