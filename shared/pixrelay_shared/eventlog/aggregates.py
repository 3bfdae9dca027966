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

    async def load(self, subject: str) -> State:
        state, _ = await self._catch_up(subject)
        return state

    async def execute(self, subject: str, command: Command, cause: Cause) -> Decision[State, E]:
        appended: list[E] = []
        state, seq, events = self._guess(subject, command) or await self._decide(subject, command)
        while True:
            try:
                for event in events:
                    record = await self._log.append(subject, event, after=seq, cause=cause)
                    state, seq = self._decider.evolve(state, event), record.seq
                    appended.append(event)
            except Conflict:
                state, seq, events = await self._decide(subject, command)
                continue
            self._remember(subject, state, seq)
            return Decision(state, appended)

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

    async def _decide(self, subject: str, command: Command) -> tuple[State, int, Sequence[E]]:
        state, seq = await self._catch_up(subject)
        return state, seq, self._decider.decide(state, command)

    async def _catch_up(self, subject: str) -> tuple[State, int]:
        state, seq = self._folds.get(subject, (self._decider.initial, 0))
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
