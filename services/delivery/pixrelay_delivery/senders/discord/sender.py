from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing
from datetime import datetime, timedelta

import httpx
import msgspec

from pixrelay_delivery.senders.base import ChatSender, Posting
from pixrelay_delivery.senders.chats import (
    PROBE_TIMEOUT_S,
    UPLOAD_TIMEOUT_S,
    files_of,
    is_hidden,
    scaled_in_time,
)
from pixrelay_delivery.senders.discord import doctor, plan
from pixrelay_delivery.senders.discord.answers import DEAD_WEBHOOK, classify, webhook_fault
from pixrelay_delivery.senders.discord.endpoint import HEADERS, Webhook
from pixrelay_delivery.senders.discord.payload import embed, own_thread, payload, thread_name
from pixrelay_delivery.senders.discord.uploads import uploads
from pixrelay_delivery.senders.sent import sent_with
from pixrelay_delivery.senders.transport import Transport
from pixrelay_delivery.senders.uploads import FormBody
from pixrelay_shared.config.routes.discord import DiscordRoute
from pixrelay_shared.deliveries.results import Blocked, PostResult, Unwanted
from pixrelay_shared.events.delivery import Message, Sent
from pixrelay_shared.events.request import DeliveryRequested, Request
from pixrelay_shared.events.values import Lane
from pixrelay_shared.pacing.rates import Pace, Rate
from pixrelay_shared.runtime import Runtime

# A webhook's rate, and its channel's, of which no header warns.
_RATES = (Rate(5, 2), Rate(30, 60))
# Discord restricts an address that keeps calling a dead webhook.
_LEAVE_DEAD_FOR = timedelta(hours=1)


class DiscordSender(ChatSender[DiscordRoute]):
    """Posts a work as an embed, followed by the pages that do not fit in it."""

    examine = staticmethod(doctor.examine)

    def __init__(self, runtime: Runtime, transport: Transport) -> None:
        super().__init__(runtime, transport)
        self._dead: dict[httpx.URL, tuple[Blocked, datetime]] = {}

    def check(self, request: Request, route: DiscordRoute) -> Unwanted | None:
        if not isinstance(request, DeliveryRequested):
            return Unwanted("a discord route takes only works")
        Webhook(route, self.runtime)
        return None

    def describe(self, request: Request, route: DiscordRoute) -> Sent:
        assert isinstance(request, DeliveryRequested)
        webhook = Webhook(route, self.runtime)
        fields = {"embed": embed(request, route), "spoiler": is_hidden(request, route.spoiler)}
        if route.thread_name:
            fields["thread_name"] = thread_name(request, route.thread_name)
        if webhook.thread_id:
            fields["thread_id"] = webhook.thread_id
        files = [each.file for each in files_of(request)]
        return sent_with(webhook.url, fields, files, webhook.redact)

    def pace(self, route: DiscordRoute) -> Pace:
        return Pace(str(Webhook(route, self.runtime).url), _RATES)

    async def plan(self, request: DeliveryRequested, route: DiscordRoute) -> Sequence[Message]:
        return plan.messages(request, route)

    async def post(self, posting: Posting, route: DiscordRoute) -> PostResult:
        webhook, thread = Webhook(route, self.runtime), own_thread(posting, route)
        async with AsyncExitStack() as held:
            files = await scaled_in_time(uploads(posting, route, self.runtime.files, held))
            if not isinstance(files, list):
                return files
            message = payload(posting, route, [each.name for each in files])
            body = FormBody(
                [(f"files[{id}]", each) for id, each in enumerate(files)],
                [("payload_json", msgspec.json.encode(message).decode())],
            )
            reply = await self.transport.exchange(
                "POST",
                webhook.posting_url(thread or webhook.thread_id),
                headers=HEADERS | body.headers,
                content=await held.enter_async_context(aclosing(body.chunks(posting.before_end))),
                timeout_s=UPLOAD_TIMEOUT_S,
            )
        result = classify(reply, webhook, in_own_thread=bool(thread))
        self._note_if_dead(webhook, result)
        return result

    async def probe(self, request: Request, route: DiscordRoute, *, paused: bool) -> Blocked | None:
        # Even if it is not paused, or an outage would leave each waiting work in doubt.
        return await self.probe_lane(route, request.delivery.lane)

    async def probe_lane(self, route: DiscordRoute, lane: Lane) -> Blocked | None:
        if lane != "work":
            return None
        webhook, now = Webhook(route, self.runtime), self.runtime.clock.now()
        self._dead = {url: known for url, known in self._dead.items() if now < known[1]}
        if known := self._dead.get(webhook.url):
            return known[0]
        reply = await self.transport.exchange(
            "GET", webhook.url, headers=HEADERS, timeout_s=PROBE_TIMEOUT_S
        )
        fault = webhook_fault(reply, webhook)
        self._note_if_dead(webhook, fault)
        return fault

    def _note_if_dead(self, webhook: Webhook, result: PostResult | None) -> None:
        if isinstance(result, Blocked) and result.answer.code in DEAD_WEBHOOK:
            self._dead[webhook.url] = result, self.runtime.clock.now() + _LEAVE_DEAD_FOR
