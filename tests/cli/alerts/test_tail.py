"""Following a part of the log on a real NATS."""

from pixrelay.alerts.tail import Tail
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.delivery import RouteResumed
from pixrelay_shared.events.supply import SupplyRecovered
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.log import JetStreamLog


async def test_it_gives_each_event_once_whether_few_or_many_are_new(nats_url, namespace):
    async def append(names):
        for name in names:
            resumed, other = (
                RouteResumed(route=str(name), lane="work"),
                SupplyRecovered(target_id=""),
            )
            await log.append(f"route.{name}.work", resumed, after=0, cause=Cause("test"))
            await log.append(f"supply.{name}", other, after=0, cause=Cause("test"))

    async def new(tail):
        return [int(record.event.route) async for record in tail.up_to(await log.head())]

    async with connect(nats_url) as client:
        log = await JetStreamLog.open(client, namespace, SystemClock())
        tail = Tail(log, "route")
        for names in (range(0), range(120), range(120, 123), range(0)):
            await append(names)
            assert await new(tail) == list(names)
        assert await new(Tail(log, "route", reach=4)) == [121, 122]
