"""The commands of a slot. Repeating one is harmless."""

from datetime import date, datetime

from msgspec import Struct

from pixrelay_shared.events.slot import ScanSummary, Settlement
from pixrelay_shared.events.values import Failure, Parcel, SkipCode, WorkSummary


class Claim(Struct, frozen=True, kw_only=True):
    """Take the pass over from whoever held it."""

    at: datetime
    pass_number: int
    worker: str


class ByWorker(Struct, frozen=True, kw_only=True):
    """A command about one cell, which has no effect unless `worker` holds the latest claim."""

    at: datetime
    worker: str
    target_id: str


class Lock(ByWorker, frozen=True, kw_only=True):
    """Make this work the cell's next pick."""

    pick: int
    work: WorkSummary
    ranking_date: date | None = None


class Drop(ByWorker, frozen=True, kw_only=True):
    """Give up a pick that has no files yet."""

    pick: int
    code: SkipCode
    why: str
    rule: str = ""


class Store(ByWorker, frozen=True, kw_only=True):
    """Record a pick's files, after which it is sent."""

    pick: int
    routes: tuple[str, ...]
    parcel: Parcel


class EndScan(ByWorker, frozen=True, kw_only=True):
    """End the cell's scan at this stage, or defer it if the failure may pass."""

    stage: int
    scan: ScanSummary
    failure: Failure | None = None
    budget: int | None = None
    """The Pixiv requests that the config allows in a day."""


class Settle(Struct, frozen=True, kw_only=True):
    """Record how a pick's delivery ended on one route."""

    at: datetime
    target_id: str
    pick: int
    route: str
    result: Settlement
    failure: Failure | None = None


class Interrupt(Struct, frozen=True, kw_only=True):
    """End all selection in the slot."""

    at: datetime
    failure: Failure


class Reconcile(Struct, frozen=True, kw_only=True):
    """Finish what a crash left half done, and enforce the slot's time limits."""

    at: datetime
    awake_since: datetime


WorkerCommand = Lock | Drop | Store | EndScan
Command = Claim | WorkerCommand | Settle | Interrupt | Reconcile
