"""A work on a route belongs to one pick. This is what keeps it from a second review."""

from typing import assert_never

from msgspec import Struct

from pixrelay_shared.eventlog.aggregates import Decider
from pixrelay_shared.events.work import Owner, WorkClaimed, WorkEvent, WorkReleased


class WorkOnRoute(Struct, frozen=True):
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
    by: Owner


class Release(Struct, frozen=True):
    by: Owner


def decide(work: WorkOnRoute, command: Take | Release) -> list[WorkEvent]:
    # A release is stored even with no claim before it. Otherwise a worker that overslept could
    # claim the work for a pick that its successor has dropped, and hold it for ever.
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
