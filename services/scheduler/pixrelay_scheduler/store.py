"""The scheduler's aggregates, bound to a log."""

from pixrelay_scheduler.slots.claims import WORK_ON_ROUTE, Release, Take
from pixrelay_scheduler.slots.commands import Command
from pixrelay_scheduler.slots.decider import SLOT
from pixrelay_scheduler.slots.state import Cell, Pick, Slot
from pixrelay_shared import subjects
from pixrelay_shared.aggregates import Aggregates
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.events.slot import SlotOpened
from pixrelay_shared.events.values import WorkType
from pixrelay_shared.events.work import Claimant
from pixrelay_shared.log import EventLog, append_once
from pixrelay_shared.records import Cause


class Slots:
    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._slots = Aggregates(log, SLOT)

    async def open(self, plan: SlotOpened) -> bool:
        """The first to open an id wins for ever. Returns False to everyone else."""
        return await append_once(self._log, subjects.slot(plan.slot_id), plan, Cause(plan.slot_id))

    async def find(self, slot_id: str) -> Slot | None:
        return await self._slots.load(subjects.slot(slot_id))

    async def load(self, slot_id: str) -> Slot:
        return _existing(slot_id, await self.find(slot_id))

    async def execute(self, slot_id: str, command: Command, cause: Cause) -> Slot:
        decision = await self._slots.execute(subjects.slot(slot_id), command, cause)
        return _existing(slot_id, decision.state)


def _existing(slot_id: str, slot: Slot | None) -> Slot:
    if slot is None:
        raise PixrelayError(f"there is no slot {slot_id!r}", remedy="`pixrelay slots` lists them.")
    return slot


class Claims:
    def __init__(self, log: EventLog) -> None:
        self._works = Aggregates(log, WORK_ON_ROUTE)

    async def is_taken(self, route: str, work_type: WorkType, work_id: int) -> bool:
        work = await self._works.load(subjects.work(route, work_type, work_id))
        return work.holder is not None

    async def take(self, by: Claimant, cause: Cause) -> bool:
        """Whether `by` holds the claim afterwards."""
        decision = await self._works.execute(_subject(by), Take(by), cause)
        return decision.state.holder == by

    async def release(self, by: Claimant, cause: Cause) -> None:
        await self._works.execute(_subject(by), Release(by), cause)

    async def release_all(self, slot: Slot, cell: Cell, pick: Pick, cause: Cause) -> None:
        for route in cell.plan.claim_routes:
            await self.release(claimant(slot, cell, pick, route), cause)


def claimant(slot: Slot, cell: Cell, pick: Pick, route: str) -> Claimant:
    return Claimant(
        route=route,
        work_type=pick.work.type,
        work_id=pick.work.id,
        slot_id=slot.id,
        target_id=cell.id,
        pick=pick.number,
    )


def _subject(by: Claimant) -> str:
    return subjects.work(by.route, by.work_type, by.work_id)
