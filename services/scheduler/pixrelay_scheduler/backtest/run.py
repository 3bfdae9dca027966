"""Follows the log from its start, and tries each cell once its real selection has ended."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import aclosing
from datetime import datetime

from msgspec import convert
from msgspec.structs import asdict

from pixrelay_scheduler.backtest.changes import Changes, Settings
from pixrelay_scheduler.backtest.facts import Facts, Setbacks
from pixrelay_scheduler.backtest.ledger import Ledger, route_names
from pixrelay_scheduler.backtest.lineup import Lineup
from pixrelay_scheduler.backtest.older import likely_settings
from pixrelay_scheduler.backtest.past import PastCell, PastSlot, Start
from pixrelay_scheduler.backtest.reserves import ReserveSizes
from pixrelay_scheduler.backtest.results import (
    Backtest,
    PickedWork,
    SlotComparison,
    TargetTotals,
    totals,
)
from pixrelay_scheduler.backtest.trial import Courses, Trial
from pixrelay_scheduler.backtest.unseen_tags import UnseenTags
from pixrelay_scheduler.selection.history import ReserveRecord
from pixrelay_scheduler.selection.reading import SharedSettings
from pixrelay_scheduler.slots.plan import target_of
from pixrelay_scheduler.slots.state import opened
from pixrelay_shared.blocks import decider as blocks
from pixrelay_shared.config.problems import did_you_mean, quoted
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.integrity import unbroken_batches
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.events.block import BlockEvent
from pixrelay_shared.events.findings import (
    AiMetadataFound,
    LanguageDetected,
    LookalikeFound,
    SettingsUsed,
    TagsDiscovered,
)
from pixrelay_shared.events.history import ReserveImported
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.slot import (
    FilesStored,
    PassEnded,
    SlotEvent,
    SlotFinished,
    SlotOpened,
)
from pixrelay_shared.events.work import Owner, WorkReleased
from pixrelay_shared.text import count, printable

Progress = Callable[[int, int], None]

_KINDS_READ = ("slot.", "scan.", "work.", "block.", "history.", "verdict.", "tags.", "settings.")


async def backtest(
    log: EventLog,
    changes: Changes,
    *,
    since: datetime | None = None,
    target_id: str | None = None,
    on_progress: Progress = lambda done, total: None,
) -> Backtest:
    """Try the changes on every slot that opened at or after `since`.

    `target_id` narrows only the report, since other targets take works from it. Progress is in
    events. The event loop gets a turn after each cell.
    """
    head = await log.head()
    last = await log.get(head) if head else None
    end = last.time if last else None
    run = _Run(changes, since, end, {})
    await _follow(log, head, run, on_progress)
    # A slot that counted on a work cannot be known if a later one found that the work fails.
    if not run.facts.trusted.isdisjoint(run.facts.setbacks):
        run = _Run(changes, since, end, run.facts.setbacks)
        await _follow(log, head, run, on_progress)
    return run.report(target_id)


async def _follow(log: EventLog, head: int, run: "_Run", on_progress: Progress) -> None:
    async with aclosing(unbroken_batches(log)) as batches:
        async for batch in batches:
            for record in batch:
                if record.seq <= head:
                    await run.read(record)
            on_progress(min(batch[-1].seq, head), head)
            await asyncio.sleep(0)
            if batch[-1].seq >= head:
                break
    run.finish_all()


class _Run:
    """The fold over the log."""

    def __init__(
        self, changes: Changes, since: datetime | None, end: datetime | None, setbacks: Setbacks
    ) -> None:
        self._changes, self._since = changes, since
        self.facts = facts = Facts(setbacks)
        self._courses = Courses(facts, Ledger(facts.imported), Ledger(facts.imported))
        self._ledgers = self._courses.real, self._courses.trial
        self._blocks: blocks.Blocks = ()
        self._shared: dict[str, SharedSettings | None] = {"": SharedSettings()}
        self._usual_targets = changes.today.targets_of(None)
        self._slots: dict[str, PastSlot] = {}
        self._running: dict[str, PastSlot] = {}
        self._sent: set[Owner] = set()
        """A pick also releases a work where it never sent it, which frees nothing in the trial."""
        self._trials: defaultdict[str, dict[str, Trial]] = defaultdict(dict)
        self._results: list[tuple[SlotComparison, frozenset[str]]] = []
        self._reserves = ReserveSizes(self._courses, end)
        self._lineup, self._unseen_tags = Lineup(changes), UnseenTags(changes)
        self._starts_to_learn = False
        self._assumed = self._unreadable = 0

    async def read(self, record: Record) -> None:
        self.facts.read(record)
        slot = self._slots.get(record.correlation_id)
        match event := record.event:
            case Unreadable() if record.subject.startswith(_KINDS_READ):
                self._unreadable += 1
                if slot and record.subject.startswith("slot."):  # its later events make no sense
                    self._finish(slot)
            case SlotOpened():
                start = Start(event.at, record.seq, self._blocks)
                self._slots[event.slot_id] = PastSlot(opened(event), start)
            case CandidatesScanned() if slot:
                slot.add(record, event)
                self._unseen_tags.read(event)
                self.facts.note_misfits(event, slot.state.cells[event.target_id].plan)
            case _ if slot and isinstance(event, SlotEvent):
                slot.read(record, event, self._blocks)
                self._running[slot.state.id] = slot
                if isinstance(event, FilesStored):
                    self._sent.update(slot.owners(event))
                if isinstance(event, PassEnded | SlotFinished):
                    await self._advance(slot)
                if isinstance(event, SlotFinished):
                    self._finish(slot)
            case AiMetadataFound() | LanguageDetected() | LookalikeFound() if slot:
                slot.findings[record.subject] = event
            case _:
                self._note(record)

    def _note(self, record: Record) -> None:
        """Take in an event that holds for the trial as it did in reality."""
        match event := record.event:
            case WorkReleased(by) if by in self._sent:
                for ledger in self._ledgers:
                    ledger.release(by)
            case _ if isinstance(event, BlockEvent):
                self._blocks = blocks.evolve(self._blocks, event)
            case SettingsUsed(digest=digest, settings=given):
                self._shared[digest] = None if given is None else convert(given, SharedSettings)
            case TagsDiscovered():
                for ledger in self._ledgers:
                    ledger.findings[record.subject] = event
            case ReserveImported():
                for ledger in self._ledgers:
                    ledger.bank(event.target_id, event.topic, [_imported(record, event)])
            case _:
                pass

    def finish_all(self) -> None:
        for slot in list(self._slots.values()):  # those whose deliveries still wait
            self._finish(slot)

    def report(self, target_id: str | None) -> Backtest:
        known = dict.fromkeys([*self._usual_targets, *(r.target_id for r, _ in self._results)])
        if target_id and target_id not in known:
            raise UsageError(
                printable(
                    f"there is no target {quoted(target_id)}{did_you_mean(target_id, known)}"
                ),
                remedy=f"The targets are {', '.join(known) or 'none'}.",
            )
        shown = [each for each in self._results if target_id in (None, each[0].target_id)]
        for result, routes in shown:
            self._tell_what_became_of(result, routes)
        slots = sorted((result for result, _ in shown), key=lambda each: each.at)
        by_target: dict[str, list[SlotComparison]] = {id: [] for id in known}
        for result in slots:
            by_target[result.target_id].append(result)
        notes = self._lineup.notes(id for id, own in by_target.items() if own)
        if slots:
            notes += self._unseen_tags.notes()
        if self._starts_to_learn and not self.facts.verdicts:
            notes.append(
                "The log has no verdicts, so learnFromReviews ranks by popularity. It needs a "
                "route with followReviews."
            )
        if self._assumed:
            notes.append(
                f"The log lacks the shared settings of {count(self._assumed, 'slot')}, such as "
                "the cool-down and the scan limit. Today's stand in for them."
            )
        if self._unreadable:
            notes.append(
                f"This version cannot read {count(self._unreadable, 'event')} that may bear on "
                "the picks, so any result may be wrong. `pixrelay doctor` says more."
            )
        return Backtest(
            since=self._since,
            notes=notes,
            totals=totals(slots),
            targets=[
                TargetTotals(target_id=id, reserve=self._reserves.days[id], **asdict(totals(own)))
                for id, own in by_target.items()
                if own
            ],
            slots=slots,
        )

    async def _advance(self, slot: PastSlot) -> None:
        trials = self._trials[slot.state.id]
        order = self._lineup.order(slot) if self._is_tried(slot) else list(slot.cells)
        for past in (slot.cells[id] for id in order):
            if past.state.selecting:  # it was deferred, and is tried when it has got through
                continue
            if is_new := past.id not in trials:
                trials[past.id] = self._trial(past)
            await trials[past.id].advance(self._contested(past))
            if is_new:
                if self._is_tried(slot):
                    self._reserves.measure(trials[past.id])
                await asyncio.sleep(0)

    def _finish(self, slot: PastSlot) -> None:
        del self._slots[slot.state.id]
        self._running.pop(slot.state.id, None)
        for trial in self._trials.pop(slot.state.id, {}).values():
            if self._is_tried(slot):
                self._results.append((trial.comparison(), route_names(trial.past.state.plan)))
        if self._is_tried(slot):
            self._lineup.read(slot)
        self.facts.note_setbacks(slot)
        slot.cells.clear()  # they refer to the slot, so its scans would wait for the collector

    def _is_tried(self, slot: PastSlot) -> bool:
        """An operator's sends stay as they were, and so does all before `since`."""
        event = slot.state.opened
        return event.kind != "send" and (self._since is None or event.at >= self._since)

    def _trial(self, past: PastCell) -> Trial:
        slot, target, digest = (
            past.slot.state.opened,
            target_of(past.state.plan),
            past.settings_digest,
        )
        is_tried = self._is_tried(past.slot)
        if (shared := None if digest is None else self._shared.get(digest)) is None:
            shared = likely_settings(past, self._changes.today)
            self._assumed += is_tried and bool(past.scans)
        was = Settings.of(target, shared, slot.rules.stages)
        if slot.kind in ("refetch", "recovery"):
            usual = self._usual_targets.get(past.id, target)
            now = self._changes.applied_to_a_job(past.id, was, usual, slot)
        else:
            self._usual_targets[past.id] = target
            now = self._changes.applied(past.id, was)
        self._starts_to_learn |= bool(is_tried and now and now.learns and not was.learns)
        return Trial(past, was, now, self._courses, self._lineup, is_tried=is_tried)

    def _contested(self, past: PastCell) -> dict[int, str]:
        """Return the works that other slots have really locked, and the trial has yet to judge."""
        routes = route_names(past.state.plan)
        return {
            pick.work.id: f"it ran beside {id}, and either may have taken {pick.work.id}"
            for id, other in self._running.items()
            if other is not past.slot
            for cell in other.state.cells.values()
            if cell.id not in self._trials[id] and not routes.isdisjoint(route_names(cell.plan))
            for pick in cell.picks
            if not pick.dropped
        }

    def _tell_what_became_of(self, result: SlotComparison, routes: frozenset[str]) -> None:
        courses = self._courses
        sides = (result.real, courses.trial), (result.trial or result.estimate or [], courses.real)
        for picks, other_side in sides:
            for pick in picks:
                self._review(pick, routes)
                holder = other_side.holder(routes, pick.work.type, pick.work.id)
                if pick.why and holder and holder.slot_id:
                    pick.moved_to = holder.slot_id
        for pick in result.real:
            pick.review = "no_verdict" if pick.review == "never_sent" else pick.review

    def _review(self, pick: PickedWork, routes: frozenset[str]) -> None:
        type, id, verdicts = pick.work.type, pick.work.id, self.facts.verdicts
        found = (verdicts.get((name, type, id)) for name in sorted(routes))
        was_sent = self._courses.real.holder(routes, type, id)
        pick.review = next(filter(None, found), "no_verdict" if was_sent else "never_sent")


def _imported(record: Record, event: ReserveImported) -> ReserveRecord:
    return ReserveRecord(
        slot_id="",
        at=record.time,
        listed=True,
        fate="passed_over",
        published=event.first_seen,
        work=event.work,
    )
