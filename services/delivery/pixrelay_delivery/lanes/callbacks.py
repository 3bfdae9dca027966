"""Posts a job's events to the URL that its caller gave.

They share the notice lane of the job's route, but not its gate: that URL says nothing about the
route, so no failure of theirs pauses it.
"""

from datetime import timedelta
from functools import partial

import httpx
import msgspec

from pixrelay_delivery.lanes.pauses import paused
from pixrelay_delivery.senders.endpoints import (
    delivery_headers,
    http_url,
    merged,
    resolve_headers,
    resolve_url,
)
from pixrelay_delivery.senders.replies import Redact, complaint, says_it_failed, text_at
from pixrelay_delivery.senders.transport import NoReply, Reply, Transport
from pixrelay_shared.config import MultipartRoute, Route, WebhookRoute
from pixrelay_shared.config.secrets import Redactor
from pixrelay_shared.deliveries.decider import Delivery
from pixrelay_shared.deliveries.results import Confirmed, Failed, Rejected, Result, describe
from pixrelay_shared.deliveries.store import Ledger, Ticket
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


class Callbacks:
    def __init__(
        self, runtime: Runtime, ledger: Ledger, transport: Transport, *, at_once: int
    ) -> None:
        self._runtime = runtime
        self._ledger = ledger
        self._transport = transport
        self._free = at_once

    async def advance(
        self, ticket: Ticket, request: NotificationRequested, state: Delivery, own: Route | None
    ) -> Handled:
        """`own` is the job's route, as the config has it now."""
        # The caller's text is no template: a `${NAME}` in it must not read our environment.
        if (url := http_url(request.url or "")) is None:
            failure = Failure("delivery_failed", "its callback_url is no usable URL", "Discard it.")
            return await self._ledger.conclude(ticket, state, Rejected(failure))
        route, now = self._route_at(url, own), self._runtime.clock.now()
        # The route's own receiver is known to be down or to refuse its token. Save the attempts.
        if route and await paused(self._runtime.log, ticket.id.route, ticket.id.lane):
            return Later(now + _PAUSE_RECHECK)
        if await self._would_overtake(ticket) or not self._free:
            return Later(now + _NEXT_TURN)
        self._free -= 1
        try:
            post = partial(self._post, request, url, route.headers if route else {})
            attempt = await self._ledger.attempt(ticket, state, post, max_attempts=MAX_ATTEMPTS)
        finally:
            self._free += 1
        return await self._ledger.next(ticket, attempt.state)

    def _route_at(
        self, url: httpx.URL, route: Route | None
    ) -> MultipartRoute | WebhookRoute | None:
        """The route, if the URL has its origin. No other host may see its token."""
        if not isinstance(route, MultipartRoute | WebhookRoute):
            return None
        try:
            own = resolve_url("url", route.url, self._runtime.env)
        except PixrelayError:
            return None
        return route if _origin(own) == _origin(url) else None

    async def _would_overtake(self, ticket: Ticket) -> bool:
        """Whether an earlier event of the job has yet to end its first attempt."""
        id = ticket.id
        notices = subjects.under("request", id.route, id.lane, id.slot_id)
        for record in await self._runtime.log.read(notices):
            earlier = record.event
            if record.seq >= ticket.record.seq:
                break
            if isinstance(earlier, NotificationRequested) and earlier.kind == "job_event":
                state = await self._ledger.load(earlier.delivery)
                if (state.status, state.attempt) in (("waiting", 0), ("sending", 1)):
                    return True
        return False

    async def _post(
        self, request: NotificationRequested, url: httpx.URL, templates: dict[str, str]
    ) -> Result:
        env = self._runtime.env
        try:
            headers = resolve_headers(templates, env)
        except PixrelayError as error:
            answer = Answer(code="misconfigured", message=error.problem)
            return Failed(answer, may_have_arrived=False)
        proxy = self._runtime.config.network.proxy
        reply = await self._transport.exchange(
            "POST",
            url,
            headers=merged(headers, delivery_headers("job-event", request.idempotency_key)),
            content=msgspec.json.encode(request.body),
            proxy=proxy,
            timeout_s=TIMEOUT_S,
        )
        return _result(reply, Redactor(env, urls=[str(url), proxy.url], headers=templates.values()))


def _origin(url: httpx.URL) -> tuple[str, str, int]:
    return url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80)


def _result(reply: Reply | NoReply, redact: Redact) -> Result:
    if isinstance(reply, NoReply):
        answer = Answer(code=reply.code, message=redact(reply.message))
        return Failed(answer, may_have_arrived=reply.connected)
    code, message = redact(text_at(reply.json, "error.code")), redact(complaint(reply))
    answer = Answer(http_status=reply.status, code=code, message=message)
    if (reply.is_success and not says_it_failed(reply)) or reply.status == 409:
        return Confirmed(answer)
    if reply.status == 429 or reply.status >= 500:
        return Failed(answer, may_have_arrived=reply.status != 429)
    detail = f"the job's callback_url refused it ({describe(answer)})"
    remedy = "Mend the cause and retry, or discard it: the caller can still poll the job's events."
    return Rejected(Failure("delivery_failed", detail, remedy), answer)
