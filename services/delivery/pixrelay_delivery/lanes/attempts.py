"""Makes one attempt with a route's sender, between the events of its start and its result."""

from dataclasses import dataclass
from datetime import datetime

from pixrelay_delivery.lanes.messages import (
    TOO_SOON_TO_BE_OVERTAKEN,
    MessageAttempt,
    Overtaken,
    file_lost,
)
from pixrelay_delivery.lanes.pacing import Turn
from pixrelay_delivery.senders.base import ChatSender, Recipient
from pixrelay_delivery.senders.lookup import RouteLookup
from pixrelay_shared.deliveries.decider import Delivery
from pixrelay_shared.deliveries.results import Blocked, Failed, Result, misconfigured
from pixrelay_shared.deliveries.store import Attempt, DeliveryStore, QueuedRequest, delivery_logger
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.files import FileLost
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events.delivery import Answer, Sent
from pixrelay_shared.runtime import Runtime

_RECONFIGURED = Failed(Answer(code="reconfigured"), may_have_arrived=False, spent=False)


@dataclass
class Attempts:
    """Makes the attempts of one lane."""

    runtime: Runtime
    store: DeliveryStore
    routes: RouteLookup

    async def make(
        self,
        queued: QueuedRequest,
        state: Delivery,
        route: Recipient,
        *,
        turn: Turn | None = None,
        can_pause: bool = True,
    ) -> Attempt:
        """Make the next attempt. Unless it `can_pause`, a fault of the route is its failure."""
        sent, began = self._describe(queued, route), self.runtime.clock.now()
        variables = {name: self.runtime.env.get(name) for name in route.variables()}
        message = None
        if state.progress and isinstance(self.routes.sender(route), ChatSender):
            message = MessageAttempt(
                self.store,
                self.routes,
                self.runtime.clock,
                queued,
                state.progress,
                state.attempt + 1,
            )

        async def send() -> Result:
            # A token may just have been replaced, and a reload may have come since the start was
            # stored. An error from `send` would leave the attempt in doubt, so look once more.
            self.runtime.reread_secrets()
            is_same = all(self.runtime.env.get(name) == old for name, old in variables.items())
            current = sent if is_same else self._describe(queued, route)
            if not isinstance(current, Sent):
                result: Result = current
            elif current != sent:
                result = _RECONFIGURED
            else:
                result = await self._send(queued, state, route, began, message)
            if turn:
                await turn.end(result)
            if isinstance(result, Blocked) and not can_pause:
                return Failed(result.answer, may_have_arrived=False)
            return result

        stored = sent if isinstance(sent, Sent) else None
        number = message.progress.number if message else None
        attempt = self.store.attempt(
            queued, state, send, sent=stored, deduplicates=route.deduplicates, message=number
        )
        return await (message.see_through(attempt) if message else attempt)

    def _describe(self, queued: QueuedRequest, route: Recipient) -> Sent | Blocked | Failed:
        """Say what would be sent now, or why nothing can be."""
        sender = self.routes.sender(route)
        try:
            is_sendable = sender.check(queued.request, route) is None
            return sender.describe(queued.request, route) if is_sendable else _RECONFIGURED
        except PixrelayError as error:
            return misconfigured(error)

    async def _send(
        self,
        queued: QueuedRequest,
        state: Delivery,
        route: Recipient,
        began: datetime,
        message: MessageAttempt | None,
    ) -> Result:
        async def raise_if_overtaken() -> None:
            if self.runtime.clock.now() - began > TOO_SOON_TO_BE_OVERTAKEN:
                current = await self.store.load(queued.id)
                if (current.status, current.attempt) != ("sending", state.attempt + 1):
                    raise Overtaken

        sender = self.routes.sender(route)
        try:
            if isinstance(sender, ChatSender):
                assert message
                return await message.post(sender, route)
            return await sender.send(queued.request, route, raise_if_overtaken)
        except Overtaken:
            return Failed(Answer(code="overtaken"), may_have_arrived=False, spent=False)
        except FileLost as error:
            return file_lost(error, state)
        except LogUnavailable as error:  # the request was cut short, so nothing arrived
            answer = Answer(code="files_unavailable", message=error.problem)
            if answer != state.answer:  # it is tried for days, so say each cause once
                log = delivery_logger(queued.id)
                log.warning(f"waiting for its files: {error.problem}", remedy=error.remedy)
            return Failed(answer, may_have_arrived=False, spent=False)
