"""The columns of the projection that pages show."""

from datetime import date, datetime

from msgspec import Struct


class Cell(Struct, frozen=True, kw_only=True):
    target_id: str
    work_type: str
    status: str
    reason: str | None
    detail: str | None


class Pick(Struct, frozen=True, kw_only=True):
    target_id: str
    work_type: str
    work_id: int
    title: str
    author: str
    tags: list[str]
    status: str


class Slot(Struct, frozen=True, kw_only=True):
    slot_id: str
    schedule_id: str
    kind: str
    trigger: str
    name: str
    local_date: date
    occurrence_at: datetime
    opened_at: datetime
    finished_at: datetime | None
    business_status: str | None
    pixiv_requests: int | None
    cells: list[Cell]
    picks: list[Pick]

    @property
    def works(self) -> list[Pick]:
        return [pick for pick in self.picks if pick.status != "dropped"]


class Delivery(Struct, frozen=True, kw_only=True):
    id: int
    route: str
    slot_id: str
    item: str
    title: str | None
    status: str
    attempts: int
    requested_at: datetime
    retry_at: datetime | None
    settled_at: datetime | None
    http_status: int | None
    code: str | None
    message: str | None
    remedy: str | None


class Error(Struct, frozen=True, kw_only=True):
    id: int
    slot_id: str
    error_type: str
    message: str
    remedy: str
    created_at: datetime


class PausedRoute(Struct, frozen=True, kw_only=True):
    route: str
    lane: str
    at: datetime
    problem: str
    remedy: str
