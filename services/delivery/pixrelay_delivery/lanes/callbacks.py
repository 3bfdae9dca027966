"""Posts a job's events to the URL that its caller gave.

They use the notice lane of the job's route, but a failure never pauses that lane, because the
caller's URL says nothing about the route.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import httpx
import msgspec

from pixrelay_delivery.senders import endpoints
from pixrelay_delivery.senders.replies import NoReply, Redact, Reply
from pixrelay_delivery.senders.sent import origin, sent_to
from pixrelay_delivery.senders.transport import Transport
from pixrelay_shared.config import Route
from pixrelay_shared.config.secrets import Redactor
from pixrelay_shared.deliveries.decider import Delivery
from pixrelay_shared.deliveries.pauses import paused
from pixrelay_shared.deliveries.results import Confirmed, Failed, Rejected, Result, rejected
from pixrelay_shared.deliveries.store import DeliveryStore, QueuedRequest
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.consumers import Handled, Later
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import Answer
from pixrelay_shared.events.request import NotificationRequested
from pixrelay_shared.events.values import Failure
from pixrelay_shared.runtime import Runtime

MAX_ATTEMPTS = 8
TIMEOUT_S = 30
_NEXT_TURN = timedelta(milliseconds=250)
_PAUSE_RECHECK = timedelta(seconds=5)


@dataclass
class Callbacks:
    """Sends one lane's callbacks."""

    runtime: Runtime
    store: DeliveryStore
    transport: Transport
    free: int
    """How many more may be under way at once."""

    async def advance(
        self,
        queued: QueuedRequest,
        request: NotificationRequested,
        state: Delivery,
        own: Route | None,
    ) -> Handled:
        """Attempt the callback if it is its turn. `own` is the route of its job."""
        # The caller's text is no template: a `${NAME}` in it must not read our environment.
        if (url := endpoints.http_url(request.url or "")) is None:
            failure = Failure("delivery_failed", "its callback_url is no usable URL", "Discard it.")
            return await self.store.conclude(queued, state, Rejected(failure))
        headers, now = self._headers_for(url, own), self.runtime.clock.now()
        # The route's own receiver is known to be down or to refuse its token. Save the attempts.
        if headers is not None and await paused(self.runtime.log, queued.id.route, queued.id.lane):
            return Later(now + _PAUSE_RECHECK)
        if await self._would_overtake(queued) or not self.free:
            return Later(now + _NEXT_TURN)
        self.free -= 1
        try:
            post = partial(self._post, request, url, headers or {})
            attempt = await self.store.attempt(
                queued, state, post, sent=sent_to(url), max_attempts=MAX_ATTEMPTS
            )
        finally:
            self.free += 1
        return await self.store.ack_or_defer(queued, attempt.state)

    def _headers_for(self, url: httpx.URL, route: Route | None) -> Mapping[str, str] | None:
        """Return the route's headers if the URL has its origin. No other host may see its token."""
        if route is None:
            return None
        try:
            own = endpoints.resolve_url("url", route.address, self.runtime.env)
        except PixrelayError:
            return None
        return route.headers if origin(own) == origin(url) else None

    async def _would_overtake(self, queued: QueuedRequest) -> bool:
        """Whether an earlier event of the job has yet to end its first attempt, or must wait."""
        id, now = queued.id, self.runtime.clock.now()
        notices = subjects.under("request", id.route, id.lane, id.slot_id)
        for record in await self.runtime.log.read(notices):
            earlier = record.event
            if record.seq >= queued.record.seq:
                break
            if isinstance(earlier, NotificationRequested) and earlier.kind == "job_event":
                state = await self.store.load(earlier.delivery)
                if (state.status, state.attempt) in (("waiting", 0), ("sending", 1)):
                    return True
                # The receiver's `Retry-After` holds for the job's later events too.
                if state.answer.retry_after_s and state.is_open and now < (state.retry_at or now):
                    return True
        return False

    async def _post(
        self, request: NotificationRequested, url: httpx.URL, templates: Mapping[str, str]
    ) -> Result:
        env = self.runtime.env
        try:
            headers = endpoints.resolve_headers(templates, env)
        except PixrelayError as error:
            answer = Answer(code="misconfigured", message=error.problem)
            return Failed(answer, may_have_arrived=False)
        own = endpoints.delivery_headers("job-event", request.idempotency_key)
        proxy = self.runtime.config.network.proxy
        reply = await self.transport.exchange(
            "POST",
            url,
            headers=endpoints.merged(headers, own),
            content=msgspec.json.encode(request.body),
            timeout_s=TIMEOUT_S,
        )
        return _result(reply, Redactor(env, urls=[str(url), proxy.url], headers=templates.values()))


def _result(reply: Reply | NoReply, redact: Redact) -> Result:
    if isinstance(reply, NoReply):
        answer = Answer(code=reply.code, message=redact(reply.message))
        return Failed(answer, may_have_arrived=reply.connected)
    code, message = redact(reply.text("error.code")), redact(reply.error_message)
    answer = reply.answer(code, message)
    if (reply.is_success and not reply.reports_failure) or reply.status == 409:
        return Confirmed(answer)
    if reply.status == 429 or reply.is_temporary:
        return Failed(answer, may_have_arrived=reply.status != 429)
    remedy = "Mend the cause and retry, or discard it: the caller can still poll the job's events."
    return rejected("the job's callback_url refused it", answer, remedy)
