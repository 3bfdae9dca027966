"""How far pixrelay's consumers have come, so that a restored log need not be handled anew.

Handling it anew would be harmless, only slow.
"""

from msgspec import Struct
from nats.js import JetStreamContext, api

from pixrelay_shared.consumers import PREFIX
from pixrelay_shared.jetstream.connection import nats_errors


class Position(Struct, frozen=True, kw_only=True):
    name: str
    subject: str
    """Its filter, without the namespace."""
    description: str | None
    handled_through: int


async def own_consumers(js: JetStreamContext, stream: str) -> list[api.ConsumerInfo]:
    """Subscribers' consumers are left out."""
    found: list[api.ConsumerInfo] = []
    with nats_errors("listing consumers"):
        while page := await js.consumers_info(stream, offset=len(found)):
            found += page
    return [info for info in found if info.name.startswith(PREFIX)]


async def read(js: JetStreamContext, stream: str) -> list[Position]:
    return [
        Position(
            name=info.name,
            subject=(info.config.filter_subject or "").removeprefix(f"{stream}."),
            description=info.config.description,
            handled_through=info.ack_floor.stream_seq if info.ack_floor else 0,
        )
        for info in await own_consumers(js, stream)
    ]


async def resume(js: JetStreamContext, stream: str, positions: list[Position]) -> None:
    existing = {info.name for info in await own_consumers(js, stream)}
    for position in positions:
        if position.name not in existing:
            config = api.ConsumerConfig(
                durable_name=position.name,
                description=position.description,
                filter_subject=f"{stream}.{position.subject}",
                ack_policy=api.AckPolicy.EXPLICIT,
                deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
                opt_start_seq=position.handled_through + 1,
            )
            with nats_errors("restoring a consumer"):
                await js.add_consumer(stream, config)
