"""Encodes and decodes events in their CloudEvents 1.0 JSON envelope."""

from datetime import UTC, datetime
from functools import cache
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.actors import Actor, current_actor
from pixrelay_shared.events.base import Unreadable, short_name
from pixrelay_shared.events.catalogue import EVENT_TYPES, TYPES_BY_KIND, AnyEvent


class Cause(Struct, frozen=True):
    """What an event belongs to, and which event led to it."""

    correlation_id: str
    """The slot's id wherever there is a slot."""
    causation_id: str | None = None


class Record(Struct, frozen=True, kw_only=True):
    """A stored event with its place in the log and its envelope."""

    seq: int
    subject: str
    id: str
    type: str
    time: datetime
    correlation_id: str
    causation_id: str | None
    event: AnyEvent | Unreadable
    raw: bytes
    actor: Actor | None = None
    """Who made it happen, unless a service did so by itself."""

    @property
    def as_cause(self) -> Cause:
        return Cause(self.correlation_id, self.id)

    @property
    def name(self) -> str:
        return short_name(self.type)

    def readable(self) -> AnyEvent:
        """Return the event, or raise if it is unreadable: skipping it could repeat a work."""
        if isinstance(self.event, Unreadable):
            raise UnreadableEvent(
                f"event {self.seq} on {self.subject} cannot be read: {self.event.why}",
                remedy="It waits and nothing is lost. Upgrade to the pixrelay that wrote it.",
            )
        return self.event


class UnreadableEvent(PixrelayError):
    """The log holds an event from a newer version, or a message that is no event."""


class _Envelope(Struct, kw_only=True, omit_defaults=True):
    """The CloudEvents attributes around an event's JSON."""

    specversion: str
    id: str
    source: str
    type: str
    subject: str
    time: Annotated[datetime, Meta(tz=True)]
    datacontenttype: str
    correlationid: str
    causationid: str | None = None
    actor: str | None = None
    actorvia: str | None = None
    reason: str | None = None
    data: Raw


_encode = msgspec.json.Encoder().encode
_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_NO_TIME = datetime.fromtimestamp(0, UTC)


@cache
def _decoder(stored_as: str) -> msgspec.json.Decoder[AnyEvent]:
    return msgspec.json.Decoder(EVENT_TYPES[stored_as])


def encode(
    event: AnyEvent, *, event_id: str, source: str, subject: str, time: datetime, cause: Cause
) -> bytes:
    actor = current_actor()
    return _encode(
        _Envelope(
            specversion="1.0",
            id=event_id,
            source=source,
            type=event.stored_as,
            subject=subject,
            time=time,
            datacontenttype="application/json",
            correlationid=cause.correlation_id,
            causationid=cause.causation_id,
            actor=actor.name if actor else None,
            actorvia=actor.via if actor else None,
            reason=actor.reason if actor else None,
            data=Raw(_encode(event)),
        )
    )


def decode(seq: int, subject: str, raw: bytes) -> Record:
    """Decode a stored message. It never raises: what it cannot read becomes `Unreadable`."""
    try:
        envelope = _decode_envelope(raw)
    except (ValueError, RecursionError) as error:
        return Record(
            seq=seq,
            subject=subject,
            id="",
            type="",
            time=_NO_TIME,
            correlation_id="",
            causation_id=None,
            event=Unreadable(f"it is not a CloudEvent of pixrelay's ({error})"),
            raw=raw,
        )
    return Record(
        seq=seq,
        subject=subject,
        id=envelope.id,
        type=envelope.type,
        time=envelope.time,
        correlation_id=envelope.correlationid,
        causation_id=envelope.causationid,
        event=_event_in(envelope, subject),
        raw=raw,
        actor=_actor_in(envelope),
    )


def _actor_in(envelope: _Envelope) -> Actor | None:
    name, via = envelope.actor, envelope.actorvia
    return Actor(name, via, envelope.reason) if name and via else None


def _event_in(envelope: _Envelope, subject: str) -> AnyEvent | Unreadable:
    if envelope.type not in EVENT_TYPES:
        return Unreadable(f"this version does not know the type {envelope.type!r}")
    try:
        event = _decoder(envelope.type).decode(envelope.data)
    except ValueError as error:
        return Unreadable(f"{envelope.type} is malformed ({error})")
    # A subject's decider must never see an event of another kind of subject.
    belong = TYPES_BY_KIND.get(subject.partition(".")[0])
    if belong and type(event) not in belong:
        return Unreadable(f"{envelope.type} does not belong on this subject")
    return event
