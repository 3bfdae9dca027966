"""What a sender reports. The decider and the route's gate know nothing else about HTTP."""

from msgspec import Struct

from pixrelay_shared.events.delivery import Answer, PauseCause
from pixrelay_shared.events.values import Failure


class Confirmed(Struct, frozen=True):
    answer: Answer


class Duplicate(Struct, frozen=True):
    """The receiver has published the work under another key."""

    answer: Answer


class Preparing(Struct, frozen=True):
    """The receiver holds the request and may still fail it. Ask again; do not resend."""

    answer: Answer


class Failed(Struct, frozen=True):
    """This attempt failed, and another may succeed."""

    answer: Answer
    may_have_arrived: bool


class Blocked(Struct, frozen=True, kw_only=True):
    """The route takes nothing at present, through no fault of this delivery. Nothing arrived."""

    cause: PauseCause
    problem: str
    remedy: str
    answer: Answer = Answer()


class Rejected(Struct, frozen=True):
    """Sending the same again is pointless until someone mends the cause."""

    failure: Failure
    answer: Answer = Answer()
    final: bool = False
    """Nobody can mend it."""


class Unwanted(Struct, frozen=True):
    """The config no longer asks for this message."""

    why: str


Result = Confirmed | Duplicate | Preparing | Failed | Blocked | Rejected | Unwanted


def describe(answer: Answer) -> str:
    """Such as `400 invalid_tags: tags are required`."""
    label = f"{answer.http_status or ''} {answer.code}".strip()
    return ": ".join(filter(None, (label, answer.message)))
