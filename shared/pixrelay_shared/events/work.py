"""Events of `work.<route>.<type>.<id>`: which cell may send this work on this route."""

from typing import ClassVar

from msgspec import Struct

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.values import WorkType


class Owner(Struct, frozen=True, kw_only=True):
    """One pick of one cell, wanting one work on one route."""

    route: str
    work_type: WorkType
    work_id: int
    slot_id: str
    target_id: str
    pick: int


class WorkClaimed(Event, frozen=True):
    stored_as: ClassVar[str] = "pixrelay.WorkClaimed.v1"
    by: Owner


class WorkReleased(Event, frozen=True):
    """The pick will never send the work. Frees the claim only if that pick holds it."""

    stored_as: ClassVar[str] = "pixrelay.WorkReleased.v1"
    by: Owner


WorkEvent = WorkClaimed | WorkReleased
