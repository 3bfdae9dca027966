"""How far pixrelay's consumers have come, so that a restored log need not be handled anew.

Handling it anew would be harmless, only slow.
"""

from msgspec import Struct
from nats.js import JetStreamContext, api

from pixrelay_shared.consumers import PREFIX
from pixrelay_shared.jetstream.connection import nats_errors
from pixrelay_shared.log import LogUnavailable


class Position(Struct, frozen=True, kw_only=True):
    name: str
    subject: str
    """Its filter, without the namespace."""
    description: str | None
    handled_through: int


async def own_consumers(js: JetStreamContext, stream: str) -> list[api.ConsumerInfo]:
    """Subscribers' consumers are left out."""
    found: list[api.ConsumerInfo | None] = []
    with nats_errors("listing consumers"):
        while page := await _page(js, stream, offset=len(found)):
            found += page
    return [info for info in found if info and info.name.startswith(PREFIX)]


async def _page(js: JetStreamContext, stream: str, *, offset: int) -> list[api.ConsumerInfo | None]:
    """None stands for a consumer that the server is deleting, such as an expired cursor."""
    # A cluster leaves out a consumer that has no leader. The client's own call would not tell,
    # and it would pass for deleted or idle.
    subject, body = f"{js._prefix}.CONSUMER.LIST.{stream}", f'{{"offset":{offset}}}'
    reply = await js._api_request(subject, body.encode(), timeout=js._timeout)
    if missing := [name for name in reply.get("missing") or () if name.startswith(PREFIX)]:
        raise LogUnavailable(
            f"the NATS cluster has no word of the consumer {missing[0]}",
            remedy="Check that most of its servers run. Unfinished work resumes by itself.",
        )
    return [api.ConsumerInfo.from_response(each) if each else None for each in reply["consumers"]]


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
