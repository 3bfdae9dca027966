"""The public events, for subscribers. Each is complete in itself."""

from datetime import date, datetime
from typing import ClassVar, Literal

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

DeliveryResult = Literal["confirmed", "duplicate", "dead", "discarded"]
Verdict = Literal["published", "rejected", "expired", "refetched", "given_up"]


class TargetOutcome(Struct, frozen=True, kw_only=True):
    """How one target of a slot ended."""

    target_id: str
    work_type: WorkType
    status: CellStatus
    works: tuple[WorkSummary, ...]
    """The works that were submitted; if none was, those that were sent in vain."""
    failure: Failure | None
    """Why it is not submitted or, if it is, the fault that kept it below its limit."""
    stage: int
    supply: SupplyReport | None


class SlotOutcome(Event, frozen=True, kw_only=True):
    """A slot has finished. It has one outcome, for good."""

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


class DeliveryOutcome(Event, frozen=True, kw_only=True):
    """A work's delivery on one route has settled. Only a dead one can settle again."""

    stored_as: ClassVar[str] = "pixrelay.DeliveryOutcome.v1"
    slot_id: str
    schedule_id: str
    target_id: str
    route: str
    work: WorkSummary
    result: DeliveryResult
    number: int
    """Which of this delivery's outcomes it is, from 1. The highest one stands."""
    remote_id: str | None
    """The receiver's own id for it, such as TelePost's review id."""
    failure: Failure | None
    attempts: int
    settled_at: datetime
    uncertain: bool = False
    """A dead letter that may have arrived, on a route that does not deduplicate."""


class ReviewOutcome(Event, frozen=True, kw_only=True):
    """What became of a confirmed submission in TelePost's review. It has one verdict, for good."""

    stored_as: ClassVar[str] = "pixrelay.ReviewOutcome.v1"
    slot_id: str
    schedule_id: str
    target_id: str
    route: str
    work: WorkSummary
    review_id: str
    verdict: Verdict
    detail: str
    """Why following was given up, else empty."""
    submitted_at: datetime
    seen_at: datetime
    """When pixrelay learned of it, which is later than the reviewer's decision."""
