"""Reads and restores the consumers' positions, which spares a restored log a slow second pass."""

from typing import Any

from msgspec import Struct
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


async def own_consumers(client: Client, stream: str) -> list[api.ConsumerInfo]:
    """List pixrelay's consumers, without those of subscribers."""
    return [info for info in await _consumers(client, stream) if info.name.startswith(PREFIX)]


async def _consumers(client: Client, stream: str) -> list[api.ConsumerInfo]:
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
        if not page["consumers"]:
            return [api.ConsumerInfo.from_response(each) for each in listed if each]
        listed += page["consumers"]


async def read(client: Client, stream: str, *, subscribers: bool = False) -> list[Position]:
    return [
        Position(
            name=info.name,
            subject=(info.config.filter_subject or "").partition(".")[2],
            description=info.config.description,
            handled_through=_handled_through(info),
            settings=None if info.name.startswith(PREFIX) else info.config.as_dict(),
        )
        for info in await _consumers(client, stream)
        if info.name.startswith(PREFIX)
        or (subscribers and info.config.durable_name not in (None, *notes.NAMES))
    ]


def _handled_through(info: api.ConsumerInfo) -> int:
    reached = info.ack_floor if info.num_ack_pending else info.delivered
    # Until its first acknowledgement, a consumer's floor is 0 wherever it started.
    return max(reached.stream_seq if reached else 0, (info.config.opt_start_seq or 1) - 1)


async def resume(client: Client, stream: str, positions: list[Position]) -> None:
    """Create those of the consumers that do not exist, each at its position."""
    existing = {info.name for info in await _consumers(client, stream)}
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
