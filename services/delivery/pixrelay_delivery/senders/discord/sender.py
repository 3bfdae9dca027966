from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing
from datetime import datetime, timedelta

import httpx
import msgspec
from msgspec.structs import replace

from pixrelay_delivery.senders import attachments
from pixrelay_delivery.senders.attachments import Attachment
from pixrelay_delivery.senders.base import ChatSender, Posting
from pixrelay_delivery.senders.checkup import Checkup
from pixrelay_delivery.senders.discord import doctor, payload, plan
from pixrelay_delivery.senders.discord.answers import DEAD_WEBHOOK, classify, webhook_fault
from pixrelay_delivery.senders.discord.endpoint import HEADERS, Webhook
from pixrelay_delivery.senders.pictures.fitting import CannotScale, fitted_pages
from pixrelay_delivery.senders.pictures.limits import PictureLimits, Unfit
from pixrelay_delivery.senders.sent import sent_with
from pixrelay_delivery.senders.transport import Transport
from pixrelay_delivery.senders.uploads import FormBody, Upload, stored
from pixrelay_shared.config.routes.discord import DiscordRoute
from pixrelay_shared.deliveries.results import (
    Blocked,
    PostResult,
    Rejected,
    Unwanted,
    misconfigured,
)
from pixrelay_shared.events.delivery import Message, Sent
from pixrelay_shared.events.request import DeliveryRequested, Request
from pixrelay_shared.events.values import Failure, Lane, Parcel
from pixrelay_shared.pacing.rates import Pace, Rate
from pixrelay_shared.runtime import Runtime

# A webhook's rate, and its channel's, of which no header warns.
_RATES = (Rate(5, 2), Rate(30, 60))
_POST_TIMEOUT_S = 180
_PROBE_TIMEOUT_S = 10
# Discord restricts an address that keeps calling a dead webhook.
_LEAVE_DEAD_FOR = timedelta(hours=1)


class DiscordSender(ChatSender[DiscordRoute]):
    """Posts a work as an embed, followed by the pages that do not fit in it."""

    def __init__(self, runtime: Runtime, transport: Transport) -> None:
        super().__init__(runtime, transport)
        self._dead: dict[httpx.URL, tuple[Blocked, datetime]] = {}

    def check(self, request: Request, route: DiscordRoute) -> Unwanted | None:
        if not isinstance(request, DeliveryRequested):
            return Unwanted("a discord route takes no notifications")
        Webhook(route, self.runtime)
        return None

    def describe(self, request: Request, route: DiscordRoute) -> Sent:
        assert isinstance(request, DeliveryRequested)
        webhook = Webhook(route, self.runtime)
        fields = {"embed": payload.embed(request, route), "spoiler": plan.is_hidden(request)}
        if route.thread_name:
            fields["thread_name"] = payload.thread_name(request, route.thread_name)
        if webhook.thread_id:
            fields["thread_id"] = webhook.thread_id
        files = [each.file for each in plan.files_of(request)]
        return sent_with(webhook.url, fields, files, webhook.redact)

    def pace(self, route: DiscordRoute) -> Pace:
        return Pace(str(Webhook(route, self.runtime).url), _RATES)

    async def plan(self, request: DeliveryRequested, route: DiscordRoute) -> Sequence[Message]:
        return plan.split(request)

    async def post(self, posting: Posting, route: DiscordRoute) -> PostResult:
        webhook, request = Webhook(route, self.runtime), posting.request
        if fault := self._known_fault(webhook):
            return fault
        offered = attachments.of(request)
        async with AsyncExitStack() as spools:
            uploads = []
            for index in posting.message.files:
                try:
                    upload = await self._upload(request.parcel, offered[index], spools)
                except CannotScale as error:
                    return misconfigured(error)
                if isinstance(upload, Unfit):
                    return _too_large(offered[index], upload)
                uploads.append(replace(upload, name=payload.file_name(request, index, upload.name)))
            result = await self._execute(posting, route, webhook, uploads)
        self._remember(webhook, result)
        return result

    async def probe_lane(self, route: DiscordRoute, lane: Lane) -> Blocked | None:
        if lane != "work":
            return None
        webhook = Webhook(route, self.runtime)
        if fault := self._known_fault(webhook):
            return fault
        reply = await self.transport.exchange(
            "GET", webhook.url, headers=HEADERS, timeout_s=_PROBE_TIMEOUT_S
        )
        fault = webhook_fault(reply, webhook)
        self._remember(webhook, fault)
        return fault

    @staticmethod
    async def examine(route: DiscordRoute, checkup: Checkup) -> None:
        await doctor.examine(route, checkup)

    async def _upload(
        self, parcel: Parcel, attachment: Attachment, spools: AsyncExitStack
    ) -> Upload | Unfit:
        store, most = self.runtime.files, plan.allowance(attachment)
        if attachment.file.size <= most:
            return stored(store, attachment.file)
        limits = PictureLimits(max_bytes=most)
        fitting = fitted_pages(store, parcel, [attachment.index], limits)
        return (await spools.enter_async_context(fitting))[0]

    async def _execute(
        self, posting: Posting, route: DiscordRoute, webhook: Webhook, uploads: list[Upload]
    ) -> PostResult:
        request, names = posting.request, [upload.name for upload in uploads]
        if posting.message.kind == plan.EMBED:
            document = payload.with_embed(request, route, names)
        else:
            document = payload.files_only(request, names)
        own_thread = None
        if route.thread_name:
            # A post has the id of its first message. If that id was lost, the rest opens another.
            own_thread = next((ids[0] for ids in posting.earlier if ids), None)
            if not own_thread:
                document["thread_name"] = payload.thread_name(request, route.thread_name)
        body = FormBody(
            [(f"files[{id}]", upload) for id, upload in enumerate(uploads)],
            [("payload_json", msgspec.json.encode(document).decode())],
        )
        async with aclosing(body.chunks(posting.before_end)) as chunks:
            reply = await self.transport.exchange(
                "POST",
                webhook.posting_url(own_thread or webhook.thread_id),
                headers=HEADERS | body.headers,
                content=chunks,
                timeout_s=_POST_TIMEOUT_S,
            )
        return classify(reply, webhook, in_own_thread=bool(own_thread))

    def _known_fault(self, webhook: Webhook) -> Blocked | None:
        now = self.runtime.clock.now()
        self._dead = {url: known for url, known in self._dead.items() if now < known[1]}
        return self._dead[webhook.url][0] if webhook.url in self._dead else None

    def _remember(self, webhook: Webhook, result: PostResult | None) -> None:
        if isinstance(result, Blocked) and result.answer.code in DEAD_WEBHOOK:
            self._dead[webhook.url] = result, self.runtime.clock.now() + _LEAVE_DEAD_FOR


def _too_large(attachment: Attachment, why: Unfit) -> Rejected:
    detail = (
        f"its file {attachment.file.name!r} is over Discord's {plan.MAX_FILE_BYTES >> 20} MiB "
        f"and cannot be made smaller: {why}"
    )
    return Rejected(Failure("delivery_failed", detail, "Discard the delivery."))
