"""Lists slots from the projection, and finds one in the log."""

from datetime import date, datetime
from difflib import get_close_matches
from urllib.parse import unquote

from msgspec import Struct, convert
from nats.aio.client import Client

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import ImportedHistory, Slots
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.events import words
from pixrelay_shared.events.values import Failure, Reason
from pixrelay_shared.jetstream.failures import nats_errors
from pixrelay_shared.text import printable


class CellRow(Struct, frozen=True):
    """One target in one slot, as the projection gives it."""

    stage: int
    detail: str | None
    reason: Reason | None
    status: str
    work_ids: list[int] | None
    target_id: str
    work_type: str
    budget_due_at: datetime | None = None
    """Set while it waits for the daily budget: the renewal at which it may first go on."""

    @property
    def why(self) -> str:
        """Why it failed, found nothing, stayed below its limit or waits."""
        if self.reason == "budget_exhausted":
            return f"waiting: {self.detail}" if self.budget_due_at else ""
        return words.cause(Failure(self.reason, self.detail or "")) if self.reason else ""


class CellReport(Struct, frozen=True):
    """One target in one slot, as the log gives it."""

    target_id: str
    status: str
    stage: int
    work_ids: list[int]
    reason: str | None


class SlotRow(Struct, frozen=True):
    """A slot in a list."""

    slot_id: str
    schedule_id: str
    kind: str
    trigger: str
    name: str
    occurrence_at: datetime
    opened_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    status: str
    business_status: str | None
    pixiv_requests: int | None
    cells: list[CellRow]
    seq: int
    """The sequence of its opening, and the cursor of a list."""

    @property
    def outcome(self) -> words.Label:
        return words.SLOTS[self.business_status or self.status]

    @property
    def causes(self) -> list[str]:
        """A line for each target that fell short, which names it unless it is the only one."""
        is_alone = len(self.cells) == 1
        return [c.why if is_alone else f"{c.target_id}: {c.why}" for c in self.cells if c.why]


class PickRow(Struct, frozen=True):
    """A work that a target picked and did not drop."""

    target_id: str
    work_type: str
    work_id: int
    title: str
    author: str
    tags: list[str]


class SlotDetails(SlotRow, frozen=True):
    """A slot with its date in its schedule's zone, and its works."""

    local_date: date
    works: list[PickRow]


async def list_slots(
    query: Query,
    *,
    schedule: str | None = None,
    status: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    before: int | None = None,
    limit: int | None,
) -> list[SlotRow]:
    """List slots newest first, of occurrences from `since` to just before `until`."""
    wanted = {"schedule": schedule, "status": status, "since": since, "until": until}
    rows = await query("slots", before=before, limit=limit, **wanted)
    return convert(rows, list[SlotRow])


async def failing_slots(query: Query, schedules: list[str]) -> list[SlotRow]:
    """Return the latest finished slot of each of these schedules, where it was no success."""
    return convert(await query("failing_slots", schedules=schedules), list[SlotRow])


async def slot_details(query: Query, ids: list[str]) -> list[SlotDetails]:
    """Return those of the slots that exist, in the order of `ids`."""
    return convert(await query("slot_details", ids=ids), list[SlotDetails]) if ids else []


async def find_slot(log: EventLog, id: str, nats: Client, namespace: str) -> Slot:
    """Load a slot, or raise an error that suggests similar ids from the stream's subjects."""
    if slot := await Slots(log).find(id):
        return slot
    if imported := await ImportedHistory(log).slot(id):
        raise UsageError(
            f"PixivFlow ran the slot {id!r}, which ended as {imported.status}",
            remedy="An import holds its outcome alone, with no timeline and no scans.",
        )
    with nats_errors("listing slots"):
        info = await nats.jetstream().stream_info(namespace, f"{namespace}.slot.*")
    near = _nearest(id, [unquote(each.rpartition(".")[2]) for each in info.state.subjects or ()])
    guess = f"Did you mean {' or '.join(map(printable, near))}? " if near else ""
    raise UsageError(f"there is no slot {id!r}", remedy=f"{guess}`pixrelay slots` lists them.")


def summarise_cells(slot: Slot) -> list[CellReport]:
    return [
        CellReport(
            target_id=cell.id,
            status=cell.state,
            stage=cell.stage,
            work_ids=[pick.work.id for pick in cell.sent],
            reason=cell.outcome.failure.reason if cell.outcome and cell.outcome.failure else None,
        )
        for cell in slot.cells.values()
    ]


def _nearest(id: str, ids: list[str]) -> list[str]:
    ids = sorted(ids, key=lambda each: each.partition("@")[2], reverse=True)
    if containing := [each for each in ids if id.casefold() in each.casefold()]:
        return containing[:3]
    # Comparing with every id would take seconds. A typo leaves one half of an id whole.
    schedule, _, occurrence = id.partition("@")
    alike = [each for each in ids if each.startswith(f"{schedule}@") or each.endswith(occurrence)]
    return get_close_matches(id[:200], {*alike[:2000], *ids[:500]}, n=3)
