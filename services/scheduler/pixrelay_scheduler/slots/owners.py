"""Decides which pick owns a work on a route. This keeps a work from a second review."""

from typing import assert_never

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_shared.eventlog.aggregates import Decider
from pixrelay_shared.events.work import (
    Owner,
    WorkClaimed,
    WorkClaimedAgain,
    WorkEvent,
    WorkReleased,
)


class WorkOnRoute(Struct, frozen=True):
    """A work's owner on one route, and the picks that have given it up there."""

    owner: Owner | None = None
    released: frozenset[Owner] = frozenset()
    repeats: tuple[Owner, ...] = ()
    """The picks that send it once more. They never displace the owner, so none can free it."""

    @property
    def holders(self) -> tuple[Owner, ...]:
        return (self.owner, *self.repeats) if self.owner else self.repeats


def evolve(work: WorkOnRoute, event: WorkEvent) -> WorkOnRoute:
    match event:
        case WorkClaimed(by):
            return replace(work, owner=by)
        case WorkClaimedAgain(by):
            return replace(work, repeats=(*work.repeats, by))
        case WorkReleased(by):
            repeats = tuple(each for each in work.repeats if each != by)
            return WorkOnRoute(
                None if work.owner == by else work.owner, work.released | {by}, repeats
            )
        case _:
            assert_never(event)


class Take(Struct, frozen=True):
    """Own the work, unless another pick does."""

    by: Owner


class TakeAgain(Struct, frozen=True):
    """Repeat the work, unless it has been repeated since the operator decided on that."""

    by: Owner
    earlier: int


class Release(Struct, frozen=True):
    """Give the work up for good."""

    by: Owner


Command = Take | TakeAgain | Release


def decide(work: WorkOnRoute, command: Command) -> list[WorkEvent]:
    # A release is stored even with no `WorkClaimed` before it. Otherwise a worker whose lease
    # has expired could take the work for a pick that its successor has dropped, for ever.
    if command.by in work.released:
        return []
    match command:
        case Take(by):
            return [] if work.owner else [WorkClaimed(by)]
        case TakeAgain(by, earlier):
            return [WorkClaimedAgain(by)] if len(work.repeats) == earlier else []
        case Release(by):
            return [WorkReleased(by)]
        case _:
            assert_never(command)


WORK_ON_ROUTE: Decider[WorkOnRoute, Command, WorkEvent] = Decider(WorkOnRoute(), evolve, decide)
