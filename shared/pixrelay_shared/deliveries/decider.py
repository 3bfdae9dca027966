"""Decides the life of one delivery: its attempts, then its end or a dead letter. No I/O.

A work for a chat is a plan of messages, and each attempt posts the first that has not arrived.
"""

from datetime import datetime, timedelta
from typing import Literal, assert_never

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_shared.deliveries.progress import Progress
from pixrelay_shared.deliveries.results import (
    Blocked,
    Confirmed,
    Duplicate,
    Failed,
    Posted,
    Preparing,
    Rejected,
    Result,
    Unwanted,
    describe,
)
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.aggregates import Decider
from pixrelay_shared.events.delivery import (
    Answer,
    Arrival,
    AttemptFailed,
    AttemptStarted,
    DeliveryConfirmed,
    DeliveryDeadLettered,
    DeliveryDiscarded,
    DeliveryDuplicate,
    DeliveryEvent,
    DeliveryRetried,
    MessagePosted,
    MessagesPlanned,
    MessageStarted,
    Sent,
)
from pixrelay_shared.events.values import DeliveryId, Failure
from pixrelay_shared.text import count

MAX_ATTEMPTS = 12
LONGEST_WAIT = timedelta(hours=72)
# An upload is given 300 s. An attempt that is open for longer than this has likely lost its worker.
LONGEST_ATTEMPT = timedelta(minutes=6)

WITHDRAWN = Unwanted("its job was cancelled")

Status = Literal["waiting", "sending", "confirmed", "duplicate", "dead", "discarded"]


class UnderWay(PixrelayError):
    """An attempt or a retry is under way, so an operator's action cannot be done now."""


class Delivery(Struct, frozen=True, kw_only=True):
    """The state of one delivery, folded from its events."""

    version: int = 0
    """How many events it has. A command that names a version is void once there are more."""
    status: Status = "waiting"
    attempt: int = 0
    """The number of the newest attempt. It goes on counting after a retry."""
    tries: int = 0
    """The attempts without those that only went on to the next message."""
    spent: int = 0
    """How many attempts count against the limit. A message that arrives sets it back to 0."""
    repeats: int = 0
    """How many attempts in a row have ended with the code of `answer`."""
    first_started_at: datetime | None = None
    started_at: datetime | None = None
    retry_at: datetime | None = None
    answer: Answer = Answer()
    remote_id: str | None = None
    may_have_arrived: bool = False
    """One of the attempts that have ended may have arrived, or a part of the work has."""
    newest_in_doubt: bool = False
    """The newest attempt may have arrived, and no person has since said otherwise."""
    sent: Sent | None = None
    """What the newest attempt sent, unless it cannot have arrived."""
    sent_in_doubt: Sent | None = None
    """What was sent by the newest of the earlier attempts that may have arrived."""
    dead_letters: int = 0
    final: bool = False
    retries: int = 0
    retried_at: datetime | None = None
    progress: Progress | None = None
    """The work's messages, if its route is a chat."""
    message_left_at: datetime | None = None

    @property
    def is_open(self) -> bool:
        return self.status in ("waiting", "sending")

    @property
    def is_settled(self) -> bool:
        return self.status in ("confirmed", "duplicate", "discarded")

    @property
    def in_doubt(self) -> bool:
        """Whether the receiver may hold any of it, counting an attempt that has no result."""
        return self.may_have_arrived or (self.status == "sending" and self.newest_in_doubt)

    @property
    def message_in_doubt(self) -> int | None:
        """The number of the message that may or may not have arrived."""
        is_unknown = self.newest_in_doubt and self.status != "confirmed"
        return self.progress.number if self.progress and is_unknown else None

    @property
    def last_answer(self) -> Answer:
        cut_short = Answer(code="no_result", message="the service stopped during the attempt")
        return cut_short if self.status == "sending" else self.answer

    def is_under_way(self, now: datetime) -> bool:
        began = self.started_at if self.status == "sending" else None
        return began is not None and now < began + LONGEST_ATTEMPT


