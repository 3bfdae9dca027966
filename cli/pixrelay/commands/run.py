"""`pixrelay run`: run the targets once."""

from pixrelay.commands.candidates import print_scans
from pixrelay.commands.output import console, plain, print_json, print_table
from pixrelay.commands.progress import run_with_progress
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.host import hosting
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, find_schedule, load_settings
from pixrelay_scheduler.admin.preview import Preview, preview
from pixrelay_scheduler.projection.history import ProjectedHistory
from pixrelay_shared.config import Config, Schedule
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.telemetry.logs import configure_logging
from pixrelay_shared.text import count


def run(
    *,
    schedule: str | None = None,
    dry_run: bool = False,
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
    chosen = find_schedule(settings.config, schedule) if schedule else _all_targets(settings.config)
    progress = console(stderr=True)
    for warning in settings.loaded.warnings:
        progress.print(plain(f"warning: {warning}"))
    logs = None if dry_run else settings.data_dir / "logs"
    configure_logging(settings.config.log_level, settings.env, stream=None, directory=logs)

    async def execute(backend: Backend) -> Preview | SlotOutcome:
        if not dry_run:
            return await run_with_progress(backend, chosen, progress, timeline=progress.is_terminal)
        async with hosting(backend) as host, settings.pixiv_account(backend.clock) as account:
            with progress.status("Asking Pixiv"):
                history = ProjectedHistory(backend.projector)
                return await preview(host.runtime, account, history, chosen)

    result = with_backend(settings, execute)
    if json:
        print_json(result)
    elif isinstance(result, Preview):
        _print_preview(result)
    else:
        _print_outcome(result)
    failed = [target for target in result.targets if target.status == "failed"]
    for failure in dict.fromkeys(target.failure for target in failed if target.failure):
        progress.print(plain(f"\nerror: {failure.detail}\n\n  {failure.remedy}".rstrip()))
    return 1 if failed else 0


def _all_targets(config: Config) -> Schedule:
    """Prefer a configured schedule, since TelePost expects daily outcomes for each id it sees."""
    complete = (s for s in config.schedules if len(config.targets_of(s)) == len(config.targets))
    return next(complete, Schedule(id="adhoc"))


def _print_preview(found: Preview) -> None:
    for target in found.targets:
        last_stage = max((scan.stage for scan in target.scans), default=0)
        print_scans(scan for scan in target.scans if scan.stage == last_stage)
    cost = count(found.pixiv_requests, "Pixiv request")
    console().print(plain(f"\nDry run: {cost}. Nothing was claimed, stored or sent.\n"))
    rows = [
        (
            target.target_id,
            "\n".join(f"{work.id} {work.title}" for work in target.works) or "nothing",
            target.failure and f"{target.failure.reason}: {target.failure.detail}",
        )
        for target in found.targets
    ]
    print_table(("Target", "Would pick", "Reason"), rows, empty="")


def _print_outcome(outcome: SlotOutcome) -> None:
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
