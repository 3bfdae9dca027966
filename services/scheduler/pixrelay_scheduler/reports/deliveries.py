"""Lists deliveries, and the paused routes that hold them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, convert
from psycopg.rows import DictRow

from pixrelay_scheduler.projection.queries import Query
from pixrelay_shared.deliveries.decider import Status
from pixrelay_shared.events import words
from pixrelay_shared.events.outcome import Verdict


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
    verdict: Verdict | None
    actions: list[Literal["retry", "confirm", "discard"]]
    """What helps a dead letter, the likeliest first."""
    messages: list[str] = []
    """What each message holds, if the route is a chat."""
    posted: int = 0
    """How many of them have arrived. They are the first, and only the next can be uncertain."""

    @property
    def progress(self) -> words.Label:
        label = words.progress(self.status, self.verdict)
        if self.uncertain:
            label = words.Label("bad", "dead letter, uncertain")
        return words.Label(label.mark, ", ".join(filter(None, (label.text, self.part_posted))))

    @property
    def part_posted(self) -> str:
        is_part = 0 < self.posted < len(self.messages)
        return f"{self.posted} of {len(self.messages)} messages posted" if is_part else ""

    @property
    def commands(self) -> list[str]:
        which = f" --message {self.posted + 1}" if self.messages and self.uncertain else ""
        return [
            f"pixrelay deliveries {action} {self.id}{'' if action == 'discard' else which}"
            for action in self.actions
        ]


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
    rows = await query("deliveries", limit=limit, **wanted)
    return convert([row | {"actions": _actions(row)} for row in rows], list[DeliveryRow])


def _actions(row: DictRow) -> list[str]:
    """Go by the remedy, which the sender words and every release has stored."""
    if row["status"] != "dead":
        return []
    if row["uncertain"]:
        return ["confirm", "retry"]
    return ["retry", "discard"] if "retry" in row["remedy"].lower() else ["discard"]


async def list_pauses(query: Query) -> list[PauseRow]:
    return convert(await query("paused_routes"), list[PauseRow])
