"""Runs a pure decider against the log: load, decide, append with a fence."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from pixrelay_shared.eventlog.log import Conflict, EventLog
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.catalogue import AnyEvent

State = TypeVar("State")
Command = TypeVar("Command")
E = TypeVar("E", bound=AnyEvent)

_REMEMBERED_SUBJECTS = 256


@dataclass(frozen=True)
class Decider(Generic[State, Command, E]):
    """The rules of one kind of subject. States are immutable.

    Events are appended one at a time, so a crash can store any prefix of a decision. `decide`
    must then give the rest when the command is repeated, and nothing once it is satisfied.
    """

    initial: State
    evolve: Callable[[State, E], State]
    decide: Callable[[State, Command], Sequence[E]]


@dataclass(frozen=True)
class Decision(Generic[State, E]):
    """The state after a command, and the events that this call appended."""

    state: State
    appended: list[E]


class Aggregates(Generic[State, Command, E]):
    """Runs one decider on any number of subjects, and caches their latest states."""

    def __init__(self, log: EventLog, decider: Decider[State, Command, E]) -> None:
        self._log = log
        self._decider = decider
        # The log only grows, so a remembered fold is never wrong. At worst it is behind.
        self._folds: OrderedDict[str, tuple[State, int]] = OrderedDict()

    async def load(self, subject: str, *, as_of: int | None = None) -> State:
        """Return the current state, or with `as_of` any that includes that event of the subject.

        Such a state costs no read if it is cached. It is what a read would have returned to a
        caller that was then held up, so it suits one that acts on the event, not one that waits.
        """
        state, _ = await self._catch_up(subject, as_of)
        return state

    async def begin(self, subject: str, event: E, cause: Cause) -> State | None:
        """Append a subject's first event and return its state, or None if someone already has."""
        try:
            return (await self._append(subject, event, self._decider.initial, 0, cause))[0]
        except Conflict:
            return None

    async def execute(
        self, subject: str, command: Command, cause: Cause, *, as_of: int | None = None
    ) -> Decision[State, E]:
        """Decide and append. With `as_of`, a decision to do nothing may rest on such a `load`."""
        appended: list[E] = []
        guess = self._guess(subject, command)
        state, seq, events = guess or await self._decide(subject, command, as_of)
        while True:
            try:
                for event in events:
                    state, seq = await self._append(subject, event, state, seq, cause)
                    appended.append(event)
            except Conflict:
                state, seq, events = await self._decide(subject, command)
                continue
            return Decision(state, appended)

    async def _append(
        self, subject: str, event: E, state: State, seq: int, cause: Cause
    ) -> tuple[State, int]:
        record = await self._log.append(subject, event, after=seq, cause=cause)
        state = self._decider.evolve(state, event)
        self._remember(subject, state, record.seq)
        return state, record.seq

    def _guess(self, subject: str, command: Command) -> tuple[State, int, Sequence[E]] | None:
        """Decide on the cached fold without a read, since the fence refuses a stale decision.

        No fence checks a decision that has no events or raises, so that is made again after a read.
        """
        if subject in self._folds:
            state, seq = self._folds[subject]
            with suppress(Exception):
                if events := self._decider.decide(state, command):
                    return state, seq, events
        return None

    async def _decide(
        self, subject: str, command: Command, as_of: int | None = None
    ) -> tuple[State, int, Sequence[E]]:
        state, seq = await self._catch_up(subject, as_of)
        return state, seq, self._decider.decide(state, command)

    async def _catch_up(self, subject: str, as_of: int | None) -> tuple[State, int]:
        state, seq = self._folds.get(subject, (self._decider.initial, 0))
        if as_of is None or seq < as_of:
            for record in await self._log.read(subject, after=seq):
                state, seq = self._decider.evolve(state, cast(E, record.readable())), record.seq
        self._remember(subject, state, seq)
        return state, seq

    def _remember(self, subject: str, state: State, seq: int) -> None:
        # A slow read may end after a later append, and must not put its older fold back.
        if subject not in self._folds or self._folds[subject][1] < seq:
            self._folds[subject] = (state, seq)
        self._folds.move_to_end(subject)
        if len(self._folds) > _REMEMBERED_SUBJECTS:
            self._folds.popitem(last=False)
