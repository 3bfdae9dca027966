"""`pixrelay explain`: a work's story, or why a slot picked one work and not another."""

from collections.abc import Iterator
from typing import Annotated

from cyclopts import Parameter

from pixrelay.commands.candidates import print_candidates
from pixrelay.commands.output import present, say
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, Settings, find_settings
from pixrelay_scheduler.reports.explain import Explanation, WorkExplanation, explain_slot
from pixrelay_scheduler.reports.slots import find_slot
from pixrelay_scheduler.reports.story import Story, read_stories
from pixrelay_scheduler.reports.works import named_work, parse_work
from pixrelay_shared.config.addresses import parse_address
from pixrelay_shared.events import words
from pixrelay_shared.events.values import WorkSummary
from pixrelay_shared.text import count, printable


def explain(
    slot: Annotated[str, Parameter(name="SLOT-OR-WORK")],
    work: str | None = None,
    /,
    *,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> None:
    """Tell a work's whole story, or say why a slot picked its works. Pixiv is not asked.

    Parameters
    ----------
    slot
        A work's id or its URL on Pixiv, or a slot's id as `pixrelay slots` lists it.
    work
        After a slot, a work: say what that slot made of it.
    """
    if work is None and (named_work(slot) or ("@" not in slot and parse_address(slot))):
        _tell_story(find_settings(where), slot, json)
        return
    work_type, work_id = (None, None) if work is None else parse_work(work)

    async def read(backend: Backend) -> Explanation:
        found = await find_slot(backend.log, slot, backend.nats, backend.settings.namespace)
        return await explain_slot(backend.log, found, work_type, work_id)

    explanation = with_backend(find_settings(where), read, database=False, checks_log=False)
    present(explanation, _print_slot, json)


def _tell_story(settings: Settings, work: str, json: bool) -> None:
    work_type, work_id = parse_work(work)

    async def read(backend: Backend) -> list[Story]:
        return await read_stories(backend.log, backend.query, settings.config, work_type, work_id)

    def print_all(stories: list[Story]) -> None:
        for number, story in enumerate(stories):
            _print_story(story, gap="\n" if number else "")
        if not stories:
            _say(f"{work_type or 'work'} {work_id} was never sent, and no slot has listed it.")

    present(with_backend(settings, read), print_all, json)


def _print_story(story: Story, gap: str) -> None:
    by = f" by {story.work.author} ({story.work.author_id})" if story.work.author else ""
    _say(f"{gap}{_name(story.work)}{by}", style="bold")
    _say(story.url)
    _say(story.answer, style="bold")
    for block in story.blocks:
        _say(f"It is blocked: {block.account}")
    if imported := story.imported:
        where = ", ".join(route or "disk" for route in imported.routes)
        held = "every route" if imported.everywhere else where
        _say(f"\nAn import from PixivFlow counts it as done on {held}.")
    for each in story.encounters:
        kind = "" if each.kind == "scheduled" else f" ({words.KINDS[each.kind]})"
        opened = f"{words.moment(each.at)}, {each.slot_id}{kind}"
        _say(f"\n{opened}, target {each.target_id}", style="bold")
        if each.actor:
            _say(f"  Opened by {each.actor}")
        for line in _account(each.explanation):
            _say(f"  {line}")
    if story.other_listings:
        _say(f"\nIt was listed and not picked {count(story.other_listings, 'more time')}.")


def _print_slot(explanation: Explanation) -> None:
    outcome = words.SLOTS[explanation.business_status or explanation.status]
    _say(f"{explanation.slot_id}: {outcome}", style="bold")
    for target in explanation.targets:
        _say(f"\n{target.target_id}: {words.CELLS[target.status]}", style="bold")
        if target.failure:
            _say(words.sentence(words.cause(target.failure)))
            if target.failure.reason == "budget_exhausted":
                _say(target.failure.remedy)
        if target.work:
            _print_work(target.work)
            if not target.work.won and target.winners:
                _say(f"Picked instead: {', '.join(_name(each.work) for each in target.winners)}")
            continue
        if explanation.work_id is not None:
            _say(f"{explanation.work_id} was never listed in this search for {target.work_type}s.")
        for each in target.searched:
            fates = f": {words.tallied(each.fates)}" if each.fates else ""
            _say(f"Stage {each.stage}, {each.order}, listed {each.listed}{fates}")
            if each.ranking and each.ranking.fault:
                _say(f"  {words.sentence(each.ranking.fault)}")
        if not target.searched:
            _say("No scan is recorded.")
        for winner in target.winners if explanation.work_id is None else ():
            _print_work(winner)


def _print_work(explained: WorkExplanation) -> None:
    _say(f"\n{_name(explained.work)} {'won' if explained.won else 'was not picked'}.")
    for line in _account(explained):
        _say(f"  {line}")
    picked = next((turn for turn in explained.turns if turn.candidate.fate == "picked"), None)
    if picked and picked.skipped:
        _say("\nSkipped just before it:")
        print_candidates(picked.skipped)


def _account(explained: WorkExplanation) -> Iterator[str]:
    for turn in explained.turns:
        score = "" if turn.score is None else f", with a score of {turn.score:g}"
        yield f"Stage {turn.stage}, {turn.order}: number {turn.position} of {turn.listed}{score}"
        yield f"  {words.FATES[turn.candidate.fate].title}: {turn.reason}"
        if turn.forecast:
            yield f"  {turn.forecast}"
        if rival := turn.overtook:
            yield f"  It overtook {_name(rival.work)}, which was {rival.forecast}"
    if not explained.turns:
        yield "It was locked by a scan that has not been recorded: it is running, or was cut short."
    if explained.dropped:
        yield f"It was locked, then dropped: {explained.dropped}"
    if explained.is_only_downloaded:
        yield "It was downloaded. The target has no route."
    for sent in explained.deliveries:
        yield sent.account


def _name(work: WorkSummary) -> str:
    return f'{work.type} {work.id} "{work.title}"' if work.title else f"{work.type} {work.id}"


def _say(text: str, style: str = "") -> None:
    """Print one line. A newline that does not lead comes from Pixiv or a user, and is escaped."""
    gap = "\n" if text.startswith("\n") else ""
    say(gap + printable(text.removeprefix(gap)), style=style)
