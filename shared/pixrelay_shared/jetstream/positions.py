"""Reads and restores the consumers' positions, which spares a restored log a slow second pass."""

from math import inf
from typing import Any

from msgspec import Struct, convert
from msgspec.structs import replace
from nats.aio.client import Client
from nats.js import api

from pixrelay_shared.eventlog.consumers import PREFIX
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events import subjects
from pixrelay_shared.jetstream import notes
from pixrelay_shared.jetstream.failures import nats_errors
from pixrelay_shared.jetstream.raw_api import request


class Position(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A durable consumer, and how far it has handled the log."""

    name: str
    subject: str
    """Its filter, without the namespace."""
    description: str | None
    handled_through: int
    settings: dict[str, Any] | None = None
    """A subscriber's settings. pixrelay's consumers get theirs when a service declares them."""

    def before(self, seq: int, subject: str) -> "Position":
        """Move back to deliver this event, if it is for this consumer and was passed."""
        # The namespace has no dot, so it is a filter's first token.
        several = (self.settings or {}).get("filter_subjects") or ()
        filters = [each.partition(".")[2] for each in several] or [self.subject]
        if any(subjects.matches(each or ">", subject) for each in filters):
            return replace(self, handled_through=min(self.handled_through, seq - 1))
        return self


class _Sequences(Struct, frozen=True):
    consumer_seq: int = 0
    stream_seq: int = 0


class _Settings(Struct, frozen=True):
    description: str | None = None
    max_ack_pending: int = 0
    opt_start_seq: int = 0


class ConsumerState(Struct, frozen=True):
    """The part of nats-py's `ConsumerInfo` that is polled, which decodes many times faster."""

    name: str
    config: _Settings
    delivered: _Sequences = _Sequences()
    ack_floor: _Sequences = _Sequences()
    num_pending: int = 0
    num_ack_pending: int = 0
    num_waiting: int = 0

    @property
    def handled_through(self) -> int:
        reached = self.ack_floor if self.num_ack_pending else self.delivered
        # Until its first acknowledgement, a consumer's floor is 0 wherever it started.
        return max(reached.stream_seq, self.config.opt_start_seq - 1)


async def own_consumers(client: Client, stream: str) -> list[ConsumerState]:
    """List pixrelay's consumers, without those of subscribers."""
    own = [each for each in await _consumers(client, stream) if each["name"].startswith(PREFIX)]
    return convert(own, list[ConsumerState])


async def _consumers(client: Client, stream: str) -> list[dict[str, Any]]:
    listed: list[dict[str, Any] | None] = []  # None is a consumer that is being deleted
    while True:
        with nats_errors("listing consumers"):
            page = await request(client, f"CONSUMER.LIST.{stream}", {"offset": len(listed)})
        # A cluster leaves out a consumer that has no leader. nats-py's own call would not tell,
        # and it would pass for deleted or idle.
        if missing := [name for name in page.get("missing") or () if name.startswith(PREFIX)]:
            raise LogUnavailable(
                f"the NATS cluster has no word of the consumer {missing[0]}",
                remedy="Check that most of its servers run. Unfinished work resumes by itself.",
            )
        listed += page["consumers"]
        if not page["consumers"] or len(listed) >= page.get("total", inf):
            return [each for each in listed if each]


async def read(client: Client, stream: str, *, subscribers: bool = False) -> list[Position]:
    listed = await _consumers(client, stream)
    states = convert(listed, list[ConsumerState])
    return [
        Position(
            name=info.name,
            subject=(info.config.filter_subject or "").partition(".")[2],
            description=info.config.description,
            handled_through=state.handled_through,
            settings=None if info.name.startswith(PREFIX) else info.config.as_dict(),
        )
        for state, info in zip(states, map(api.ConsumerInfo.from_response, listed), strict=True)
        if info.name.startswith(PREFIX)
        or (subscribers and info.config.durable_name not in (None, *notes.NAMES))
    ]


async def resume(client: Client, stream: str, positions: list[Position]) -> None:
    """Create those of the consumers that do not exist, each at its position."""
    existing = {each["name"] for each in await _consumers(client, stream)}
    for position in positions:
        if position.name not in existing:
            with nats_errors(f"restoring the consumer {position.name}"):
                await client.jetstream().add_consumer(stream, _config(stream, position))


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
