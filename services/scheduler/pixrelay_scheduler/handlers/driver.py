"""Turns what a slot has recorded into passes, requests, notices and its public outcome."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from pixrelay_scheduler.handlers.budget_line import BudgetLine
from pixrelay_scheduler.handlers.outcome_log import (
    log_budget_wait,
    log_cell_end,
    log_fallback,
    log_outcome,
    log_stop,
)
from pixrelay_scheduler.handlers.worker import request_again
from pixrelay_scheduler.jobs import views
from pixrelay_scheduler.schedules.decider import CountEnd, CountOpening
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_scheduler.schedules.uptime import Uptime
from pixrelay_scheduler.slots import notices, requests
from pixrelay_scheduler.slots.commands import Reconcile
from pixrelay_scheduler.slots.deadlines import deadline
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import Slots, request_once
from pixrelay_scheduler.system_errors import origins, taxonomy
from pixrelay_scheduler.system_errors.recording import record_for
from pixrelay_shared.eventlog.consumers import DONE, Handled, Later
from pixrelay_shared.eventlog.log import append_once, last_event
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.request import Request, RequestWithdrawn
from pixrelay_shared.events.slot import (
    FallbackAdvanced,
    FilesStored,
    OutcomeApplied,
    PassEnded,
    RunRequested,
    SelectionDeferred,
    SlotClaimed,
    SlotFinished,
    SlotInterrupted,
    SlotOpened,
    WorkDropped,
)
from pixrelay_shared.events.values import Failure
from pixrelay_shared.runtime import Runtime

_FIRST_LOOK = timedelta(seconds=4)
_TURN_CHECK = timedelta(seconds=30)


@dataclass
class SlotDriver:
    """Handles each event of a slot, by doing what the event calls for."""

    runtime: Runtime
    slots: Slots
    uptime: Uptime

    def __post_init__(self) -> None:
        self._budget_line = BudgetLine(self.runtime, self.slots)

    async def handle(self, record: Record) -> Handled:
        now = self.runtime.clock.now()
        match event := record.event:
            case SlotOpened() if await self._has_outlived_its_slot(record, event):
                pass
            case SlotOpened():
                await self._record_refusals(record, event)
                slot = await self._reconcile(record)
                await self._request(record, views.callbacks(slot, record))
                if event.limits and event.limits.counts_openings:
                    await self._count(record, slot, CountOpening(event, record.seq))
                return await self._queue_pass(record, slot)
            case SlotClaimed():
                slot = await self._reconcile(record)
                await self._request(record, views.callbacks(slot, record))
                limit = deadline(slot, self.uptime.since)
                if limit and slot.claim == event:
                    return await self._watch_until(limit.at, record, slot)
            case FallbackAdvanced():
                slot = await self._reconcile(record)
                log_fallback(slot, event)
                return await self._queue_pass(record, slot)
            case SelectionDeferred() if event.is_for_budget:
                log_budget_wait(await self.slots.load(record.correlation_id), event)
            case PassEnded():
                return await self._queue_pass(record, await self._reconcile(record))
            case SlotInterrupted(failure=failure):
                slot = await self._reconcile(record)
                await self._record_interruption(record, slot, failure)
                await self._request(record, requests.withdrawals(slot))
                await self._request(record, notices.of_interruption(slot, failure, now))
            case WorkDropped() | FilesStored():
                slot = await self.slots.load(record.correlation_id, as_of=record.seq)
                if isinstance(event, FilesStored):  # first, so that no unused route delays it
                    await self._request(record, requests.deliveries(slot, event, now))
                cell, owners = slot.cells[event.target_id], self.slots.owners
                await owners.release_unused(slot, cell, cell.pick(event.pick), record.as_cause)
            case OutcomeApplied():
                slot = await self._reconcile(record)
                await self._request(record, notices.of_outcome(slot, event, now))
                log_cell_end(slot, event)
            case SlotFinished():
                await self._publish(record, event)
        return DONE

    async def _has_outlived_its_slot(self, record: Record, opened: SlotOpened) -> bool:
        """Tell a message that only watches a slot, which has finished. It reads just one event."""
        counts = opened.limits and opened.limits.counts_openings
        has_duties = counts or opened.request or any(cell.refusal for cell in opened.cells)
        if has_duties or self.runtime.clock.now() - record.time < _FIRST_LOOK:
            return False
        return bool(await last_event(self.runtime.log, record.subject, SlotFinished))

    async def _record_refusals(self, record: Record, opened: SlotOpened) -> None:
        for cell in opened.cells:
            if cell.refusal:
                diagnosis = taxonomy.of_failure(cell.refusal, "config")
                await record_for(self.runtime.log, record, origins.of_cell(opened, cell), diagnosis)

    async def _record_interruption(self, record: Record, slot: Slot, failure: Failure) -> None:
        if failure.reason != "cancelled_by_consumer":
            diagnosis = taxonomy.of_failure(failure, "run")
            await record_for(self.runtime.log, record, origins.of_slot(slot.opened), diagnosis)

    async def _queue_pass(self, record: Record, slot: Slot) -> Handled:
        """Request the slot's next pass, and keep the message to enforce the queue's time limit."""
        if slot.claim or not slot.to_select:
            return DONE
        limit = deadline(slot, self.uptime.since)
        until = limit.at if limit else self.runtime.clock.now() + _TURN_CHECK
        not_yet = await self._request_pass(slot, record.as_cause)
        return not_yet or await self._watch_until(until, record, slot)

    async def _request_pass(self, slot: Slot, cause: Cause) -> Later | None:
        if slot.due_at > self.runtime.clock.now():
            return Later(slot.due_at)
        if await self._budget_line.holds(slot) or await self._is_out_of_turn(slot):
            return Later(self.runtime.clock.now() + _TURN_CHECK)
        run = RunRequested(slot_id=slot.id, pass_number=slot.pass_number)
        if self.runtime.clock.now() - slot.due_at < _FIRST_LOOK:
            await append_once(self.runtime.log, subjects.run(slot.id, run.pass_number), run, cause)
        else:  # it has most likely been requested
            await request_again(self.runtime.log, slot, cause)
        return None

    async def _is_out_of_turn(self, slot: Slot) -> bool:
        """Tell a slot of a backfill that must wait, so that no backfill fills the run queue."""
        if not (slot.opened.turn and (after := slot.opened.turn.after)):
            return False
        return not (await self.slots.load(after)).finished

    async def _watch_until(self, limit: datetime, record: Record, slot: Slot) -> Later:
        """Look again at growing intervals, so that a quick slot soon leaves the system idle.

        They grow faster in the queue, where a thousand slots may wait while a few run.
        """
        now = self.runtime.clock.now()
        if slot.claim and now - record.time >= _FIRST_LOOK:
            await request_again(self.runtime.log, slot, record.as_cause)
        wait = now - record.time if slot.claim else 4 * (now - slot.due_at)
        return Later(min(limit, now + max(wait, _FIRST_LOOK)))

    async def _publish(self, record: Record, finished: SlotFinished) -> None:
        slot = await self.slots.load(record.correlation_id, as_of=record.seq)
        await self._request(record, requests.summaries(slot, finished))
        outcomes = views.refetch_outcomes(slot, finished)
        await self._request(record, outcomes + views.callbacks(slot, record))
        if slot.opened.limits:
            await self._count(record, slot, CountEnd(slot.opened, finished, record.seq))
        # Last, so that whoever sees the outcome finds all of the slot's requests in the log.
        outcome = requests.outcome(slot, finished)
        subject = subjects.outcome(outcome.schedule_id, slot.id)
        if await append_once(self.runtime.log, subject, outcome, record.as_cause):
            log_outcome(outcome)
        # The next slot of a backfill would find its turn by itself, but only at its next check.
        before = slot.opened.turn and slot.opened.turn.before
        if before and (following := await self.slots.find(before)) and following.to_select:
            await self._request_pass(following, Cause(following.id, record.id))

    async def _count(self, record: Record, slot: Slot, count: CountOpening | CountEnd) -> None:
        schedule_id, statuses = slot.opened.schedule_id, ScheduleStatuses(self.runtime.log)
        if isinstance(count, CountEnd) and await self._is_before_a_success(count):
            status = await statuses.load(schedule_id)
        else:
            status = await statuses.execute(schedule_id, count, record.as_cause)
        if isinstance(count, CountEnd):
            await self._request(record, notices.of_schedule(slot, status, self.runtime.clock.now()))
            log_stop(slot, status)

    async def _is_before_a_success(self, end: CountEnd) -> bool:
        """Tell a failure that is handled after a later success, which left no trace."""
        if end.finished.business_status != "failed":
            return False
        last = await self.runtime.log.last(subjects.under("outcome", end.slot.schedule_id))
        if not (last and isinstance(later := last.event, SlotOutcome)):
            return False
        is_counted = later.kind == "scheduled" and later.trigger != "backfill"
        is_later = is_counted and later.finished_at > end.finished.at
        return is_later and later.business_status != "failed"

    async def _request(self, record: Record, wanted: Iterable[Request | RequestWithdrawn]) -> None:
        await request_once(self.runtime.log, wanted, record.as_cause)

    async def _reconcile(self, record: Record) -> Slot:
        now = self.runtime.clock.now()
        command = Reconcile(at=now, awake_since=self.uptime.since)
        # A message that has been put off returns to see what has happened since, so it must read.
        as_of = record.seq if now - record.time < _FIRST_LOOK else None
        return await self.slots.execute(
            record.correlation_id, command, record.as_cause, as_of=as_of
        )
