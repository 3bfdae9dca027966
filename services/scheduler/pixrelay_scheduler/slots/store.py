"""The scheduler's aggregates, bound to a log."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from pixrelay_scheduler.schedules import status
from pixrelay_scheduler.slots.commands import Command
from pixrelay_scheduler.slots.decider import SLOT
from pixrelay_scheduler.slots.owners import WORK_ON_ROUTE, Release, Take
from pixrelay_scheduler.slots.state import Cell, Pick, Slot
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.aggregates import Aggregates
from pixrelay_shared.eventlog.log import Conflict, EventLog, append_once
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.history import SlotImported, WorkImported
from pixrelay_shared.events.request import Request, RequestWithdrawn
from pixrelay_shared.events.schedule import ScheduleStatus, StatusEvent
from pixrelay_shared.events.slot import SlotOpened
from pixrelay_shared.events.values import WorkType
from pixrelay_shared.events.work import Owner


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


class History:
    """What PixivFlow did, as far as it was imported. Never cached: an import may come any time."""

    def __init__(self, log: EventLog) -> None:
        self._log = log

    async def blocks(self, route: str, work_type: WorkType, work_id: int) -> bool:
        record = await self._log.last(subjects.imported_work(work_type, work_id))
        event = record.readable() if record else None
        return isinstance(event, WorkImported) and event.blocks(route)

    async def slot(self, slot_id: str) -> SlotImported | None:
        record = await self._log.last(subjects.imported_slot(slot_id))
        event = record.readable() if record else None
        return event if isinstance(event, SlotImported) else None

    async def last_occurrence(self, schedule_id: str) -> datetime | None:
        """Reads every imported slot, so it is for a schedule's first start only."""
        latest: datetime | None = None
        async for batch in self._log.batches(subjects.under("history", "slot")):
            for event in (record.readable() for record in batch):
                if isinstance(event, SlotImported) and event.schedule_id == schedule_id:
                    latest = max(filter(None, (latest, event.occurrence_at)), default=None)
        return latest


class WorkOwners:
    """Who holds each work on each route. A renamed route keeps its claims under its old name."""

    def __init__(self, log: EventLog) -> None:
        self._works = Aggregates(log, WORK_ON_ROUTE)
        self._history = History(log)

    async def is_taken(self, history: Iterable[str], work_type: WorkType, work_id: int) -> bool:
        """Whether the work is claimed or imported under any of a route's names."""
        for name in history:
            work = await self._works.load(subjects.work(name, work_type, work_id))
            if work.holder or await self._history.blocks(name, work_type, work_id):
                return True
        return False

    async def take(self, slot: Slot, cell: Cell, pick: Pick, route: str, cause: Cause) -> bool:
        """Whether the pick holds the work on that route afterwards."""
        history = [_claimant(slot, cell, pick, name) for name in cell.plan.history_of(route)]
        for by in history:
            if await self._history.blocks(by.route, by.work_type, by.work_id):
                return False
            # With one name, the fence below does this check.
            if len(history) > 1 and (await self._works.load(_subject(by))).holder not in (None, by):
                return False
        # In one order for all, so that of two rivals one wins every name.
        for name in sorted(cell.plan.claims_of(route)):
            by = _claimant(slot, cell, pick, name)
            if (await self._works.execute(_subject(by), Take(by), cause)).state.holder != by:
                return False
        return True

    async def release(self, slot: Slot, cell: Cell, pick: Pick, route: str, cause: Cause) -> None:
        for name in cell.plan.claims_of(route):
            by = _claimant(slot, cell, pick, name)
            await self._works.execute(_subject(by), Release(by), cause)

    async def release_all(self, slot: Slot, cell: Cell, pick: Pick, cause: Cause) -> None:
        for route in cell.plan.claim_routes:
            await self.release(slot, cell, pick, route, cause)


class ScheduleStatuses:
    """A schedule's subject grows with its slots, so only its last event is read."""

    def __init__(self, log: EventLog) -> None:
        self._log = log

    async def load(self, schedule_id: str) -> ScheduleStatus:
        return _standing_in(await self._log.last(subjects.schedule(schedule_id)))

    async def execute(
        self, schedule_id: str, command: status.Command, cause: Cause
    ) -> ScheduleStatus:
        subject = subjects.schedule(schedule_id)
        while True:
            last = await self._log.last(subject)
            event = status.decide(schedule_id, _standing_in(last), command)
            if event is None:
                return _standing_in(last)
            with suppress(Conflict):
                await self._log.append(subject, event, after=last.seq if last else 0, cause=cause)
                return event.standing


def _standing_in(record: Record | None) -> ScheduleStatus:
    event = record.readable() if record else None
    return event.standing if isinstance(event, StatusEvent) else ScheduleStatus()


async def request_once(
    log: EventLog, requests: Iterable[Request | RequestWithdrawn], cause: Cause
) -> None:
    for each in requests:
        is_withdrawal = isinstance(each, RequestWithdrawn)
        subject = (
            each.delivery.withdrawal_subject if is_withdrawal else each.delivery.request_subject
        )
        await append_once(log, subject, each, cause)


def _claimant(slot: Slot, cell: Cell, pick: Pick, route: str) -> Owner:
    return Owner(
        route=route,
        work_type=pick.work.type,
        work_id=pick.work.id,
        slot_id=slot.id,
        target_id=cell.id,
        pick=pick.number,
    )


def _subject(by: Owner) -> str:
    return subjects.work(by.route, by.work_type, by.work_id)
