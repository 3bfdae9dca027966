"""`pixrelay backtest`: what a changed config would have picked."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from rich.progress import Progress

from pixrelay.commands.output import (
    console,
    present,
    print_table,
    row_limit,
    say,
    shortened,
)
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, Settings, load_settings
from pixrelay_scheduler.backtest import run, words
from pixrelay_scheduler.backtest.parsing import read_changes
from pixrelay_scheduler.backtest.results import Backtest, PickedWork, SlotComparison, TargetTotals
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_shared.config import Config, ConfigError, load_config
from pixrelay_shared.events.words import moment
from pixrelay_shared.text import count

_BARS = "▁▂▃▄▅▆▇█"


def backtest(
    *,
    other: Annotated[Path | None, Parameter(name="--with")] = None,
    changes: Annotated[Sequence[str], Parameter(name="--set")] = (),
    since: str | None = None,
    target: str | None = None,
    limit: int = 20,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> None:
    """Run the selection rules over the recorded scans, under a changed config.

    Pixiv is not asked, and nothing is sent or recorded.

    Parameters
    ----------
    other
        A config file to try in place of those that were in force.
    changes
        A key to change, as in targets.landscape.minBookmarks=500. It may be repeated.
    since
        When the change takes effect, such as 2026-03-01 or 30d. Default: from the start.
    target
        Show only this target.
    limit
        How many of the newest changed slots to list. 0 lists all, and the unknown ones too.
    """
    settings, most = load_settings(where), row_limit(limit)
    tried = read_changes(settings.config, changes, _other_config(other, settings))
    start = parse_moment(since, name="--since")

    async def read(backend: Backend) -> Backtest:
        errors = console(stderr=True)
        is_hidden = not errors.is_terminal
        with Progress(
            console=errors, transient=True, refresh_per_second=2, disable=is_hidden
        ) as progress:
            bar = progress.add_task("Replaying the log", total=None)
            return await run.backtest(
                backend.log,
                tried,
                since=start,
                target_id=target,
                on_progress=lambda done, total: progress.update(bar, completed=done, total=total),
            )

    present(with_backend(settings, read, database=False), partial(_print, most=most), json)


def _other_config(path: Path | None, settings: Settings) -> Config | None:
    if path is None:
        return None
    try:
        loaded = load_config(path, settings.env, needs_pixiv=False)
    except ConfigError as invalid:
        invalid.remedy = "Correct the file that --with names. Nothing was run."
        raise
    # A misspelt key is only a warning, and would pass for a change that has no effect.
    for warning in (each for each in loaded.warnings if each not in settings.loaded.warnings):
        say(f"warning: {path}: {warning}", stderr=True)
    return loaded.config


def _print(result: Backtest, most: int | None) -> None:
    if not result.slots:
        when = f"since {moment(result.since)}" if result.since else "yet"
        say(f"No slot has run {when}, so there is nothing to try a config on.")
        return
    listed = [each for each in result.slots if each.status != "same"]
    shown = [each for each in listed if each.differs][-most:] if most else listed
    if shown:
        print_table(("Slot", "Target", "Really", "In the trial"), map(_row, shown))
        say("")
    headings = ("Target", "Slots", "Changed", "Unknown", "Empty", "Dropped", "Added")
    print_table(headings, map(_totals, result.targets))
    for each in (each for each in result.targets if each.reserve):
        first, last = each.reserve[0], each.reserve[-1]
        top = max(max(day.real, day.trial or 0) for day in each.reserve)
        say(f"\nThe reserve of {each.target_id}, from {first.day} to {last.day}:")
        say(f"  really        {_sparkline([day.real for day in each.reserve], top)}")
        say(f"  in the trial  {_sparkline([day.trial for day in each.reserve], top)}")
    say("")
    for line in (*words.summary(result.totals), *words.first_unknowns(result.slots), *result.notes):
        say(line)
    if len(shown) < len(listed):
        say(f"--limit 0 lists all {count(len(listed), 'changed or unknown slot')}.")


def _row(slot: SlotComparison) -> tuple[object, ...]:
    trial = slot.trial or slot.estimate or []
    notes = [f"Unknown: {slot.why_unknown}"] if slot.why_unknown else []
    for picks in (slot.real, trial):
        is_real = picks is slot.real
        notes += [f"{p.work.id}: {words.reason(p, is_real=is_real)}" for p in picks if p.why]
    tried = _works(trial)
    if slot.trial is None:
        tried = "unknown" if slot.estimate is None else f"unknown; by estimate:\n{tried}"
    really = "failed" if slot.has_failed else _works(slot.real)
    return (slot.slot_id, slot.target_id, really, tried, *notes)


def _works(picks: list[PickedWork]) -> str:
    lines = (
        f"{each.work.id} {shortened(each.work.title, 16)} ({words.REVIEWS[each.review].text})"
        for each in picks
    )
    return "\n".join(lines) or "empty"


def _totals(each: TargetTotals) -> tuple[object, ...]:
    known = each.known
    empty = f"{known.empty_really} → {known.empty_in_trial}"
    works = words.works(known.dropped), sum(known.added.values())
    return (each.target_id, each.slots, known.changed, each.unknown, empty, *works)


def _sparkline(sizes: list[int | None], top: int) -> str:
    steps = (len(_BARS) - 1) / (top or 1)
    bars = "".join("?" if size is None else _BARS[round(size * steps)] for size in sizes)
    return f"{bars}  ends {'unknown' if sizes[-1] is None else f'at {sizes[-1]}'}"
