"""The results that a sender reports. Nothing above the senders knows more about HTTP."""

from msgspec import Struct

from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.events.delivery import Answer, PauseCause
from pixrelay_shared.events.values import Failure, Reason


class Confirmed(Struct, frozen=True):
    """The receiver has the request."""

    answer: Answer


class Posted(Struct, frozen=True):
    """A chat has taken one message of a work."""

    ids: tuple[str, ...]
    """The service's ids for it. An album has one for each item."""
    wait_s: float = 0
    """How long the service asks for before the next message, as when its allowance is used up."""


class Moved(Struct, frozen=True):
    """The chat has a new id, which the route's `moved_to` is given. Nothing arrived."""

    to: str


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
    spent: bool = True
    """False when the fault was pixrelay's own, which costs the delivery no attempt."""


class Blocked(Struct, frozen=True):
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
    """No retry could succeed."""
    uncertain: bool = False
    """It may have arrived at a receiver that would not recognise a resend."""


class Unwanted(Struct, frozen=True):
    """Nobody asks for this message any more."""

    why: str
    is_blocked: bool = False


Result = Confirmed | Posted | Duplicate | Preparing | Failed | Blocked | Rejected | Unwanted
PostResult = Posted | Moved | Failed | Blocked | Rejected
Objection = Blocked | Rejected | Unwanted
ReviewResult = Confirmed | Preparing | Blocked


def misconfigured(error: PixrelayError) -> Blocked:
    return Blocked("misconfigured", error.problem, error.remedy)


def rejected(
    what: str, answer: Answer, remedy: str, reason: Reason = "delivery_failed"
) -> Rejected:
    """Make a rejection whose detail is `what` happened, followed by the answer."""
    return Rejected(Failure(reason, f"{what} ({describe(answer)})", remedy), answer)


def describe(answer: Answer) -> str:
    """Format an answer, as in `400 invalid_tags: tags are required`."""
    label = f"{answer.http_status or ''} {answer.code}".strip()
    return ": ".join(filter(None, (label, answer.message)))
