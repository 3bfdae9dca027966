"""Decides what a command does to a slot."""

from datetime import timedelta
from typing import assert_never

from pixrelay_scheduler.slots import reasons
from pixrelay_scheduler.slots.commands import (
    Claim,
    Command,
    Drop,
    EndScan,
    Interrupt,
    Lock,
    Reconcile,
    Settle,
    Store,
    WorkerCommand,
)
from pixrelay_scheduler.slots.conclusions import next_conclusion
from pixrelay_scheduler.slots.deadlines import deadline
from pixrelay_scheduler.slots.state import Cell, Slot, evolve, opened
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.aggregates import Decider
from pixrelay_shared.events.slot import (
    DeliverySettled,
    FilesStored,
    SelectionDeferred,
    SelectionEnded,
    SlotClaimed,
    SlotEvent,
    SlotInterrupted,
    SlotOpened,
    WorkDropped,
    WorkLocked,
)
from pixrelay_shared.events.values import Failure
from pixrelay_shared.pacing.usage import next_day
from pixrelay_shared.text import count

MOST_CLAIMS_WITHOUT_PROGRESS = 5
MOST_BUDGETS_WITHOUT_A_WORK = 3

_STALLED = Failure(
    "stalled_no_heartbeat",
    f"{MOST_CLAIMS_WITHOUT_PROGRESS} workers in turn took the slot and died without progress",
    "Look for crashes, an out-of-memory kill or lost connections to NATS in the scheduler's log.",
)


def decide(slot: Slot, command: Command) -> list[SlotEvent]:
    """Return the command's own event, if any, and the conclusions before and after it."""
    events: list[SlotEvent] = []
    responded = False
    while not slot.finished:
        event = next_conclusion(slot, command.at)
        if event is None and not responded:
            event, responded = _respond(slot, command), True
        if event is None:
            break
        if event in events:  # it changed nothing, and would follow for ever
            raise PixrelayError(
                f"the events of slot {slot.id} contradict each other",
                remedy="Something wrote to its subject without a fence. Check who may publish "
                "to the stream, and run `pixrelay doctor`.",
            )
        events.append(event)
        slot = evolve(slot, event)
    return events


def _respond(slot: Slot, command: Command) -> SlotEvent | None:
    match command:
        case Claim():
            return _claim(slot, command)
        case Lock() | Drop() | Store() | EndScan():
            cell = slot.cells[command.target_id]
            holds_cell = slot.is_held_by(command.worker) and cell in slot.to_select
            return _select(slot, cell, command) if holds_cell else None
        case Settle():
            return _settle(slot.cells[command.target_id], command)
        case Interrupt(failure=failure):
            return None if slot.interrupted == failure else SlotInterrupted(failure=failure)
        case Reconcile(at=now, awake_since=awake_since):
            limit = deadline(slot, awake_since)
            return SlotInterrupted(failure=limit.failure) if limit and limit.at <= now else None
        case _:
            assert_never(command)


def _claim(slot: Slot, command: Claim) -> SlotEvent | None:
    is_due = command.pass_number == slot.pass_number and slot.to_select
    if not is_due or slot.is_held_by(command.worker):
        return None
    if slot.claims_without_progress >= MOST_CLAIMS_WITHOUT_PROGRESS:
        return SlotInterrupted(failure=_STALLED)
    return SlotClaimed(
        claim=slot.claims + 1, pass_number=slot.pass_number, worker=command.worker, at=command.at
    )


def _select(slot: Slot, cell: Cell, command: WorkerCommand) -> SlotEvent | None:
    match command:
        case Lock(pick=number, work=work, ranking_date=day):
            # A resumed scan may find a better work. The open pick stands, and is finished first.
            has_room = cell.wanted > 0 and not any(pick.is_open for pick in cell.picks)
            if not has_room or number != len(cell.picks) + 1:
                return None
            return WorkLocked(target_id=cell.id, pick=number, work=work, ranking_date=day)
        case Drop(pick=number) | Store(pick=number) if not cell.pick(number).is_open:
            return None
        case Drop(pick=number):
            return WorkDropped(
                target_id=cell.id,
                pick=number,
                work_id=cell.pick(number).work.id,
                code=command.code,
                why=command.why,
                rule=command.rule,
            )
        case Store(pick=number, routes=routes, parcel=parcel):
            work_id = cell.pick(number).work.id
            return FilesStored(
                target_id=cell.id, pick=number, work_id=work_id, routes=routes, parcel=parcel
            )
        case EndScan():
            return _end_scan(slot, cell, command) if command.stage == cell.stage else None
        case _:
            assert_never(command)


def _end_scan(slot: Slot, cell: Cell, command: EndScan) -> SlotEvent:
    failure, delays = command.failure, slot.opened.rules.retry_delays_ms
    retry_at = None
    if failure and failure.reason == "budget_exhausted":
        if too_costly := _too_costly(cell, command):
            failure = too_costly
        else:
            retry_at = next_day(command.at)
    elif failure and _may_pass(slot, failure) and cell.deferrals < len(delays):
        retry_at = command.at + timedelta(milliseconds=delays[cell.deferrals])
    if failure and retry_at:
        return SelectionDeferred(
            target_id=cell.id, scan=command.scan, failure=failure, at=command.at, retry_at=retry_at
        )
    return SelectionEnded(
        target_id=cell.id, stage=cell.stage, scan=command.scan, failure=failure, at=command.at
    )


def _too_costly(cell: Cell, command: EndScan) -> Failure | None:
    """Give up a scan that no day is enough for, or it would take every day's budget for ever."""
    costs = (*cell.fruitless_requests, command.scan.api_requests)
    if (budget := command.budget) is None:
        return None
    # No scan counts as more than one budget, or lowering that would end a scan at once.
    if sum(min(cost, budget) for cost in costs) < MOST_BUDGETS_WITHOUT_A_WORK * budget:
        return None
    return Failure(
        "configuration_error",
        f"the target needs more than the daily budget of {count(budget, 'Pixiv request')}: "
        f"it has spent {sum(costs)} without finishing",
        "Raise network.dailyRequestBudget, or give the target fewer tags, artists or days to read.",
    )


def _may_pass(slot: Slot, failure: Failure) -> bool:
    """A refused token would use up every occurrence of a backfill, so that waits for a new one."""
    waits_for_a_token = slot.opened.trigger == "backfill" and failure.reason == "auth_failed"
    return reasons.is_retryable(failure.reason) or waits_for_a_token


def _settle(cell: Cell, command: Settle) -> SlotEvent | None:
    pick = cell.pick(command.pick)
    earlier = pick.settled.get(command.route)
    # A retried dead letter may still improve an open cell. It never reopens one that has ended.
    improves = earlier is None or (earlier.result == "failed" and command.result != "failed")
    if cell.outcome or not improves:
        return None
    return DeliverySettled(
        target_id=cell.id,
        pick=pick.number,
        work_id=pick.work.id,
        route=command.route,
        result=command.result,
        failure=command.failure,
    )


def _evolve_any(slot: Slot | None, event: SlotEvent) -> Slot | None:
    if isinstance(event, SlotOpened):
        return opened(event)
    return slot and evolve(slot, event)


SLOT: Decider[Slot | None, Command, SlotEvent] = Decider(
    initial=None,
    evolve=_evolve_any,
    decide=lambda slot, command: decide(slot, command) if slot else [],
)
