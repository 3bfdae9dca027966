"""Binds the rules of slots and of the owners of works to a log."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from pixrelay_scheduler.slots.commands import Command
from pixrelay_scheduler.slots.decider import SLOT
from pixrelay_scheduler.slots.owners import WORK_ON_ROUTE, Release, Take, TakeAgain, WorkOnRoute
from pixrelay_scheduler.slots.plan import with_destinations
from pixrelay_scheduler.slots.state import Cell, Pick, Slot
from pixrelay_shared.config import Config
from pixrelay_shared.destinations.store import record_routes
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.aggregates import Aggregates
from pixrelay_shared.eventlog.log import EventLog, append_once, last_event
from pixrelay_shared.eventlog.records import Cause, UnreadableEvent
from pixrelay_shared.events import subjects
from pixrelay_shared.events.history import SlotImported, WorkImported
from pixrelay_shared.events.request import Request, RequestWithdrawn
from pixrelay_shared.events.slot import CellPlan, SlotOpened
from pixrelay_shared.events.values import WorkType
from pixrelay_shared.events.work import Owner


class Slots:
    """Opens slots, loads them and runs their commands."""

    def __init__(self, log: EventLog) -> None:
        self._slots = Aggregates(log, SLOT)
        self.owners = WorkOwners(log)

    async def open(self, plan: SlotOpened) -> bool:
        """Open the slot, and return False if someone already has."""
        return bool(await self._slots.begin(subjects.slot(plan.slot_id), plan, Cause(plan.slot_id)))

    async def find(self, slot_id: str) -> Slot | None:
        return await self._slots.load(subjects.slot(slot_id))

    async def load(self, slot_id: str, *, as_of: int | None = None) -> Slot:
        return _existing(slot_id, await self._slots.load(subjects.slot(slot_id), as_of=as_of))

    async def execute(
        self, slot_id: str, command: Command, cause: Cause, *, as_of: int | None = None
    ) -> Slot:
        decision = await self._slots.execute(subjects.slot(slot_id), command, cause, as_of=as_of)
        return _existing(slot_id, decision.state)

    async def is_sent(self, plan: CellPlan, work_id: int) -> bool:
        """Tell whether each route has the work for good: no owner of it may yet give it up."""
        for route in plan.route_names:
            names = plan.history_of(route)
            owners = [await self.owners.owner(name, plan.work_type, work_id) for name in names]
            keeps = [await self._keeps(by) for by in owners if by]
            if not (any(keeps) if keeps else await self.owners.is_imported(names, plan, work_id)):
                return False
        return True

    async def _keeps(self, owner: Owner) -> bool:
        try:
            slot = await self.find(owner.slot_id)
        except UnreadableEvent:
            return False
        return slot is None or slot.keeps(owner)


async def with_recorded_routes(
    plan: SlotOpened, log: EventLog, config: Config, env: Mapping[str, str]
) -> SlotOpened:
    """Add each route's history to the plan. Recording the routes tells every service of them."""
    return with_destinations(plan, await record_routes(log, config, env))


def _existing(slot_id: str, slot: Slot | None) -> Slot:
    if slot is None:
        raise PixrelayError(f"there is no slot {slot_id!r}", remedy="`pixrelay slots` lists them.")
    return slot


class ImportedHistory:
    """Reads what was imported from PixivFlow. It caches nothing, as an import may come any time."""

    def __init__(self, log: EventLog) -> None:
        self._log = log

    async def blocks(self, route: str, work_type: WorkType, work_id: int) -> bool:
        event = await last_event(
            self._log, subjects.imported_work(work_type, work_id), WorkImported
        )
        return event is not None and event.blocks(route)

    async def slot(self, slot_id: str) -> SlotImported | None:
        return await last_event(self._log, subjects.imported_slot(slot_id), SlotImported)

    async def last_occurrence(self, schedule_id: str) -> datetime | None:
        """Find a schedule's latest imported slot. It reads them all, so call it rarely."""
        latest: datetime | None = None
        async for batch in self._log.batches(subjects.under("history", "slot")):
            for event in (record.readable() for record in batch):
                if isinstance(event, SlotImported) and event.schedule_id == schedule_id:
                    latest = max(filter(None, (latest, event.occurrence_at)), default=None)
        return latest


