from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

import httpx

from pixrelay_delivery.senders import chats
from pixrelay_delivery.senders.base import ChatSender, Posting
from pixrelay_delivery.senders.pictures.fitting import CannotScale, fitted_pages
from pixrelay_delivery.senders.pictures.limits import Unfit
from pixrelay_delivery.senders.replies import NoReply, Reply
from pixrelay_delivery.senders.sent import sent_with
from pixrelay_delivery.senders.telegram_channel import access, answers, plan
from pixrelay_delivery.senders.telegram_channel.bot import Bot
from pixrelay_delivery.senders.telegram_channel.calls import call
from pixrelay_delivery.senders.telegram_channel.captions import caption
from pixrelay_delivery.senders.uploads import Upload, stored
from pixrelay_shared.config.routes.telegram_channel import TelegramChannelRoute
from pixrelay_shared.deliveries.results import (
    Blocked,
    Failed,
    PostResult,
    Rejected,
    Unwanted,
    misconfigured,
)
from pixrelay_shared.events.delivery import Message, Sent
from pixrelay_shared.events.request import DeliveryRequested, Request
from pixrelay_shared.events.values import Failure, Lane, Parcel
from pixrelay_shared.pacing.rates import Pace, Rate

_IN_ANY_CHAT = Rate(1, 1)
_IN_A_GROUP = Rate(20, 60)


class TelegramChannelSender(ChatSender[TelegramChannelRoute]):
    """Posts works as albums, animations and documents."""

    examine = staticmethod(access.examine)

    def check(self, request: Request, route: TelegramChannelRoute) -> Unwanted | None:
        if not isinstance(request, DeliveryRequested):
            return Unwanted("a telegramChannel route takes only works")
        Bot(route, self.runtime)
        return None

    def describe(self, request: Request, route: TelegramChannelRoute) -> Sent:
        assert isinstance(request, DeliveryRequested)
        bot, fields = Bot(route, self.runtime), {"caption": caption(route.caption, request).caption}
        files = [each.file for each in chats.files_of(request)]
        return sent_with(bot.server, fields, files, bot.redact)

    def pace(self, route: TelegramChannelRoute) -> Pace:
        chat = Bot(route, self.runtime).chat
        is_a_person = chat.isdigit()
        return Pace(f"telegram {chat}", (_IN_ANY_CHAT,) + (() if is_a_person else (_IN_A_GROUP,)))

    async def plan(
        self, request: DeliveryRequested, route: TelegramChannelRoute
    ) -> Sequence[Message] | Blocked:
        with_cover = False
        if request.parcel.cover:  # one that is no picture must not hold its novel back
            try:
                async with self._uploads(request.parcel, plan.COVER, ()) as [cover]:
                    with_cover = isinstance(cover, Upload)
            except CannotScale as error:
                return misconfigured(error)
        return plan.messages(request, route, with_cover=with_cover)

    async def post(self, posting: Posting, route: TelegramChannelRoute) -> PostResult:
        bot, message = Bot(route, self.runtime), posting.message
        async with AsyncExitStack() as held:
            fitting = self._uploads(posting.request.parcel, message.kind, message.files)
            fitted = await chats.scaled_in_time(held.enter_async_context(fitting))
            if isinstance(fitted, Blocked | Failed):
                return fitted
            uploads = [each for each in fitted if isinstance(each, Upload)]
            if len(uploads) < len(fitted):
                return _unfit(message, fitted)
            method, body = call(posting, uploads, bot)
            reply = await self.transport.exchange(
                "POST",
                bot.url(method),
                headers=body.headers,
                content=await held.enter_async_context(aclosing(body.chunks(posting.before_end))),
                timeout_s=chats.UPLOAD_TIMEOUT_S,
            )
        return answers.posted(reply, bot)

    async def probe(
        self, request: Request, route: TelegramChannelRoute, *, paused: bool
    ) -> Blocked | None:
        if paused:
            return await self.probe_lane(route, request.delivery.lane)
        # Without this, an outage would leave each waiting work as an uncertain dead letter.
        bot = Bot(route, self.runtime)
        return answers.unanswered(await self._get(bot.url("getMe")), bot)

    async def probe_lane(self, route: TelegramChannelRoute, lane: Lane) -> Blocked | None:
        return await access.fault(Bot(route, self.runtime), self._get) if lane == "work" else None

    async def _get(self, url: httpx.URL) -> Reply | NoReply:
        return await self.transport.exchange("GET", url, timeout_s=chats.PROBE_TIMEOUT_S)

    @asynccontextmanager
    async def _uploads(
        self, parcel: Parcel, kind: str, indexes: Sequence[int]
    ) -> AsyncIterator[Sequence[Upload | Unfit]]:
        store = self.runtime.files
        if kind == plan.COVER and parcel.cover:
            parcel, indexes = Parcel(files=(parcel.cover,)), [0]
        elif kind != plan.PHOTOS:
            yield [stored(store, parcel.files[index]) for index in indexes]
            return
        async with fitted_pages(store, parcel, indexes, plan.PHOTO) as fitted:
            yield fitted


def _unfit(message: Message, fitted: Sequence[Upload | Unfit]) -> Rejected:
    names = [f"page {index + 1}" for index in message.files] or [message.label]
    why = "; ".join(
        f"{name} cannot be a photo: {each}"
        for name, each in zip(names, fitted, strict=True)
        if isinstance(each, Unfit)
    )
    return Rejected(Failure("delivery_failed", why, "Discard the delivery, or retry it."))