def evolve(state: Delivery, event: DeliveryEvent) -> Delivery:
    state = replace(state, version=state.version + 1)
    match event:
        case AttemptStarted():
            return replace(
                state,
                status="sending",
                attempt=event.attempt,
                tries=event.tries,
                # Spent until its result says otherwise, which bounds a crash loop.
                spent=state.spent + 1,
                first_started_at=state.first_started_at or event.at,
                started_at=event.at,
                newest_in_doubt=event.message is None,
                progress=state.progress if event.message else None,
                retry_at=None,
                may_have_arrived=state.in_doubt,
                sent=event.sent,
                sent_in_doubt=state.sent or state.sent_in_doubt,
            )
        case MessagesPlanned():
            return replace(state, progress=Progress(event.route_type, event.messages))
        case MessageStarted():
            return replace(state, newest_in_doubt=True, message_left_at=event.at)
        case MessagePosted():
            return _going_on(state, event.ids)
        case AttemptFailed():
            spent = state.spent if event.spent else state.spent - 1
            state = replace(state, status="waiting", spent=spent, retry_at=event.retry_at)
            # A message that may have arrived never ends in this event.
            in_doubt = event.spent and event.may_have_arrived and state.progress is None
            state = replace(state, newest_in_doubt=in_doubt)
            state = state if state.newest_in_doubt else replace(state, sent=None)
            return _open_to_a_new_plan(_with_answer(state, event))
        case DeliveryDeadLettered():
            state = replace(state, newest_in_doubt=event.uncertain) if state.progress else state
            state = replace(state, status="dead", dead_letters=state.dead_letters + 1)
            return _with_answer(replace(state, final=event.final), event)
        case DeliveryRetried():
            state = replace(state, retries=state.retries + 1, retried_at=event.at)
            posted = event.arrived.ids if event.arrived else None
            return _open_to_a_new_plan(_going_on(state, posted))
        case DeliveryConfirmed():
            progress = state.progress and replace(state.progress, posted=event.message_ids)
            state = replace(state, progress=progress)
            return replace(state, status="confirmed", answer=event.answer)
        case DeliveryDuplicate():
            return replace(state, status="duplicate", answer=event.answer)
        case DeliveryDiscarded():
            return replace(state, status="discarded", may_have_arrived=event.may_have_arrived)
        case _:
            assert_never(event)


def _going_on(state: Delivery, posted: tuple[str, ...] | None) -> Delivery:
    """Give the delivery all its attempts again, past the message that has these ids, if any."""
    if state.progress and posted is not None:
        progress = state.progress.with_posted(posted)
        state = replace(state, progress=progress, may_have_arrived=True, answer=Answer())
    return replace(state, status="waiting", spent=0, retry_at=None, newest_in_doubt=False)


def _open_to_a_new_plan(state: Delivery) -> Delivery:
    """Forget a plan of which nothing can have arrived, so that a mended config counts."""
    return state if state.in_doubt else replace(state, progress=None)


def _with_answer(state: Delivery, event: AttemptFailed | DeliveryDeadLettered) -> Delivery:
    return replace(
        state,
        answer=event.answer,
        repeats=_repeats(state, event.answer),
        remote_id=event.answer.remote_id or state.remote_id,
        may_have_arrived=state.may_have_arrived or event.may_have_arrived,
    )


def _repeats(state: Delivery, answer: Answer) -> int:
    return state.repeats + 1 if answer.code == state.answer.code else 1


