"""Puts a NATS server to each use that pixrelay has for it."""

import io
import os

from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.eventlog.consumers import DONE, Consumer
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.error import ErrorResolved
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.consumers import JetStreamConsumers
from pixrelay_shared.jetstream.guard import LogGuard
from pixrelay_shared.jetstream.register import JetStreamRegister
from pixrelay_shared.jetstream.replication import open_stores
from tests.support.waiting import eventually

NAMESPACE = "pixrelay"
CLOCK = SystemClock()


def stores(client):
    return open_stores(client, NAMESPACE, CLOCK, replicas=1)


def append(log, subject):
    return log.append(subject, ErrorResolved(error_id=1), after=0, cause=Cause("test"))


async def read_all(log):
    return [record async for batch in log.batches() for record in batch]


async def use_everything(url, env=None, *, events=5):
    """Append, read in bulk, consume, store, read and delete a file, and write the register."""
    async with connect(url, env=env) as client:
        log, files = await stores(client)
        appended = [await append(log, f"error.{number}") for number in range(events)]
        assert await read_all(log) == appended
        await LogGuard(client, NAMESPACE, log).ensure_whole()

        content = os.urandom(2**20)
        stored = await files.put(io.BytesIO(content), name="a.png", slot_id="slot")
        assert b"".join([chunk async for chunk in files.read(stored)]) == content
        await files.delete(stored.key)

        register = JetStreamRegister(client, NAMESPACE)
        for value in (b"first", b"second"):
            assert await register.replace(value, version=(await register.read())[0])
        assert not await register.replace(b"late", version=0)

        async def handle(record):
            handled.append(record)
            return DONE

        handled, consumer = [], Consumer(name="pixrelay-test", subject="error.>")
        async with JetStreamConsumers.open(url, client, log, NAMESPACE, CLOCK) as consumers:
            await consumers.serve(consumer, handle)
            await eventually(consumers.idle)
        assert handled == appended
