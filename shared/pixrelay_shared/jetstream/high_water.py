"""Keeps the log's highest sequence outside its messages, to detect a log that was cut short.

After a crash, nats-server drops a damaged message and the rest of its file, and may take its last
sequence and its consumers back with them. The mark is the description of a consumer that reads
nothing: the server never rewrites that, and it lasts exactly as long as the stream.
"""

from nats.js import JetStreamContext, api
from nats.js.errors import NotFoundError

from pixrelay_shared.jetstream.connection import nats_errors

# It lacks the prefix of pixrelay's other consumers, whose descriptions name routes.
CONSUMER = "pixrelay_high_water"


async def read(js: JetStreamContext, stream: str) -> int:
    with nats_errors("reading how far the event log has reached"):
        try:
            noted = (await js.consumer_info(stream, CONSUMER)).config.description or ""
        except NotFoundError:
            return 0
    return int(noted) if noted.isdecimal() else 0


async def write(js: JetStreamContext, stream: str, seq: int) -> None:
    config = api.ConsumerConfig(
        durable_name=CONSUMER,
        description=str(seq),
        filter_subject=f"{stream}.nothing",
        deliver_policy=api.DeliverPolicy.NEW,
        ack_policy=api.AckPolicy.EXPLICIT,
    )
    with nats_errors("noting how far the event log has reached"):
        await js.add_consumer(stream, config)
