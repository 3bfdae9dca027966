"""`pixrelay explain`: why a slot picked one work and not another."""

from collections.abc import Iterator

from pixrelay.commands.candidates import in_words, print_candidates, reason
from pixrelay.commands.output import plain, present, say
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, find_settings
from pixrelay_scheduler.reports.explain import (
    Explanation,
    PastOwner,
    WorkExplanation,
    explain_slot,
)
from pixrelay_scheduler.reports.slots import find_slot
from pixrelay_scheduler.reports.works import parse_work
from pixrelay_shared.events.values import WorkSummary
from pixrelay_shared.text import count, printable


def explain(
    slot: str, work: str | None = None, /, *, json: Json = False, where: PathOptions = DEFAULT_PATHS
) -> None:
    """Say why a slot picked its works, or what it made of one work. Pixiv is not asked.

    Parameters
    ----------
    slot
        The slot's id, as `pixrelay slots` lists it.
    work
        A work's id, or its URL on Pixiv.
    """
    work_type, work_id = (None, None) if work is None else parse_work(work)

    async def read(backend: Backend) -> Explanation:
        found = await find_slot(backend.log, slot, backend.nats, backend.settings.namespace)
        return await explain_slot(backend.log, found, work_type, work_id)

    explanation = with_backend(find_settings(where), read, database=False, checks_log=False)
    present(explanation, _print, json)


def _print(explanation: Explanation) -> None:
    _say(f"{explanation.slot_id}: {explanation.status}", style="bold")
    for target in explanation.targets:
        failure = target.failure and f" ({target.failure.reason}: {target.failure.detail})"
        _say(f"\n{target.target_id}: {target.status}{failure or ''}", style="bold")
        if target.work:
            _print_work(target.work)
            if not target.work.won and target.winners:
                _say(f"Picked instead: {', '.join(_name(each.work) for each in target.winners)}")
            continue
        if explanation.work_id is not None:
            _say(f"{explanation.work_id} was never listed in this search for {target.work_type}s.")
        for each in target.searched:
            fates = f": {in_words(each.fates)}" if each.fates else ""
            _say(f"Stage {each.stage}, {each.source}, listed {each.listed}{fates}")
        if not target.searched:
            _say("No scan is recorded.")
        for winner in target.winners if explanation.work_id is None else ():
            _print_work(winner)


def _print_work(explained: WorkExplanation) -> None:
    _say(f"\n{_name(explained.work)} {'won' if explained.won else 'was not picked'}.")
    for turn in explained.turns:
        each = turn.candidate
        place = f"number {turn.position} of {turn.listed} in turn, score {each.score:g}"
        _say(f"  Stage {turn.stage}, {turn.source}: {place}")
        _say(f"    {each.fate}: {reason(each)}")
        for owner in turn.held_by:
            _say(f"    {_ownership(owner)}")
    for line in _after_the_scan(explained):
        _say(f"  {line}")
    picked = next((turn for turn in explained.turns if turn.candidate.fate == "picked"), None)
    if picked and picked.before:
        _say("\nBefore it in turn:")
        print_candidates(picked.before)


def _after_the_scan(explained: WorkExplanation) -> Iterator[str]:
    if not explained.turns:
        yield "It was locked by a scan that has not been recorded: it is running, or was cut short."
    if explained.dropped:
        yield f"It was locked, then dropped: {explained.dropped}"
    if explained.won and not explained.deliveries:
        yield "It was downloaded. The target has no route."
    for sent in explained.deliveries:
        last = f": {sent.last}" if sent.last else ""
        yield f"To {sent.route}: {sent.status} after {count(sent.attempts, 'attempt')}{last}"


def _ownership(owner: PastOwner) -> str:
    where = f"on {owner.route or 'disk'}"
    if owner.slot_id is None:
        return f"PixivFlow had it {where}, by the import of {plain(owner.since)}"
    return f"{owner.slot_id} ({owner.target_id}) had it {where} since {plain(owner.since)}"


def _name(work: WorkSummary) -> str:
    return f'{work.type} {work.id} "{work.title}"' if work.title else f"{work.type} {work.id}"


def _say(text: str, style: str = "") -> None:
    """Print one line. A newline that does not lead comes from Pixiv or a user, and is escaped."""
    gap = "\n" if text.startswith("\n") else ""
    say(gap + printable(text.removeprefix(gap)), style=style)
