"""How far the log's consumers have come, so that a restored log need not be handled anew.

Handling it anew would be harmless, only slow.
"""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from nats.js import JetStreamContext, api

from pixrelay_shared.eventlog.consumers import PREFIX
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events import subjects
from pixrelay_shared.jetstream import high_water
from pixrelay_shared.jetstream.connection import nats_errors


class Position(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    subject: str
    """Its filter, without the namespace."""
    description: str | None
    handled_through: int
    settings: dict[str, Any] | None = None
    """A subscriber's own. pixrelay's consumers get theirs when a service declares them."""

    def before(self, seq: int, subject: str) -> "Position":
        """Move back to deliver this event, if it is for this consumer and was passed."""
        # The namespace has no dot, so it is a filter's first token.
        several = (self.settings or {}).get("filter_subjects") or ()
        filters = [each.partition(".")[2] for each in several] or [self.subject]
        if any(subjects.matches(each or ">", subject) for each in filters):
            return replace(self, handled_through=min(self.handled_through, seq - 1))
        return self


async def own_consumers(js: JetStreamContext, stream: str) -> list[api.ConsumerInfo]:
    """Subscribers' consumers are left out."""
    return [info for info in await _consumers(js, stream) if info.name.startswith(PREFIX)]


async def _consumers(js: JetStreamContext, stream: str) -> list[api.ConsumerInfo]:
    found: list[api.ConsumerInfo | None] = []
    with nats_errors("listing consumers"):
        while page := await _page(js, stream, offset=len(found)):
            found += page
    return [info for info in found if info]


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


async def read(js: JetStreamContext, stream: str, *, subscribers: bool = False) -> list[Position]:
    return [
        Position(
            name=info.name,
            subject=(info.config.filter_subject or "").partition(".")[2],
            description=info.config.description,
            handled_through=_handled_through(info),
            settings=None if info.name.startswith(PREFIX) else info.config.as_dict(),
        )
        for info in await _consumers(js, stream)
        if info.name.startswith(PREFIX)
        or (subscribers and info.config.durable_name not in (None, high_water.CONSUMER))
    ]


def _handled_through(info: api.ConsumerInfo) -> int:
    reached = info.ack_floor if info.num_ack_pending else info.delivered
    # Until its first acknowledgement, a consumer's floor is 0 wherever it started.
    return max(reached.stream_seq if reached else 0, (info.config.opt_start_seq or 1) - 1)


async def resume(js: JetStreamContext, stream: str, positions: list[Position]) -> None:
    """Create those of the consumers that do not exist, each at its position."""
    existing = {info.name for info in await _consumers(js, stream)}
    for position in positions:
        if position.name not in existing:
            with nats_errors(f"restoring the consumer {position.name}"):
                await js.add_consumer(stream, _config(stream, position))


def _config(stream: str, position: Position) -> api.ConsumerConfig:
    config: api.ConsumerConfig
    if position.settings:
        config = api.ConsumerConfig.from_response(dict(position.settings))
    else:
        config = api.ConsumerConfig(
            durable_name=position.name,
            description=position.description,
            filter_subject=f"{stream}.{position.subject}",
            ack_policy=api.AckPolicy.EXPLICIT,
        )
    config.deliver_policy = api.DeliverPolicy.BY_START_SEQUENCE
    config.opt_start_seq, config.opt_start_time = position.handled_through + 1, None
    return config
