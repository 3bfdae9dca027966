"""Events on `work.<route>.<type>.<id>`: which pick owns, and so may send, a work on a route."""

from typing import ClassVar

from msgspec import Struct

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.values import WorkType


class Owner(Struct, frozen=True, kw_only=True):
    """One pick of one cell, as the owner of one work on one route."""

    route: str
    work_type: WorkType
    work_id: int
    slot_id: str
    target_id: str
    pick: int


class WorkClaimed(Event, frozen=True):
    """The pick owns the work on this route, so no other pick may send it there."""

    stored_as: ClassVar[str] = "pixrelay.WorkClaimed.v1"
    by: Owner


class WorkClaimedAgain(Event, frozen=True):
    """The pick may send the work although this route has had it, since an operator said so."""

    stored_as: ClassVar[str] = "pixrelay.WorkClaimedAgain.v1"
    by: Owner


class WorkReleased(Event, frozen=True):
    """The pick will never send the work. That frees the work only if this pick owns it."""

    stored_as: ClassVar[str] = "pixrelay.WorkReleased.v1"
    by: Owner


WorkEvent = WorkClaimed | WorkClaimedAgain | WorkReleased
