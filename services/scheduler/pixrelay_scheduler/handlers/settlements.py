"""Carries each delivery's end back to its slot, its claim and its files."""

from pixrelay_scheduler.handlers.sweeper import Sweeper
from pixrelay_scheduler.ledger import origins, taxonomy
from pixrelay_scheduler.ledger.recording import record_for
from pixrelay_scheduler.slots import notices
from pixrelay_scheduler.slots.commands import Settle
from pixrelay_scheduler.slots.requests import pick_of
from pixrelay_scheduler.store import Claims, Slots, claimant, request_once
from pixrelay_shared.clock import Clock
from pixrelay_shared.consumers import DONE, Handled
from pixrelay_shared.events.delivery import (
    DeliveryConfirmed,
    DeliveryDeadLettered,
    DeliveryDiscarded,
    DeliveryDuplicate,
)
from pixrelay_shared.events.slot import Settlement
from pixrelay_shared.events.values import Failure
from pixrelay_shared.log import EventLog
from pixrelay_shared.records import Record

Ending = DeliveryConfirmed | DeliveryDuplicate | DeliveryDeadLettered | DeliveryDiscarded


class Settlements:
    def __init__(
        self, log: EventLog, clock: Clock, slots: Slots, claims: Claims, sweeper: Sweeper
    ) -> None:
        self._log = log
        self._clock = clock
        self._slots = slots
        self._claims = claims
        self._sweeper = sweeper

    async def handle(self, record: Record) -> Handled:
        ending = record.event
        if isinstance(ending, DeliveryDeadLettered):
            await self._record_dead_letter(record, ending)
        if not isinstance(ending, Ending) or ending.delivery.lane != "work":
            return DONE
        delivery = ending.delivery
        slot = await self._slots.load(delivery.slot_id)
        cell = slot.cells[delivery.target_id]
        pick = pick_of(cell, delivery)
        result, failure = _result(ending)
        settle = Settle(
            at=self._clock.now(),
            target_id=cell.id,
            pick=pick.number,
            route=delivery.route,
            result=result,
            failure=failure,
        )
        if isinstance(ending, DeliveryDeadLettered):
            told = notices.of_dead_letter(slot, ending, settle.at)
            await request_once(self._log, told, record.as_cause)
        await self._slots.execute(slot.id, settle, record.as_cause)
        if isinstance(ending, DeliveryDiscarded) and not ending.may_have_arrived:
            await self._claims.release(claimant(slot, cell, pick, delivery.route), record.as_cause)
        await self._sweeper.after_settlement(slot, cell, pick)
        return DONE

    async def _record_dead_letter(self, record: Record, dead: DeliveryDeadLettered) -> None:
        delivery = dead.delivery
        slot = await self._slots.load(delivery.slot_id)
        cell = slot.cells.get(delivery.target_id)
        origin = origins.of_cell(slot.opened, cell.plan) if cell else origins.of_slot(slot.opened)
        work_id = pick_of(cell, delivery).work.id if cell and delivery.lane == "work" else None
        detail = f"{delivery.item} to {delivery.route}: {dead.failure.detail}"
        failure = Failure(dead.failure.reason, detail, dead.failure.remedy)
        diagnosis = taxonomy.of_failure(failure, "delivery", dead.answer.http_status)
        await record_for(self._log, record, origin, diagnosis, work_id)


def _result(ending: Ending) -> tuple[Settlement, Failure | None]:
    match ending:
        case DeliveryConfirmed():
            return "confirmed", None
        case DeliveryDuplicate():
            return "duplicate", None
        case DeliveryDeadLettered(failure=failure):
            return "failed", failure
        case DeliveryDiscarded(why=why):
            return "failed", Failure("delivery_abandoned", why)