class WorkOwners:
    """Tracks which pick owns each work on each route, under all the names of that route."""

    def __init__(self, log: EventLog) -> None:
        self._works = Aggregates(log, WORK_ON_ROUTE)
        self._imported = ImportedHistory(log)

    async def is_taken(self, history: Iterable[str], work_type: WorkType, work_id: int) -> bool:
        """Tell whether the work is owned or imported under any of a route's names."""
        for name in history:
            work = await self._works.load(subjects.work(name, work_type, work_id))
            if work.owner or await self._imported.blocks(name, work_type, work_id):
                return True
        return False

    async def load(self, route: str, work_type: WorkType, work_id: int) -> WorkOnRoute:
        return await self._works.load(subjects.work(route, work_type, work_id))

    async def owner(self, route: str, work_type: WorkType, work_id: int) -> Owner | None:
        return (await self.load(route, work_type, work_id)).owner

    async def is_imported(self, history: Iterable[str], plan: CellPlan, work_id: int) -> bool:
        return any([await self._imported.blocks(name, plan.work_type, work_id) for name in history])

    async def take(self, slot: Slot, cell: Cell, pick: Pick, route: str, cause: Cause) -> bool:
        """Try to own the work on that route, and return whether the pick does."""
        if repeat := cell.plan.repeat(pick.work.id, route):
            for by in owners_of(slot, cell, pick, sorted(repeat.earlier)):
                command = TakeAgain(by, repeat.earlier[by.route])
                decision = await self._works.execute(_subject(by), command, cause)
                if by not in decision.state.repeats:
                    return False
            return True
        history = owners_of(slot, cell, pick, cell.plan.history_of(route))
        for by in history:
            if await self._imported.blocks(by.route, by.work_type, by.work_id):
                return False
            # With one name, the fence below does this check.
            if len(history) > 1 and (await self._works.load(_subject(by))).owner not in (None, by):
                return False
        # In one order for all, so that of two rivals one wins every name.
        for by in owners_of(slot, cell, pick, sorted(cell.plan.owned_under(route))):
            if (await self._works.execute(_subject(by), Take(by), cause)).state.owner != by:
                return False
        return True

    async def release(self, slot: Slot, cell: Cell, pick: Pick, route: str, cause: Cause) -> None:
        await self._release(owners_of(slot, cell, pick, cell.plan.owned_under(route)), cause)

    async def release_unused(self, slot: Slot, cell: Cell, pick: Pick, cause: Cause) -> None:
        """Give the work up wherever the pick will not send it, also on a route that it lost.

        A worker whose lease has expired could otherwise win that route later, and hide the work.
        """
        await self._release(owners_of(slot, cell, pick, cell.names_given_up(pick)), cause)

    async def _release(self, owners: Iterable[Owner], cause: Cause) -> None:
        for by in owners:
            await self._works.execute(_subject(by), Release(by), cause)


async def request_once(
    log: EventLog, requests: Iterable[Request | RequestWithdrawn], cause: Cause
) -> None:
    for each in requests:
        is_withdrawal = isinstance(each, RequestWithdrawn)
        subject = (
            each.delivery.withdrawal_subject if is_withdrawal else each.delivery.request_subject
        )
        await append_once(log, subject, each, cause)


def owners_of(slot: Slot, cell: Cell, pick: Pick, names: Iterable[str]) -> list[Owner]:
    """Describe the pick as the owner of its work under each of these names."""
    return [
        Owner(
            route=name,
            work_type=pick.work.type,
            work_id=pick.work.id,
            slot_id=slot.id,
            target_id=cell.id,
            pick=pick.number,
        )
        for name in names
    ]


def _subject(by: Owner) -> str:
    return subjects.work(by.route, by.work_type, by.work_id)
