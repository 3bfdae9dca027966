"""Carries the end of each delivery back to its slot, and publishes it."""

from dataclasses import dataclass

from pixrelay_scheduler.handlers.sweeper import Sweeper
from pixrelay_scheduler.slots import notices
from pixrelay_scheduler.slots.commands import Settle
from pixrelay_scheduler.slots.requests import pick_of
from pixrelay_scheduler.slots.state import BLOCKED, Slot
from pixrelay_scheduler.slots.store import Slots, request_once
from pixrelay_scheduler.system_errors import origins, taxonomy
from pixrelay_scheduler.system_errors.recording import record_for, resolve_for
from pixrelay_shared.eventlog.consumers import DONE, Handled
from pixrelay_shared.eventlog.log import append_once
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import (
    AttemptFailed,
    AttemptStarted,
    DeliveryConfirmed,
    DeliveryDeadLettered,
    DeliveryDiscarded,
    DeliveryDuplicate,
    DeliveryRetried,
    Ending,
)
from pixrelay_shared.events.error import Diagnosis, Origin
from pixrelay_shared.events.outcome import DeliveryOutcome, DeliveryResult
from pixrelay_shared.events.slot import Settlement
from pixrelay_shared.events.values import DeliveryId, Failure, WorkSummary
from pixrelay_shared.runtime import Runtime

_Answered = AttemptFailed | DeliveryConfirmed | DeliveryDuplicate | DeliveryDeadLettered

_FOR_THE_SLOT: dict[DeliveryResult, Settlement] = {
    "confirmed": "confirmed",
    "duplicate": "duplicate",
    "dead": "failed",
    "discarded": "failed",
}


@dataclass
class Settlements:
    """Handles the events of deliveries: it settles the pick, and frees its work and its files."""

    runtime: Runtime
    slots: Slots
    sweeper: Sweeper

    async def handle(self, record: Record) -> Handled:
        ending = record.event
        if not isinstance(ending, Ending | DeliveryRetried):
            return DONE
        stored = await self.runtime.log.read(record.subject)
        earlier = [each for each in stored if each.seq < record.seq]
        if isinstance(ending, DeliveryDeadLettered):
            await record_for(self.runtime.log, record, *await self._error_of(ending))
        elif earlier:
            await self._resolve_dead_letter(earlier[-1], record)
        if not isinstance(ending, Ending) or ending.delivery.lane != "work":
            return DONE
        delivery = ending.delivery
        slot = await self.slots.load(delivery.slot_id)
        cell = slot.cells[delivery.target_id]
        pick = pick_of(cell, delivery)
        result, failure = _result(ending)
        settle = Settle(
            at=self.runtime.clock.now(),
            target_id=cell.id,
            pick=pick.number,
            route=delivery.route,
            result=_FOR_THE_SLOT[result],
            failure=failure,
        )
        if isinstance(ending, DeliveryDeadLettered):
            told = notices.of_dead_letter(slot, ending, settle.at)
            await request_once(self.runtime.log, told, record.as_cause)
        # Before the slot hears of it, so that a slot's outcome follows those of its deliveries.
        await self._publish(record, ending, earlier, slot, pick.work)
        await self.slots.execute(slot.id, settle, record.as_cause)
        if isinstance(ending, DeliveryDiscarded) and not ending.may_have_arrived:
            await self.slots.owners.release(slot, cell, pick, delivery.route, record.as_cause)
        await self.sweeper.after_settlement(slot, cell, pick)
        return DONE

    async def _publish(
        self, record: Record, ending: Ending, earlier: list[Record], slot: Slot, work: WorkSummary
    ) -> None:
        """Publish the outcome as of this ending, so that a repeat names the same subject."""
        history = [*(each.readable() for each in earlier), ending]
        remote_ids = [each.answer.remote_id for each in history if isinstance(each, _Answered)]
        remote_ids += [ending.remote_id] if isinstance(ending, DeliveryConfirmed) else []
        delivery = ending.delivery
        result, failure = _result(ending)
        outcome = DeliveryOutcome(
            slot_id=slot.id,
            schedule_id=slot.opened.schedule_id,
            target_id=delivery.target_id,
            route=delivery.route,
            work=work,
            result=result,
            number=sum(isinstance(each, Ending) for each in history),
            remote_id=next(filter(None, reversed(remote_ids)), None),
            failure=failure,
            attempts=max((e.tries for e in history if isinstance(e, AttemptStarted)), default=0),
            settled_at=record.time,
            uncertain=isinstance(ending, DeliveryDeadLettered) and ending.uncertain,
        )
        subject = subjects.settled(
            delivery.route, slot.id, delivery.target_id, delivery.item, outcome.number
        )
        await append_once(self.runtime.log, subject, outcome, record.as_cause)

    async def _resolve_dead_letter(self, before: Record, cure: Record) -> None:
        """Close the error of the dead letter that `cure` ends, if the event before it is one."""
        if isinstance(before.event, DeliveryDeadLettered):
            origin, diagnosis, _ = await self._error_of(before.event)
            await resolve_for(self.runtime.log, before, origin, diagnosis, cure=cure)

    async def _error_of(self, dead: DeliveryDeadLettered) -> tuple[Origin, Diagnosis, int | None]:
        delivery = dead.delivery
        origin, work_id = await self._origin_of(delivery)
        detail = f"{delivery.item} to {delivery.route}: {dead.failure.detail}"
        failure = Failure(dead.failure.reason, detail, dead.failure.remedy)
        diagnosis = taxonomy.of_failure(failure, "delivery", dead.answer.http_status)
        return origin, diagnosis, work_id

    async def _origin_of(self, delivery: DeliveryId) -> tuple[Origin, int | None]:
        """Return where a delivery comes from, and the id of its work if it is one."""
        if not delivery.slot_id:  # a subscriber's event that belongs to no slot
            return origins.of_slot_id(""), None
        slot = await self.slots.load(delivery.slot_id)
        cell = slot.cells.get(delivery.target_id)
        origin = origins.of_cell(slot.opened, cell.plan) if cell else origins.of_slot(slot.opened)
        return origin, pick_of(cell, delivery).work.id if cell and delivery.lane == "work" else None


def _result(ending: Ending) -> tuple[DeliveryResult, Failure | None]:
    match ending:
        case DeliveryConfirmed():
            return "confirmed", None
        case DeliveryDuplicate():
            return "duplicate", None
        case DeliveryDeadLettered(failure=failure):
            return "dead", failure
        case DeliveryDiscarded(why=why, is_blocked=True):
            return "discarded", Failure(BLOCKED, why)
        case DeliveryDiscarded(why=why):
            return "discarded", Failure("delivery_abandoned", why)