class Backoff(Struct, frozen=True, kw_only=True):
    """The wait after a failed attempt, which doubles up to `max_ms`."""

    base_ms: int
    max_ms: int
    chance: float
    """A random number from 0 to 1, which stretches the wait from half its length to all of it."""

    def after(self, failures: int) -> timedelta:
        longest = min(self.base_ms << (failures - 1), self.max_ms)
        # No wait outlasts the delivery, and a timedelta has its limits.
        longest = min(longest, LONGEST_WAIT // timedelta(milliseconds=1))
        return timedelta(milliseconds=longest * (1 + self.chance) / 2)


# Such a fault spends no attempt, so one that lasts would fill the log at a steady pace.
_AFTER_OUR_OWN_FAULT = Backoff(base_ms=5_000, max_ms=300_000, chance=1)


class Plan(Struct, frozen=True, kw_only=True):
    """Store the split into messages, unless a message of an earlier one may have arrived."""

    version: int
    planned: MessagesPlanned


class StartAttempt(Struct, frozen=True, kw_only=True):
    """Begin the next attempt, or end a delivery that may have no more."""

    delivery: DeliveryId
    version: int
    now: datetime
    max_attempts: int = MAX_ATTEMPTS
    deduplicates: bool = True
    sent: Sent | None = None
    message: int | None = None


class StartMessage(Struct, frozen=True, kw_only=True):
    """Record the intent to post. It is void unless the attempt is still the one under way."""

    delivery: DeliveryId
    attempt: int
    now: datetime


class EndAttempt(Struct, frozen=True, kw_only=True):
    """Record an attempt's result."""

    delivery: DeliveryId
    attempt: int
    result: Result
    now: datetime
    backoff: Backoff
    max_attempts: int = MAX_ATTEMPTS
    deduplicates: bool = True
    sent: Sent | None = None
    message: int | None = None


class Conclude(Struct, frozen=True, kw_only=True):
    """End the delivery on something learned without sending it."""

    delivery: DeliveryId
    version: int
    result: Confirmed | Rejected | Unwanted


class Retry(Struct, frozen=True, kw_only=True):
    """Reopen the dead letter that has this number."""

    delivery: DeliveryId
    dead_letter: int
    now: datetime
    arrived: Arrival | None = None


class Discard(Struct, frozen=True, kw_only=True):
    """Give the delivery up. It raises while an attempt is under way."""

    delivery: DeliveryId
    why: str
    now: datetime


class Withdraw(Struct, frozen=True, kw_only=True):
    """Discard the delivery, unless an attempt is under way. Then the command must be repeated."""

    delivery: DeliveryId
    now: datetime
    end: Unwanted = WITHDRAWN


Command = Plan | StartAttempt | StartMessage | EndAttempt | Conclude | Retry | Discard | Withdraw


def decide(state: Delivery, command: Command) -> list[DeliveryEvent]:
    if state.is_settled:
        return []
    match command:
        case Plan():
            is_current = state.is_open and state.version == command.version
            return [command.planned] if is_current and not is_bound(state) else []
        case StartAttempt():
            return _start_attempt(state, command)
        case StartMessage():
            return _start_message(state, command)
        case EndAttempt(result=Posted(ids)):
            return _posted(replace(state, sent=command.sent), command, ids)
        # An arrival counts whichever attempt learned of it, and however late.
        case EndAttempt(result=Confirmed() | Duplicate() as result):
            return _end(replace(state, sent=command.sent), command.delivery, result)
        case Conclude(result=Confirmed() as result):
            return _end(state, command.delivery, result)
        case EndAttempt():
            is_newest = state.status == "sending" and state.attempt == command.attempt
            return _end_attempt(replace(state, status="waiting"), command) if is_newest else []
        case Conclude():
            is_current = state.is_open and state.version == command.version
            return _end(state, command.delivery, command.result) if is_current else []
        case Retry():
            is_meant = state.status == "dead" and state.dead_letters == command.dead_letter
            at, arrived = command.now, command.arrived
            retried = DeliveryRetried(delivery=command.delivery, at=at, arrived=arrived)
            return [retried] if is_meant and not state.final else []
        case Discard() if state.is_under_way(command.now):
            raise UnderWay(
                f"attempt {state.attempt} of this delivery is under way, and may yet arrive",
                remedy="Try again when it has ended, which takes at most 6 minutes.",
            )
        case Discard():
            return _end(state, command.delivery, Unwanted(command.why))
        case Withdraw():
            is_sending = state.is_under_way(command.now)
            return [] if is_sending else _end(state, command.delivery, command.end)
        case _:
            assert_never(command)


def is_bound(state: Delivery) -> bool:
    """Whether the delivery must keep to its plan, because a message of it may have arrived."""
    return state.progress is not None and state.in_doubt


def _start_attempt(state: Delivery, command: StartAttempt) -> list[DeliveryEvent]:
    if not state.is_open or state.version != command.version:
        return []
    if state.newest_in_doubt and not command.deduplicates:
        return _end(state, command.delivery, uncertain(state.last_answer))
    if state.spent >= command.max_attempts:
        return _end(state, command.delivery, _exhausted(state, state.last_answer))
    return [
        AttemptStarted(
            delivery=command.delivery,
            attempt=state.attempt + 1,
            at=command.now,
            sent=command.sent,
            message=command.message,
        )
    ]


def _start_message(state: Delivery, command: StartMessage) -> list[DeliveryEvent]:
    is_newest = state.status == "sending" and state.attempt == command.attempt
    if not (is_newest and state.progress) or state.newest_in_doubt:
        return []
    number = state.progress.number
    return [MessageStarted(delivery=command.delivery, message=number, at=command.now)]


def _posted(state: Delivery, command: EndAttempt, ids: tuple[str, ...]) -> list[DeliveryEvent]:
    """Record a message however late its answer is. Only a retry can reopen a dead letter."""
    progress = state.progress
    if progress is None or progress.number != command.message:
        return []
    if progress.is_at_last:
        answer = Answer(message=f"posted as {count(len(progress.messages), 'message')}")
        return [_confirmed(state, command.delivery, answer, ids)]
    posted = MessagePosted(delivery=command.delivery, message=progress.number, ids=ids)
    return [posted] if state.is_open else []


def _end_attempt(state: Delivery, command: EndAttempt) -> list[DeliveryEvent]:
    def failed(answer: Answer, *, spent: bool, arrived: bool, wait: timedelta) -> AttemptFailed:
        asked = timedelta(seconds=answer.retry_after_s or 0)
        return AttemptFailed(
            delivery=command.delivery,
            attempt=command.attempt,
            answer=answer,
            spent=spent,
            may_have_arrived=state.may_have_arrived or arrived,
            retry_at=command.now + max(wait, asked),
        )

    result = command.result
    assert not isinstance(result, Posted)
    if state.progress:
        # Without a recorded intent the last byte never left, whatever became of the connection.
        if isinstance(result, Failed) and not state.newest_in_doubt:
            result = replace(result, may_have_arrived=False)
        state = replace(state, newest_in_doubt=False)
    match result:
        case Blocked():
            return [failed(result.answer, spent=False, arrived=False, wait=timedelta())]
        case Preparing(answer):
            return [failed(answer, spent=True, arrived=True, wait=timedelta(seconds=1))]
        case Failed(answer, spent=False):
            wait = _AFTER_OUR_OWN_FAULT.after(_repeats(state, answer))
            return [failed(answer, spent=False, arrived=False, wait=wait)]
        # A 302 or 303 may mean that the receiver took the post, and redirects to its page.
        case (
            Failed(answer, may_have_arrived=True)
            | Rejected(answer=Answer(http_status=302 | 303) as answer)
        ) if not command.deduplicates:
            return _end(state, command.delivery, uncertain(answer))
        case Failed(answer, arrived) if state.spent >= command.max_attempts:
            state = replace(state, may_have_arrived=state.may_have_arrived or arrived)
            return _end(state, command.delivery, _exhausted(state, answer))
        case Failed(answer, arrived):
            wait = command.backoff.after(state.spent)
            return [failed(answer, spent=True, arrived=arrived, wait=wait)]
        case _:
            return _end(state, command.delivery, result)


def _end(
    state: Delivery, delivery: DeliveryId, result: Confirmed | Duplicate | Rejected | Unwanted
) -> list[DeliveryEvent]:
    if state.progress and isinstance(result, Rejected | Unwanted):
        result = _with_what_is_known(result, state.progress, in_doubt=state.newest_in_doubt)
    match result:
        case Confirmed(answer):
            return [_confirmed(state, delivery, answer)]
        case Duplicate(answer):
            return [DeliveryDuplicate(delivery=delivery, answer=answer)]
        case Unwanted(why, is_blocked):
            return [
                DeliveryDiscarded(
                    delivery=delivery,
                    why=why,
                    may_have_arrived=state.in_doubt,
                    is_blocked=is_blocked,
                )
            ]
        case Rejected(failure, answer, final):
            may_have_arrived = state.in_doubt or result.uncertain or answer.remote_id is not None
            return [
                DeliveryDeadLettered(
                    delivery=delivery,
                    failure=failure,
                    answer=answer,
                    may_have_arrived=may_have_arrived,
                    final=final,
                    uncertain=result.uncertain,
                )
            ]


def _confirmed(
    state: Delivery, delivery: DeliveryId, answer: Answer, ids: tuple[str, ...] = ()
) -> DeliveryConfirmed:
    sent = state.sent or state.sent_in_doubt
    posted = state.progress.with_posted(ids).posted if state.progress else ()
    return DeliveryConfirmed(delivery=delivery, answer=answer, sent=sent, message_ids=posted)


def _with_what_is_known(
    end: Rejected | Unwanted, progress: Progress, *, in_doubt: bool
) -> Rejected | Unwanted:
    """Add to the end of a work in messages which of them arrived, and which is in doubt."""
    in_doubt = in_doubt or (isinstance(end, Rejected) and end.uncertain)
    if not (in_doubt or progress.posted):
        return end
    known = progress.account(in_doubt=in_doubt)
    if isinstance(end, Unwanted):
        return replace(end, why=f"{end.why}; {known}")
    if not in_doubt:
        return replace(end, failure=replace(end.failure, detail=f"{end.failure.detail}; {known}"))
    rest = "" if progress.is_at_last else ", which sends the rest"
    remedy = (
        f"Look in the chat for message {progress.number} ({progress.next.label}). If it is there, "
        f"run `pixrelay deliveries confirm ID --message {progress.number}`{rest}; if not, "
        f"`pixrelay deliveries retry ID --message {progress.number}`, which goes on from it."
    )
    failure = Failure("delivery_failed", f"{known} ({describe(end.answer)})", remedy)
    return Rejected(failure, end.answer, uncertain=True)


def _exhausted(state: Delivery, answer: Answer) -> Rejected:
    detail = f"{state.spent} attempts failed, the last with {describe(answer)}"
    remedy = "Look at the receiver's log, then retry the delivery."
    return Rejected(Failure("delivery_failed", detail, remedy), answer)


def uncertain(answer: Answer) -> Rejected:
    """End a delivery that may have arrived, on a route where a resend would repeat it."""
    detail = f"it may have arrived ({describe(answer)}), and the route does not deduplicate"
    remedy = (
        "Look at the receiver. If it is there, run `pixrelay deliveries confirm ID`; "
        "if not, `pixrelay deliveries retry ID`."
    )
    return Rejected(Failure("delivery_failed", detail, remedy), answer, uncertain=True)


DECIDER: Decider[Delivery, Command, DeliveryEvent] = Decider(Delivery(), evolve, decide)
