"""Plans a work's messages for a chat, and posts one with its intent recorded first."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from pixrelay_delivery.senders.base import ChatSender, Posting, Recipient
from pixrelay_delivery.senders.lookup import RouteLookup
from pixrelay_shared.background import cancel
from pixrelay_shared.config.routes.base import BaseRoute
from pixrelay_shared.deliveries.decider import Delivery, Plan, StartMessage, is_bound
from pixrelay_shared.deliveries.progress import Progress
from pixrelay_shared.deliveries.results import (
    Failed,
    Moved,
    Objection,
    Rejected,
    Result,
    rejected,
)
from pixrelay_shared.deliveries.store import Attempt, DeliveryStore, QueuedRequest
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.files import FileLost
from pixrelay_shared.events.delivery import Answer, MessagesPlanned
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.values import Failure

TOO_SOON_TO_BE_OVERTAKEN = timedelta(seconds=2)
# Supervisors are told to allow a minute for stopping.
_LONGEST_LAST_ANSWER_S = 20
_STOPPING = Failed(Answer(code="stopping"), may_have_arrived=False, spent=False)


class Overtaken(Exception):
    """Another worker took the delivery while this attempt was stalled, so it is broken off."""


def file_lost(error: FileLost, state: Delivery) -> Rejected:
    remedy = "Discard the delivery, so that a later slot can download the work again."
    if is_bound(state):
        remedy = "Discard the delivery. `pixrelay send --again` posts the whole work anew."
    return Rejected(Failure("delivery_failed", error.problem, remedy))


def changed_type(state: Delivery, route: Recipient) -> Rejected | None:
    """Refuse to go on with a plan that another type of route has begun."""
    if not (state.progress and is_bound(state)):
        return None
    assert isinstance(route, BaseRoute)
    if (was := state.progress.route_type) == route.type_name():
        return None
    remedy = f'Give the route the type "{was}" again and retry the delivery, or discard it.'
    return Rejected(Failure("delivery_failed", f"it was begun on a route of type {was}", remedy))


async def plan(
    store: DeliveryStore,
    queued: QueuedRequest,
    state: Delivery,
    sender: ChatSender[Any],
    route: Recipient,
) -> Delivery | Objection:
    """Return the delivery's state with a plan, which is made now if it has none."""
    assert isinstance(queued.request, DeliveryRequested)
    assert isinstance(route, BaseRoute)
    if state.progress and state.progress.route_type == route.type_name():
        return state
    try:
        messages = await sender.plan(queued.request, route)
    except FileLost as error:
        return file_lost(error, state)
    if isinstance(messages, Objection):
        return messages
    planned = MessagesPlanned(
        delivery=queued.id, route_type=route.type_name(), messages=tuple(messages)
    )
    command = Plan(version=state.version, planned=planned)
    return (await store.execute(queued, command)).state


@dataclass
class MessageAttempt:
    """One attempt at a work's next message."""

    store: DeliveryStore
    routes: RouteLookup
    clock: Clock
    queued: QueuedRequest
    progress: Progress
    attempt: int
    _is_leaving: bool = False
    _is_stopping: bool = False
    _preparing: asyncio.Timeout | None = None

    async def post(self, sender: ChatSender[Any], route: Recipient) -> Result:
        request, progress = self.queued.request, self.progress
        assert isinstance(request, DeliveryRequested)
        total = len(progress.messages)
        posting = Posting(request, progress.next, progress.posted, total, self._record_intent)
        if self._is_stopping:
            return _STOPPING
        try:
            async with asyncio.timeout(None) as self._preparing:
                result = await sender.post(posting, route)
        except TimeoutError:
            if self._is_leaving or not self._is_stopping:
                raise
            return _STOPPING
        finally:
            self._preparing = None
        return await self._follow(route, result.to) if isinstance(result, Moved) else result

    async def see_through(self, attempt: Coroutine[Any, Any, Attempt]) -> Attempt:
        """Run the attempt so that a shutdown leaves no message in doubt.

        One that has not left is broken off at once. One that has is given 20 s for its answer.
        """
        task = asyncio.create_task(attempt)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            self._is_stopping = True
            if self._preparing and not self._is_leaving:
                self._preparing.reschedule(0)
            loop = asyncio.get_running_loop()
            deadline = loop.time() + _LONGEST_LAST_ANSWER_S
            while not task.done() and loop.time() < deadline:
                with suppress(asyncio.CancelledError):  # a shutdown cancels again and again
                    await asyncio.wait([task], timeout=deadline - loop.time())
            await cancel(task)
            raise

    async def _record_intent(self) -> None:
        if self._is_stopping:
            raise Overtaken
        self._is_leaving, since = True, self.clock.now()
        intent = StartMessage(delivery=self.queued.id, attempt=self.attempt, now=since)
        state = (await self.store.execute(self.queued, intent)).state
        # After a stall it may be a dead letter, which an operator has found not to have arrived.
        while self.clock.now() - since > TOO_SOON_TO_BE_OVERTAKEN:
            since = self.clock.now()
            state = await self.store.load(self.queued.id)
        if (state.status, state.attempt) != ("sending", self.attempt):
            raise Overtaken

    async def _follow(self, route: Recipient, to: str) -> Result:
        answer = Answer(code="moved", message=f"the chat has moved to {to}")
        if await self.routes.follow(self.queued.id.route, route, to):
            return Failed(answer, may_have_arrived=False, spent=False)
        remedy = "Put the chat's id in the config, then retry the delivery."
        return rejected("the chat's moves lead in a circle", answer, remedy)
