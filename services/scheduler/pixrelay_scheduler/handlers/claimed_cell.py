"""Turns what a scan does with its cell into commands for the slot."""

from dataclasses import dataclass
from datetime import date
from functools import partial

from msgspec.structs import replace

from pixrelay_scheduler.selection.history import PastPick
from pixrelay_scheduler.selection.scan import ScanResult
from pixrelay_scheduler.slots.commands import Drop, EndScan, Lock, Store, WorkerCommand
from pixrelay_scheduler.slots.state import Cell, Pick, Slot
from pixrelay_scheduler.slots.store import Slots
from pixrelay_scheduler.system_errors.skips import Skip
from pixrelay_shared.eventlog.log import append_last
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.scan import CANDIDATES_PER_EVENT, CandidatesScanned
from pixrelay_shared.events.values import Parcel, WorkSummary, WorkType
from pixrelay_shared.runtime import Runtime


class ClaimLost(Exception):
    """A later claim or an interruption has taken the slot from this worker."""


@dataclass
class ClaimedCell:
    """One cell of a slot that this worker has claimed. It raises `ClaimLost` once that ends."""

    runtime: Runtime
    slots: Slots
    slot: Slot
    target_id: str
    worker: str
    cause: Cause
    routes_won: tuple[str, ...] = ()

    @property
    def state(self) -> Cell:
        return self.slot.cells[self.target_id]

    async def is_duplicate(self, work_id: int) -> bool:
        plan, owners = self.state.plan, self.slots.owners
        for route in plan.route_names:
            if plan.repeat(work_id, route):
                return False
            if not await owners.is_taken(plan.history_of(route), plan.work_type, work_id):
                return False
        return True

    async def has_had(self, work_type: WorkType, work_id: int) -> bool:
        return await self.slots.owners.is_taken(self._names, work_type, work_id)

    async def was_reached_by(self, pick: PastPick) -> bool:
        works = [await self.slots.owners.load(name, pick.type, pick.id) for name in self._names]
        holders = {(each.slot_id, each.target_id) for work in works for each in work.holders}
        return (pick.slot_id, pick.target_id) in holders

    async def lock(self, work: WorkSummary, ranking_date: date | None) -> bool:
        if not any(pick.is_open for pick in self.state.picks):
            await self._execute(
                Lock(
                    at=self.runtime.clock.now(),
                    worker=self.worker,
                    target_id=self.target_id,
                    pick=len(self.state.picks) + 1,
                    work=work,
                    ranking_date=ranking_date,
                )
            )
        take = partial(self.slots.owners.take, self.slot, self.state, self._pick, cause=self.cause)
        self.routes_won = tuple([name for name in self.state.plan.route_names if await take(name)])
        return bool(self.routes_won)

    async def store(self, parcel: Parcel) -> None:
        await self._execute(
            Store(
                at=self.runtime.clock.now(),
                worker=self.worker,
                target_id=self.target_id,
                pick=self._pick.number,
                routes=self.routes_won if self.state.plan.routes else (),
                parcel=parcel,
            )
        )

    async def drop(self, skip: Skip) -> None:
        await self._execute(
            Drop(
                at=self.runtime.clock.now(),
                worker=self.worker,
                target_id=self.target_id,
                pick=self._pick.number,
                code=skip.code,
                why=skip.why,
                rule=skip.rule,
            )
        )
        # The slot's consumer does this too, but the scan may want the work again before then.
        await self.slots.owners.release_unused(self.slot, self.state, self._pick, self.cause)

    async def record(self, scanned: CandidatesScanned) -> None:
        subject = subjects.scan(scanned.slot_id, scanned.target_id, scanned.stage)
        after = None
        for start in range(0, len(scanned.candidates) or 1, CANDIDATES_PER_EVENT):
            part = replace(scanned, candidates=scanned.candidates[start:][:CANDIDATES_PER_EVENT])
            if start + CANDIDATES_PER_EVENT < len(scanned.candidates):
                part = replace(part, reading=None)
            stored = await append_last(self.runtime.log, subject, part, self.cause, after=after)
            after = stored.seq

    async def end(self, result: ScanResult) -> Slot:
        command = EndScan(
            at=self.runtime.clock.now(),
            worker=self.worker,
            target_id=self.target_id,
            stage=self.state.stage,
            scan=result.summary,
            failure=result.failure,
            budget=self.runtime.config.network.daily_request_budget,
        )
        return await self.slots.execute(self.slot.id, command, self.cause)

    @property
    def _names(self) -> list[str]:
        plan = self.state.plan
        return [name for route in plan.route_names for name in plan.history_of(route)]

    @property
    def _pick(self) -> Pick:
        return self.state.picks[-1]

    async def _execute(self, command: WorkerCommand) -> None:
        self.slot = await self.slots.execute(self.slot.id, command, self.cause)
        if not self.slot.is_held_by(self.worker) or not self.state.selecting:
            raise ClaimLost
