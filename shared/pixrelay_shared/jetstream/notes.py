"""Keeps a short text beside the log, for a fact that must not be one of its events.

A note is the description of a consumer that reads nothing: the server never rewrites that, every
client can read it, and it lasts exactly as long as the stream.
"""

from nats.js import JetStreamContext, api
from nats.js.errors import NotFoundError

# They lack the prefix of pixrelay's other consumers, whose descriptions name routes.
HIGH_WATER = "pixrelay_high_water"
BACKUPS = "pixrelay_backups"
NAMES = (HIGH_WATER, BACKUPS)
LONGEST_BYTES = 4096


async def read(js: JetStreamContext, stream: str, name: str) -> str:
    try:
        return (await js.consumer_info(stream, name)).config.description or ""
    except NotFoundError:
        return ""


async def write(js: JetStreamContext, stream: str, name: str, text: str) -> None:
    config = api.ConsumerConfig(
        durable_name=name,
        description=text,
        filter_subject=f"{stream}.nothing",
        deliver_policy=api.DeliverPolicy.NEW,
        ack_policy=api.AckPolicy.EXPLICIT,
    )
    await js.add_consumer(stream, config)
