"""Lists deliveries, and the paused routes that hold them."""

from datetime import datetime

from msgspec import Struct, convert

from pixrelay_scheduler.projection.queries import Query
from pixrelay_shared.deliveries.decider import Status


class DeliveryRow(Struct, frozen=True):
    """One work or notice on one route. Its id is the sequence of its request."""

    id: int
    route: str
    lane: str
    slot_id: str
    target_id: str
    item: str
    work_id: int | None
    title: str | None
    idempotency_key: str
    status: str
    attempts: int
    requested_at: datetime
    retry_at: datetime | None
    settled_at: datetime | None
    http_status: int | None
    code: str | None
    message: str | None
    remedy: str | None
    remote_id: str | None
    uncertain: bool


class PauseRow(Struct, frozen=True):
    """A route's lane that is paused."""

    route: str
    lane: str
    cause: str
    problem: str
    remedy: str
    since: datetime


async def list_deliveries(
    query: Query,
    *statuses: Status,
    route: str | None = None,
    slot: str | None = None,
    before: int | None = None,
    limit: int | None = None,
) -> list[DeliveryRow]:
    """List deliveries of these statuses, or of any, newest first and with ids below `before`."""
    wanted = {"statuses": list(statuses) or None, "route": route, "slot": slot, "before": before}
    return convert(await query("deliveries", limit=limit, **wanted), list[DeliveryRow])


async def list_pauses(query: Query) -> list[PauseRow]:
    return convert(await query("paused_routes"), list[PauseRow])
