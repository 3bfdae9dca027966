"""Admits refetches and recoveries, each key once, and cancels and acknowledges them."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pixrelay_scheduler.jobs import views
from pixrelay_scheduler.jobs.plans import JobKind, plan_recovery, plan_refetch
from pixrelay_scheduler.jobs.protocol import CandidateSearchParams, JobEvent, JobRefused
from pixrelay_scheduler.slots import requests
from pixrelay_scheduler.slots.commands import Interrupt
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import Slots, request_once, with_recorded_routes
from pixrelay_shared.eventlog.aggregates import Aggregates, Decider
from pixrelay_shared.eventlog.consumers import DONE, Handled
from pixrelay_shared.eventlog.log import append_once
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.job import JobAccepted, JobEventsAcked
from pixrelay_shared.events.slot import ManualRequest, SlotOpened
from pixrelay_shared.events.values import Failure
from pixrelay_shared.runtime import Runtime


class Admission(Struct, frozen=True):
    slot: Slot
    is_new: bool
    params: dict[str, Any]


def _acked(count: int, event: JobAccepted | JobEventsAcked) -> int:
    return event.count if isinstance(event, JobEventsAcked) else count


def _ack(count: int, through: int) -> list[JobAccepted | JobEventsAcked]:
    return [JobEventsAcked(count=through)] if through > count else []


class JobStore:
    def __init__(self, runtime: Runtime, slots: Slots) -> None:
        self._runtime = runtime
        self._slots = slots
        self._cursors = Aggregates(runtime.log, Decider(0, _acked, _ack))

    async def refetch(
        self, request: ManualRequest, params: CandidateSearchParams, deadline_ms: int | None = None
    ) -> Admission:
        def plan() -> SlotOpened:
            runtime = self._runtime
            return plan_refetch(runtime.config, request, params, deadline_ms, runtime.clock.now())

        return await self._admit("refetch", request.key, params.target_id, comparable(params), plan)

    async def recover(self, request: ManualRequest, target_id: str) -> Admission:
        def plan() -> SlotOpened:
            return plan_recovery(
                self._runtime.config, request, target_id, self._runtime.clock.now()
            )

        return await self._admit("recovery", request.key, target_id, {}, plan)

    async def find(self, kind: JobKind, key: str) -> Slot | None:
        accepted = await self._accepted(kind, key)
        return await self._slot_of(accepted) if accepted else None

    async def job(self, job_id: str) -> Slot:
        """The manual token reaches no slot but a refetch's."""
        slot = await self._slots.find(job_id)
        if slot is None or slot.opened.kind != "refetch":
            raise JobRefused(404, "invalid_params", "there is no such job", reason="unknown_job")
        return slot

    async def cancel(self, job_id: str) -> Slot:
        failure = Failure("cancelled_by_consumer", "the caller cancelled the job")
        cancel, cause = Interrupt(at=self._runtime.clock.now(), failure=failure), Cause(job_id)
        slot = await self._slots.execute((await self.job(job_id)).id, cancel, cause)
        # The slot's consumer does this too. Here it is done before the caller hears of it.
        await request_once(self._runtime.log, requests.withdrawals(slot), cause)
        return slot

    async def events(self, slot: Slot) -> tuple[list[JobEvent], int]:
        """The job's events, and how many of them are acknowledged."""
        records = await self._runtime.log.read(subjects.slot(slot.id))
        slot = await self._slots.load(slot.id)
        events = [event for record in records if (event := views.job_event(slot, record))]
        return events, await self._cursors.load(_subject_of(slot))

    async def acknowledge(self, slot: Slot, count: int) -> int:
        return (await self._cursors.execute(_subject_of(slot), count, Cause(slot.id))).state

    async def handle(self, record: Record) -> Handled:
        """Opens the slot of a job whose admission was cut short."""
        if isinstance(record.event, JobAccepted):
            await self._slot_of(record.event)
        return DONE

    async def _admit(
        self,
        kind: JobKind,
        key: str,
        target_id: str | None,
        params: dict[str, Any],
        plan: Callable[[], SlotOpened],
    ) -> Admission:
        is_new = False
        # A replay is answered from the log, even if today's config would refuse it.
        while (accepted := await self._accepted(kind, key)) is None:
            runtime = self._runtime
            slot = await with_recorded_routes(plan(), runtime.log, runtime.config, runtime.env)
            fresh = JobAccepted(params=params, slot=slot)
            cause = Cause(fresh.slot.slot_id)
            is_new = await append_once(runtime.log, subjects.job(kind, key), fresh, cause)
        if target_id not in (None, accepted.slot.cells[0].target_id):
            raise conflict("this key belongs to another target")
        return Admission(await self._slot_of(accepted), is_new, accepted.params)

    async def _accepted(self, kind: JobKind, key: str) -> JobAccepted | None:
        events = (
            record.readable() for record in await self._runtime.log.read(subjects.job(kind, key))
        )
        return next((event for event in events if isinstance(event, JobAccepted)), None)

    async def _slot_of(self, accepted: JobAccepted) -> Slot:
        if slot := await self._slots.find(accepted.slot.slot_id):
            return slot
        await self._slots.open(accepted.slot)
        return await self._slots.load(accepted.slot.slot_id)


def comparable(params: CandidateSearchParams) -> dict[str, Any]:
    """As the log gives them back."""
    stored = msgspec.json.encode(replace(params, target_id=None))
    return msgspec.json.decode(stored, type=dict[str, Any])


def conflict(message: str) -> JobRefused:
    return JobRefused(409, "idempotency_conflict", message, reason="idempotency_conflict")


def _subject_of(slot: Slot) -> str:
    return subjects.job(slot.opened.kind, views.request_of(slot).key)
