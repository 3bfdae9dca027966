"""Lists system errors."""

from datetime import datetime

from msgspec import Struct, convert
from msgspec.structs import asdict

from pixrelay_scheduler.projection.queries import Query
from pixrelay_shared.events.error import ErrorStage, ErrorType


class SystemErrorRow(Struct, frozen=True, kw_only=True):
    """A system error. Its id is the sequence of its event."""

    id: int
    service: str
    component: str
    bot_id: str | None
    schedule_id: str | None
    slot_id: str
    target_id: str | None
    pixiv_id: int | None
    stage: ErrorStage
    error_type: ErrorType
    message: str
    remedy: str
    http_status: int | None
    retryable: bool
    trace_id: str
    created_at: datetime
    resolved_at: datetime | None

    @property
    def advice(self) -> str:
        """Its remedy, for as long as there is anything to do."""
        return "" if self.resolved_at else self.remedy


class ErrorFilter(Struct, frozen=True, kw_only=True):
    """Which errors to list. None matches all, and both times are inclusive."""

    error_type: ErrorType | None = None
    bot_id: str | None = None
    stage: ErrorStage | None = None
    resolved: bool | None = None
    since: datetime | None = None
    until: datetime | None = None
    before: int | None = None
    limit: int | None = None


async def list_errors(query: Query, wanted: ErrorFilter) -> list[SystemErrorRow]:
    return convert(await query("errors", **asdict(wanted)), list[SystemErrorRow])
