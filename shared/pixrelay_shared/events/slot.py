"""Events on `slot.<slot>`, and those of the run queue. The scheduler writes them.

A slot is one occurrence of a schedule. A cell is one target in it. A pick is one work that a cell
locked, numbered from 1. A pass is one turn of the slot on the Pixiv account.
"""

from datetime import date, datetime
from typing import Any, ClassVar, Literal

from msgspec import Struct, field

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.values import (
    Failure,
    FieldValue,
    Language,
    Parcel,
    SkipCode,
    WorkSummary,
    WorkType,
)

SlotKind = Literal["scheduled", "oneoff", "refetch", "recovery", "send"]
TriggerSource = Literal["cron", "http", "catchup", "manual", "backfill"]
CellStatus = Literal["submitted", "no_candidate", "duplicate", "failed", "nothing_new"]
SlotStatus = Literal["success", "partial", "failed"]
BusinessStatus = Literal[
    "success",
    "partial_success",
    "failed",
    "cancelled",
    "duplicate_only",
    "no_candidate",
    "nothing_new",
]
Settlement = Literal["confirmed", "duplicate", "failed"]

# Stands for the download directory where a route is expected. No route has an empty name.
DISK = ""


class RoutePlan(Struct, frozen=True, kw_only=True):
    """What a slot must know of a route. Its URLs and headers stay in the config."""

    name: str
    type: str
    key_template: str
    takes_notices: bool = False
    takes_summaries: bool = False
    owned_under: tuple[str, ...] = field(default=(), name="claims")
    history: tuple[str, ...] = ()
    """Both as in its `Destination`. Empty stands for its own name."""


class Repeat(Struct, frozen=True, kw_only=True):
    """An operator's decision to send a work to a route that has had it."""

    work_id: int
    route: str
    earlier: dict[str, int]
    """How often it had been repeated, under each name. One more repeat voids the decision."""


class CellPlan(Struct, frozen=True, kw_only=True):
    """What one target of a slot is to do, as the config had it when the slot opened."""

    target_id: str
    work_type: WorkType
    limit: int
    routes: tuple[RoutePlan, ...]
    """Empty for a target that only downloads."""
    fields: dict[str, FieldValue] = {}
    target: dict[str, Any] = {}
    """The target in the config file's spelling, with dates and variables unexpanded."""
    refusal: Failure | None = None
    """Set when the target cannot run as configured."""
    notifies_when_empty: bool = False
    scan_factor: int = 1
    excluded_works: tuple[str, ...] = ()
    excluded_tags: tuple[str, ...] = ()
    named_works: tuple[int, ...] = ()
    """The works that an operator sends, in place of those that the target would find."""
    repeats: tuple[Repeat, ...] = ()

    def repeat(self, work_id: int, route: str) -> Repeat | None:
        return next((r for r in self.repeats if (r.work_id, r.route) == (work_id, route)), None)

    @property
    def route_names(self) -> tuple[str, ...]:
        """The routes that get its works. Targets that only download all share one history."""
        return tuple(route.name for route in self.routes) or (DISK,)

    def owned_under(self, *routes: str) -> tuple[str, ...]:
        """Return the names under which a pick must own a work to send it on these routes."""
        names = {each.name: each.owned_under for each in self.routes}
        return tuple(name for route in routes for name in names.get(route) or (route,))

    def history_of(self, route: str) -> tuple[str, ...]:
        """Return the names under which that route may have had a work."""
        return next((each.history for each in self.routes if each.name == route), ()) or (route,)


class SlotRules(Struct, frozen=True, kw_only=True):
    """A slot's limits on fallback, retries and time, and the language of its notices."""

    stages: int
    """Fallback stages in all."""
    retry_delays_ms: tuple[int, ...]
    """The wait before each new try of a cell that Pixiv failed."""
    timeout_ms: int
    queued_timeout_ms: int
    progress_timeout_ms: int | None = None
    deadline_at: datetime | None = None
    """A caller's own limit, which counts queueing and downtime too."""
    language: Language = "zh"


class ScheduleLimits(Struct, frozen=True, kw_only=True):
    """The limits of its schedule that a scheduled slot counts against."""

    counts_openings: bool
    max_executions: int | None
    max_failures: int | None
    credentials: str
    """A few bits of a hash of the Pixiv token: enough to see it change, too few to find it."""


class ManualRequest(Struct, frozen=True, kw_only=True):
    """Who asked for a refetch or a recovery."""

    key: str
    correlation_id: str | None = None
    callback_url: str | None = None
    labels: dict[str, str] = {}
    retry_mode: Literal["normal", "relaxed"] = "normal"


class Turn(Struct, frozen=True, kw_only=True):
    """A slot's neighbours in a backfill. It runs once the slot that it comes `after` has ended."""

    after: str | None
    before: str | None


class ReasonCount(Struct, frozen=True):
    """How many works one filter removed."""

    code: str
    count: int


class ReserveReport(Struct, frozen=True, kw_only=True, rename="camel"):
    """The size of a target's reserve, in the spelling that TelePost reads."""

    pending_count: int
    reserve_size: int
    max_age_days: int
    oldest_seen_date: date | None


