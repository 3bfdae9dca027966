"""Decides which pick owns a work on a route. This keeps a work from a second review."""

from typing import assert_never

from msgspec import Struct

from pixrelay_shared.eventlog.aggregates import Decider
from pixrelay_shared.events.work import Owner, WorkClaimed, WorkEvent, WorkReleased


class WorkOnRoute(Struct, frozen=True):
    """A work's owner on one route, and the picks that have given it up there."""

    owner: Owner | None = None
    released: frozenset[Owner] = frozenset()


def evolve(work: WorkOnRoute, event: WorkEvent) -> WorkOnRoute:
    match event:
        case WorkClaimed(by):
            return WorkOnRoute(by, work.released)
        case WorkReleased(by):
            return WorkOnRoute(None if work.owner == by else work.owner, work.released | {by})
        case _:
            assert_never(event)


class Take(Struct, frozen=True):
    """Own the work, unless another pick does."""

    by: Owner


class Release(Struct, frozen=True):
    """Give the work up for good."""

    by: Owner


def decide(work: WorkOnRoute, command: Take | Release) -> list[WorkEvent]:
    # A release is stored even with no `WorkClaimed` before it. Otherwise a worker whose lease
    # has expired could take the work for a pick that its successor has dropped, for ever.
    if command.by in work.released:
        return []
    match command:
        case Take(by):
            return [] if work.owner else [WorkClaimed(by)]
        case Release(by):
            return [WorkReleased(by)]
        case _:
            assert_never(command)


WORK_ON_ROUTE: Decider[WorkOnRoute, Take | Release, WorkEvent] = Decider(
    WorkOnRoute(), evolve, decide
)
