"""Prints each of pixrelay's outcomes as one line of JSON. Needs only `pip install nats-py`."""

import asyncio
import os
from contextlib import suppress

import nats

URL = os.environ.get("PIXRELAY_NATS_URL", "nats://127.0.0.1:4222")
STREAM = os.environ.get("PIXRELAY_NAMESPACE", "pixrelay")
CREDS = os.environ.get("PIXRELAY_NATS_CREDS_FILE")
DOMAIN = os.environ.get("PIXRELAY_NATS_DOMAIN") or None


async def follow(js, kind):
    name, subject = f"example-{kind}", f"{STREAM}.{kind}.>"
    inbox = await js.pull_subscribe_bind(name, STREAM)
    while True:
        with suppress(TimeoutError):  # nothing came; a restore may have removed the consumer
            # The server keeps a durable consumer's place. A new one starts at the first event.
            await js.add_consumer(
                STREAM, name=name, durable_name=name, filter_subject=subject, ack_wait=5
            )
            while messages := await inbox.fetch(1):
                print(messages[0].data.decode(), flush=True)
                await messages[0].ack()  # last, so that a crash repeats an event and loses none


async def main():
    # With an inbox prefix of its own, it needs no permission to hear other clients' answers.
    options = {"user_credentials": CREDS, "inbox_prefix": "_INBOX_example"}
    js = (await nats.connect(URL, max_reconnect_attempts=-1, **options)).jetstream(domain=DOMAIN)
    await asyncio.gather(follow(js, "outcome"), follow(js, "settled"))


asyncio.run(main())
