"""The event of `outcome.<schedule>.<slot>`: a finished slot, whole, for subscribers."""

from datetime import date, datetime
from typing import ClassVar

from msgspec import Struct

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.slot import (
    BusinessStatus,
    CellStatus,
    SlotKind,
    SlotStatus,
    SupplyReport,
    TriggerSource,
)
from pixrelay_shared.events.values import Failure, WorkSummary, WorkType


class TargetOutcome(Struct, frozen=True, kw_only=True):
    target_id: str
    work_type: WorkType
    status: CellStatus
    works: tuple[WorkSummary, ...]
    """The works that were submitted; if none was, those that were sent in vain."""
    failure: Failure | None
    stage: int
    supply: SupplyReport | None


class SlotOutcome(Event, frozen=True, kw_only=True):
    stored_as: ClassVar[str] = "pixrelay.SlotOutcome.v1"
    slot_id: str
    schedule_id: str
    kind: SlotKind
    trigger: TriggerSource
    occurrence_at: datetime
    occurrence_date: date
    finished_at: datetime
    duration_ms: int
    status: SlotStatus
    business_status: BusinessStatus
    alertable: bool
    pixiv_requests: int
    targets: tuple[TargetOutcome, ...]
