"""Plays the scheduler's part towards a delivery service."""

import io
from itertools import count
from random import Random

import msgspec
from msgspec.structs import replace

from pixrelay_delivery.senders.transport import Transport
from pixrelay_delivery.service import DeliveryService
from pixrelay_shared.config import Config
from pixrelay_shared.deliveries.decider import DECIDER
from pixrelay_shared.deliveries.pauses import paused
from pixrelay_shared.eventlog.aggregates import Aggregates
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.request import (
    DeliveryRequested,
    NotificationRequested,
    RequestWithdrawn,
)
from pixrelay_shared.events.values import DeliveryId, Parcel, WorkSummary

SLOT = "daily@2026-01-05T1000"


def config_with(route, **settings):
    targets = {"bot": route} if route else {}
    return msgspec.convert({"targets": [], "delivery": {"targets": targets} | settings}, Config)


class ImpatientTransport(Transport):
    """Gives a POST only `seconds`."""

    def __init__(self, runtime, seconds):
        super().__init__(runtime)
        self._seconds = seconds

    async def exchange(self, method, url, *, timeout_s, **options):
        seconds = self._seconds if method == "POST" else timeout_s
        return await super().exchange(method, url, timeout_s=seconds, **options)


class Bench:
    """A delivery service with one route, `bot`, and ways to give it requests."""

    def __init__(self, runtime):
        self.runtime = runtime
        self.log, self.clock, self.consumers = runtime.log, runtime.clock, runtime.consumers
        self.service = None
        self._ids = count(101)

    async def restart(self, **options):
        if self.service:
            await self.service.close()
        self.service = DeliveryService(self.runtime, random=Random(1), **options)
        await self.service.start()

    @property
    def requests(self):
        return [record for record in self.log.records if record.subject.startswith("request.")]

    def reload(self, route):
        self.runtime.config = replace(config_with(route), storage=self.runtime.config.storage)

    async def work(
        self, files=None, *, previews=None, fields=None, key=None, withdrawable=False, **parcel
    ):
        id = next(self._ids)
        variables = {
            "title": "風景",
            "pixivId": str(id),
            "type": "illustration",
            "targetId": "art",
            "slotId": SLOT,
            "workTags": "空,海",
            "link": f"https://www.pixiv.net/artworks/{id}",
        }
        request = DeliveryRequested(
            delivery=DeliveryId(
                route="bot", lane="work", slot_id=SLOT, target_id="art", item=f"illustration-{id}"
            ),
            idempotency_key=key or f"key-{id}",
            at=self.clock.now(),
            work=WorkSummary(id=id, type="illustration", tags=("空", "海")),
            parcel=Parcel(
                files=await self._store({"page.txt": b"page"} if files is None else files),
                previews=await self._store(previews or {}),
                variables=variables | parcel.pop("variables", {}),
                **parcel,
            ),
            fields=fields or {},
            withdrawable=withdrawable,
        )
        return await self._request(request)

    async def notice(self, kind="notice", body=None, url=None, slot=SLOT):
        item = f"{kind}-{next(self._ids)}"
        request = NotificationRequested(
            delivery=DeliveryId(route="bot", lane="notice", slot_id=slot, target_id="", item=item),
            idempotency_key=f"key-{item}",
            at=self.clock.now(),
            kind=kind,
            body=body or {"text": "何もない"},
            url=url,
        )
        return await self._request(request)

    async def withdraw(self, delivery):
        event = RequestWithdrawn(delivery=delivery)
        await self.log.append(delivery.withdrawal_subject, event, after=0, cause=Cause(SLOT))

    async def state(self, delivery):
        return await Aggregates(self.log, DECIDER).load(delivery.subject)

    async def status(self, delivery):
        return (await self.state(delivery)).status

    async def last(self, delivery):
        return (await self.log.last(delivery.subject)).event

    async def story(self, delivery):
        return [record.name for record in await self.log.read(delivery.subject)]

    async def pause(self, lane="work"):
        return await paused(self.log, "bot", lane)

    async def run(self, seconds=0):
        await self.consumers.settle(within=seconds)

    async def _store(self, files):
        put = self.runtime.files.put
        return tuple(
            [await put(io.BytesIO(data), name=name, slot_id=SLOT) for name, data in files.items()]
        )

    async def _request(self, request):
        delivery = request.delivery
        await self.log.append(delivery.request_subject, request, after=0, cause=Cause(SLOT))
        return delivery
