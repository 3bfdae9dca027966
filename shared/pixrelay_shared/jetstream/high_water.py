"""Keeps the log's highest sequence outside its messages, to detect a log that was cut short.

After a crash, nats-server drops a damaged message and the rest of its file, and may take its last
sequence and its consumers back with them. A note stays as it was written.
"""

from nats.js import JetStreamContext

from pixrelay_shared.jetstream import notes
from pixrelay_shared.jetstream.failures import nats_errors


async def read(js: JetStreamContext, stream: str) -> int:
    with nats_errors("reading how far the event log has reached"):
        noted = await notes.read(js, stream, notes.HIGH_WATER)
    return int(noted) if noted.isdecimal() else 0


async def write(js: JetStreamContext, stream: str, seq: int) -> None:
    with nats_errors("noting how far the event log has reached"):
        await notes.write(js, stream, notes.HIGH_WATER, str(seq))