class SupplyReport(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How many works a topic offered, and why the unusable ones were removed."""

    fetched: int
    selected: int
    rejected: int
    reasons: tuple[ReasonCount, ...]
    inventory: ReserveReport | None = None


class ScanSummary(Struct, frozen=True, kw_only=True):
    """What a scan tried and skipped, and what it cost in requests."""

    attempted: int = 0
    skipped: dict[SkipCode, int] = {}
    supply: SupplyReport | None = None
    api_requests: int = 0
    downloads: int = 0
    is_up_to_date: bool = False
    """The source is one that often has nothing new, and the scan went through all that it had."""


class SlotOpened(Event, frozen=True, kw_only=True):
    """A slot was opened with these targets. Later changes to the config do not reach it."""

    stored_as: ClassVar[str] = "pixrelay.SlotOpened.v1"
    slot_id: str
    schedule_id: str
    kind: SlotKind
    trigger: TriggerSource
    name: str
    local_date: date
    occurrence_at: datetime
    at: datetime
    not_before: datetime
    rules: SlotRules
    cells: tuple[CellPlan, ...]
    limits: ScheduleLimits | None = None
    request: ManualRequest | None = None
    turn: Turn | None = None


class SlotClaimed(Event, frozen=True, kw_only=True):
    """A worker took the pass. Every earlier claim is void."""

    stored_as: ClassVar[str] = "pixrelay.SlotClaimed.v1"
    claim: int
    pass_number: int
    worker: str
    at: datetime


class WorkLocked(Event, frozen=True, kw_only=True):
    """The cell means to send this work. A `WorkClaimed` for each route follows."""

    stored_as: ClassVar[str] = "pixrelay.WorkLocked.v1"
    target_id: str
    pick: int
    work: WorkSummary
    ranking_date: date | None = None


class WorkDropped(Event, frozen=True, kw_only=True):
    """The cell gave a locked work up before storing it. A `WorkReleased` for each route follows."""

    stored_as: ClassVar[str] = "pixrelay.WorkDropped.v1"
    target_id: str
    pick: int
    work_id: int
    code: SkipCode
    why: str
    rule: str = ""


class FilesStored(Event, frozen=True, kw_only=True):
    """The work is ready for the routes on which the pick owns it. A request for each follows.

    On each other route of the cell, a `WorkReleased` follows.
    """

    stored_as: ClassVar[str] = "pixrelay.FilesStored.v1"
    target_id: str
    pick: int
    work_id: int
    routes: tuple[str, ...]
    parcel: Parcel


class SelectionEnded(Event, frozen=True, kw_only=True):
    """The cell's scan at this stage is over."""

    stored_as: ClassVar[str] = "pixrelay.SelectionEnded.v1"
    target_id: str
    stage: int
    scan: ScanSummary
    failure: Failure | None
    at: datetime


class SelectionDeferred(Event, frozen=True, kw_only=True):
    """Pixiv failed the cell in a way that may pass, or the budget ran out. A later pass goes on."""

    stored_as: ClassVar[str] = "pixrelay.SelectionDeferred.v1"
    target_id: str
    scan: ScanSummary
    failure: Failure
    at: datetime
    retry_at: datetime

    @property
    def is_for_budget(self) -> bool:
        """Whether it waits for the daily budget, which spends none of the cell's retries."""
        return self.failure.reason == "budget_exhausted"


class FallbackAdvanced(Event, frozen=True, kw_only=True):
    """The cell found nothing new, and selects again with a wider scan."""

    stored_as: ClassVar[str] = "pixrelay.FallbackAdvanced.v1"
    target_id: str
    stage: int
    because: Failure
    at: datetime


class PassEnded(Event, frozen=True, kw_only=True):
    """The slot's turn on the Pixiv account is over."""

    stored_as: ClassVar[str] = "pixrelay.PassEnded.v1"
    pass_number: int
    at: datetime


class SlotInterrupted(Event, frozen=True, kw_only=True):
    """A time limit, a cancellation or a fault ended all selection. Deliveries go on."""

    stored_as: ClassVar[str] = "pixrelay.SlotInterrupted.v1"
    failure: Failure


class DeliverySettled(Event, frozen=True, kw_only=True):
    """The slot took note of how one work fared on one route."""

    stored_as: ClassVar[str] = "pixrelay.DeliverySettled.v1"
    target_id: str
    pick: int
    work_id: int
    route: str
    result: Settlement
    failure: Failure | None = None


class OutcomeApplied(Event, frozen=True, kw_only=True):
    """The cell ended, for good."""

    stored_as: ClassVar[str] = "pixrelay.OutcomeApplied.v1"
    target_id: str
    status: CellStatus
    work_ids: tuple[int, ...] = ()
    failure: Failure | None = None


class SlotFinished(Event, frozen=True, kw_only=True):
    """Every cell has ended. This is the slot's last event."""

    stored_as: ClassVar[str] = "pixrelay.SlotFinished.v1"
    status: SlotStatus
    business_status: BusinessStatus
    at: datetime


CellEvent = (
    WorkLocked
    | WorkDropped
    | FilesStored
    | SelectionEnded
    | SelectionDeferred
    | FallbackAdvanced
    | DeliverySettled
    | OutcomeApplied
)
SlotEvent = SlotOpened | SlotClaimed | CellEvent | PassEnded | SlotInterrupted | SlotFinished


class RunRequested(Event, frozen=True, kw_only=True):
    """A slot's pass has joined the queue for the Pixiv account."""

    stored_as: ClassVar[str] = "pixrelay.RunRequested.v1"
    slot_id: str
    pass_number: int
