"""With real consumers, workers and files."""

import os

from pixrelay_shared.clock import SystemClock
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.consumers import JetStreamConsumers
from pixrelay_shared.jetstream.files import JetStreamFiles
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.runtime import Runtime
from tests.delivery.bench import Bench, config_with
from tests.support.waiting import eventually


async def test_works_wait_out_an_outage_and_each_arrives_once(nats_url, namespace, receiver):
    clock, page = SystemClock(), os.urandom(1_500_000)
    async with connect(nats_url) as client:
        js = client.jetstream()
        log = await JetStreamLog.open(js, namespace, clock)
        files = await JetStreamFiles.open(js, namespace)
        async with JetStreamConsumers.open(nats_url, js, log, namespace, clock) as consumers:
            bench = Bench(Runtime(log, files, consumers, clock, config_with(receiver.route()), {}))
            await bench.restart()
            receiver.stop()
            for _ in range(8):
                await bench.work({"page.png": page})
            await eventually(bench.pause)

            receiver.start()
            await eventually(consumers.idle)

            assert await bench.pause() is None
        await bench.service.close()

    assert [sent.files[0].content == page for sent in receiver.submissions] == [True] * 8
    assert len(receiver.reviews) == 8
