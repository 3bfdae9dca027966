"""Admits refetches and recoveries, each key once, and cancels and acknowledges them."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pixrelay_scheduler.jobs import protocol, views
from pixrelay_scheduler.jobs.plans import JobKind, plan_recovery, plan_refetch
from pixrelay_scheduler.jobs.protocol import CandidateSearchParams, JobEvent, JobRefused, Task
from pixrelay_scheduler.slots import requests
from pixrelay_scheduler.slots.commands import Interrupt
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import Slots, request_once, with_recorded_routes
from pixrelay_shared.config import Config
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
    """A job's slot and stored params, and whether this request created it."""

    slot: Slot
    is_new: bool
    params: dict[str, Any]


def _evolve_cursor(count: int, event: JobAccepted | JobEventsAcked) -> int:
    return event.count if isinstance(event, JobEventsAcked) else count


def _advance_cursor(count: int, through: int) -> list[JobAccepted | JobEventsAcked]:
    return [JobEventsAcked(count=through)] if through > count else []


class JobStore:
    """The commands and queries of jobs. Each key has a subject of its own in the log."""

    def __init__(self, runtime: Runtime, slots: Slots) -> None:
        self._runtime = runtime
        self._slots = slots
        self._cursors = Aggregates(runtime.log, Decider(0, _evolve_cursor, _advance_cursor))

    async def submit(self, task: Task) -> Admission:
        """Admit a refetch of the jobs protocol, whose replay must match its key and params."""
        request = ManualRequest(
            key=task.idempotency_key,
            correlation_id=task.correlation_id,
            callback_url=task.callback_url or None,
            labels=task.labels,
        )
        admission = await self.refetch(request, task.params, task.deadline_ms)
        if views.request_of(admission.slot).key != request.key:
            raise _conflict("an earlier key differs from this one only in case")
        if admission.params != _as_stored(task.params):
            raise _conflict("this key was used with other params")
        return admission

    async def refetch(
        self, request: ManualRequest, params: CandidateSearchParams, deadline_ms: int | None = None
    ) -> Admission:
        plan = partial(plan_refetch, request, params, deadline_ms)
        return await self._admit("refetch", request.key, params.target_id, _as_stored(params), plan)

    async def recover(self, request: ManualRequest, target_id: str) -> Admission:
        plan = partial(plan_recovery, request, target_id)
        return await self._admit("recovery", request.key, target_id, {}, plan)

    async def find(self, kind: JobKind, key: str) -> Slot | None:
        accepted = await self._accepted(kind, key)
        return await self._slot_of(accepted) if accepted else None

    async def load(self, job_id: str) -> Slot:
        """Load a refetch's slot. Any other slot is hidden from those with the manual token."""
        slot = await self._slots.find(job_id)
        if slot is None or slot.opened.kind != "refetch":
            raise JobRefused(404, "invalid_params", "there is no such job", reason="unknown_job")
        return slot

    async def cancel(self, job_id: str) -> Slot:
        failure = Failure("cancelled_by_consumer", "the caller cancelled the job")
        cancel, cause = Interrupt(at=self._runtime.clock.now(), failure=failure), Cause(job_id)
        slot = await self._slots.execute((await self.load(job_id)).id, cancel, cause)
        # The slot's consumer does this too, but perhaps only after the caller has its answer.
        await request_once(self._runtime.log, requests.withdrawals(slot), cause)
        return slot

    async def events(self, job_id: str, *, after: str, only_unacked: bool) -> protocol.EventPage:
        slot, events = await self._events(job_id)
        acked = await self._cursors.load(_subject_of(slot))
        start = acked if only_unacked else _position(events, after)
        now = views.epoch_ms(self._runtime.clock.now())
        return protocol.EventPage(job_id, events[start:], len(events) - acked, now)

    async def acknowledge(self, job_id: str, event_id: str) -> protocol.Acked:
        slot, events = await self._events(job_id)
        through = _position(events, event_id)
        acked = (await self._cursors.execute(_subject_of(slot), through, Cause(slot.id))).state
        now = views.epoch_ms(self._runtime.clock.now())
        return protocol.Acked(job_id, acked, max(len(events) - acked, 0), now)

    async def handle(self, record: Record) -> Handled:
        """Open the slot of a job whose admission was cut short."""
        if isinstance(record.event, JobAccepted):
            await self._slot_of(record.event)
        return DONE

    async def _admit(
        self,
        kind: JobKind,
        key: str,
        target_id: str | None,
        params: dict[str, Any],
        plan: Callable[[Config, datetime], SlotOpened],
    ) -> Admission:
        runtime, is_new = self._runtime, False
        # A replay is answered from the log, even if today's config would refuse it.
        while (accepted := await self._accepted(kind, key)) is None:
            slot = plan(runtime.config, runtime.clock.now())
            slot = await with_recorded_routes(slot, runtime.log, runtime.config, runtime.env)
            fresh, cause = JobAccepted(params=params, slot=slot), Cause(slot.slot_id)
            is_new = await append_once(runtime.log, subjects.job(kind, key), fresh, cause)
        if target_id not in (None, accepted.slot.cells[0].target_id):
            raise _conflict("this key belongs to another target")
        return Admission(await self._slot_of(accepted), is_new, accepted.params)

    async def _events(self, job_id: str) -> tuple[Slot, list[JobEvent]]:
        records = await self._runtime.log.read(subjects.slot(job_id))
        slot = await self.load(job_id)  # second, so that it is no older than the records
        return slot, [event for record in records if (event := views.job_event(slot, record))]

    async def _accepted(self, kind: JobKind, key: str) -> JobAccepted | None:
        records = await self._runtime.log.read(subjects.job(kind, key))
        events = (record.readable() for record in records)
        return next((event for event in events if isinstance(event, JobAccepted)), None)

    async def _slot_of(self, accepted: JobAccepted) -> Slot:
        if slot := await self._slots.find(accepted.slot.slot_id):
            return slot
        await self._slots.open(accepted.slot)
        return await self._slots.load(accepted.slot.slot_id)


def _position(events: list[JobEvent], event_id: str) -> int:
    """Count the events up to and including this one. An unknown id gives 0."""
    return next((n for n, event in enumerate(events, start=1) if event.event_id == event_id), 0)


def _as_stored(params: CandidateSearchParams) -> dict[str, Any]:
    """Return the params as the log gives them back, so that a replay can be compared."""
    stored = msgspec.json.encode(replace(params, target_id=None))
    return msgspec.json.decode(stored, type=dict[str, Any])


def _conflict(message: str) -> JobRefused:
    return JobRefused(409, "idempotency_conflict", message, reason="idempotency_conflict")


def _subject_of(slot: Slot) -> str:
    return subjects.job(slot.opened.kind, views.request_of(slot).key)
