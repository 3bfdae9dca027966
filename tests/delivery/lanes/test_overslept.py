import asyncio
from contextlib import aclosing

from pixrelay_shared.eventlog.consumers import route_consumer
from pixrelay_shared.events.request import DeliveryRequested


async def test_an_upload_that_wakes_after_a_rejection_opens_no_second_review(world):
    world.add()
    await world.start(delivery={"deleteAfterDelivery": False})
    read, asleep, wake = world.files.read, asyncio.Event(), asyncio.Event()

    async def read_after_a_long_sleep(file):
        world.files.read = read
        asleep.set()
        await wake.wait()
        async with aclosing(read(file)) as chunks:
            async for chunk in chunks:
                yield chunk

    world.files.read = read_after_a_long_sleep
    await world.fire()
    sleeper = asyncio.create_task(world.consumers.drain())
    await asleep.wait()
    [request] = [r for r in world.log.records if isinstance(r.event, DeliveryRequested)]
    world.clock.advance(15)
    await world.start_another_delivery_service()
    await world.consumers.queues[route_consumer("bot", "work").name].handler(request)
    world.receiver.reviews[0]["status"] = "rejected"

    wake.set()
    await sleeper

    assert len(world.receiver.reviews) == 1


async def test_a_webhook_that_wakes_after_its_successor_has_sent_breaks_off(start, receiver):
    bench = await start(receiver.webhook(mediaTransport="base64"))
    await bench.work()
    files, old_service = bench.runtime.files, bench.service
    read = files.read

    async def read_after_a_successor_has_sent(file):
        files.read = read
        bench.clock.advance(15)
        bench.service = None
        await bench.restart()
        await bench.run()
        async for chunk in read(file):
            yield chunk

    files.read = read_after_a_successor_has_sent
    await bench.consumers.queues[route_consumer("bot", "work").name].handler(bench.requests[0])
    await old_service.close()

    assert len(receiver.hooks) == 1
