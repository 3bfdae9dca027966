"""`pixrelay schedules backfill`: run the occurrences that got no slot."""

import sys
from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter
from rich.prompt import Confirm

from pixrelay.commands.output import console, print_json, print_table, say
from pixrelay.commands.run import NO_SCHEDULER, follow_with_progress, log_to_files
from pixrelay.hosting.actor import Reason, operator
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, find_schedule, load_settings
from pixrelay_scheduler.admin import backfill as admin
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.eventlog.actors import acting
from pixrelay_shared.events import words
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.jetstream.presence import is_running
from pixrelay_shared.text import count

_STATES = {"missing": "would be opened", "opened": "opened", "had_slot": "has a slot"}


def backfill(
    id: str,
    /,
    *,
    start: Annotated[str, Parameter(name="--from")],
    end: Annotated[str, Parameter(name="--to")],
    dry_run: bool = False,
    yes: bool = False,
    wait: bool = False,
    reason: Reason = None,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> int:
    """Give each past occurrence that has no slot its own. They run one by one, oldest first.

    Parameters
    ----------
    id
        The schedule's id.
    start
        The first day or time, in the schedule's zone, or an age such as 7d.
    end
        The last day or time. That whole day is included.
    dry_run
        List the occurrences, and open nothing.
    yes
        Do not ask before opening more than 10 slots.
    wait
        Wait for the slots, and stand in for services that are not running. Exits with 1 if a
        slot fails.
    """
    settings = load_settings(where, needs_pixiv=wait and not dry_run)
    config, actor = settings.config, operator(settings, reason)
    schedule = find_schedule(config, id)
    span = (schedule, *admin.parse_range(schedule, start, end))
    if wait and not dry_run:
        log_to_files(settings)

    async def plan(backend: Backend) -> tuple[admin.Backfill, list[SlotOutcome]]:
        return await admin.plan_backfill(backend.log, config, backend.clock.now(), *span), []

    async def execute(backend: Backend) -> tuple[admin.Backfill, list[SlotOutcome]]:
        log, now, head = backend.log, backend.clock.now(), await backend.log.head()
        with acting(actor):
            done = await admin.backfill(log, config, settings.env, now, *span, is_confirmed=yes)
        ids = [each.slot_id for each in done.opened]
        if ids and wait:
            return done, await follow_with_progress(backend, ids, head, console(stderr=True))
        if ids and not await is_running(backend.nats, settings.namespace, "scheduler"):
            say(NO_SCHEDULER, stderr=True)
        return done, []

    try:
        result, outcomes = with_backend(settings, plan if dry_run else execute)
    except admin.LongRange as long:
        yes = _confirm(long)
        result, outcomes = with_backend(settings, execute)
    if json:
        print_json({"schedule_id": id, "occurrences": result.occurrences, "outcomes": outcomes})
    else:
        _print(result, {each.slot_id: each for each in outcomes})
    return 1 if any(each.alertable for each in outcomes) else 0


def _confirm(long: admin.LongRange) -> bool:
    if not sys.stdin.isatty():
        remedy = "Add --yes, or see them first with --dry-run. Nothing was done."
        raise UsageError(long.problem, remedy=remedy)
    question = f"Open {long.slots} slots, and send their works?"
    with suppress(EOFError):
        if Confirm.ask(question, console=console(stderr=True), default=False):
            return True
    raise PixrelayError("it was not confirmed", remedy="Nothing was done.")


def _print(result: admin.Backfill, outcomes: dict[str, SlotOutcome]) -> None:
    def state(each: admin.Occurrence) -> str:
        if (outcome := outcomes.get(each.slot_id)) is None:
            return _STATES[each.state]
        sent = sum(len(cell.works) for cell in outcome.targets if cell.status == "submitted")
        whys = (words.cause(cell.failure) for cell in outcome.targets if cell.failure)
        return "; ".join([f"sent {count(sent, 'work')}", *whys])

    rows = ((words.moment(e.at, e.at.tzinfo), e.slot_id, state(e)) for e in result.occurrences)
    print_table(("Due", "Slot", "State"), rows, empty="The schedule was not due in this range.")
    if result.missing:
        say(f"\nDry run: {count(len(result.missing), 'slot')} would be opened.")
    elif result.occurrences and not result.opened:
        say("\nEvery occurrence has its slot already.")
