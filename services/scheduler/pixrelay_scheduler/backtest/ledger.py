"""What earlier slots leave to later ones, in one course of events: the real one, or the trial's."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import date, datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection.history import PastPick, ReserveRecord
from pixrelay_shared.config import TOKYO
from pixrelay_shared.events.base import Event
from pixrelay_shared.events.history import WorkImported
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.slot import CellPlan
from pixrelay_shared.events.values import WorkSummary, WorkType
from pixrelay_shared.events.work import Owner

_Place = tuple[str, WorkType, int]
"""A route's name, and a work."""

_CLOCK_SKEW = timedelta(minutes=10)


class Holder(Struct, frozen=True):
    """The cell that has a work on a route."""

    slot_id: str
    target_id: str
    is_sure: bool = True


class Doubt(Struct, frozen=True, kw_only=True):
    """A cell whose picks are unknown, and the works that it may have taken."""

    cell: str
    """Its name, for people."""
    at: datetime
    routes: frozenset[str]
    work_type: WorkType
    days: tuple[date | None, date | None]
    """The first and last day of publication that its source reaches."""
    artists: frozenset[int]
    """Those whose works alone its source lists, if it is of that kind."""
    refused: frozenset[int]
    """The works that its filters removed."""

    def covers(self, id: int, work: Work | None) -> bool:
        if id in self.refused:
            return False
        if work is None or work.created is None or work.day is None:
            return True
        if self.artists and work.author_id not in self.artists:
            return False
        first, last = self.days
        is_within = (first or work.day) <= work.day <= (last or work.day)
        return is_within and work.created <= self.at + _CLOCK_SKEW


class Ledger:
    """Who has which work, what was picked when, the reserves, and what is in doubt."""

    def __init__(self, imported: dict[tuple[WorkType, int], WorkImported]) -> None:
        self.findings: dict[str, Event] = {}
        self.banked: dict[tuple[WorkType, int], Work] = {}
        """Each work of a reserve, as it was last listed."""
        self.diverged: set[str] = set()
        """The routes that have got other works than they really did, or may have."""
        self.unsure_reserves: dict[str, tuple[date, str]] = {}
        """By target: until when its reserve is unknown, and since which slot."""
        self._imported = imported
        self._holders: dict[_Place, Holder] = {}
        self._sent: set[tuple[_Place, str, str]] = set()
        """Each place that a cell sent to. A repeat does so without becoming the holder."""
        self._released: set[tuple[_Place, str, str]] = set()
        self._picks: list[PastPick] = []
        self._reserves: defaultdict[tuple[str, str], list[ReserveRecord]] = defaultdict(list)
        self._doubts: list[Doubt] = []

    def holder(self, names: Iterable[str], type: WorkType, id: int) -> Holder | None:
        imported = self._imported.get((type, id))
        for name in names:
            if imported and imported.blocks(name):
                return Holder("", "")
            if holder := self._holders.get((name, type, id)):
                return holder
        return None

    def take(
        self, by: Holder, plan: CellPlan, work: WorkSummary, routes: Iterable[str], at: datetime
    ) -> None:
        for name in plan.owned_under(*routes):
            place = name, work.type, work.id
            if (sending := (place, by.slot_id, by.target_id)) in self._released:
                continue
            self._sent.add(sending)
            earlier = self._holders.get(place)
            if earlier is None or (by.is_sure and not earlier.is_sure):
                self._holders[place] = by
        pick = PastPick(work.id, work.type, work.author_id, at, by.slot_id, by.target_id)
        insort(self._picks, pick, key=lambda p: p.at)

    def has_reached(self, names: Iterable[str], pick: PastPick) -> bool:
        places = ((name, pick.type, pick.id) for name in names)
        return any((place, pick.slot_id, pick.target_id) in self._sent for place in places)

    def release(self, by: Owner) -> None:
        """Free a work that was really withdrawn or discarded, if the same cell has it here."""
        place = by.route, by.work_type, by.work_id
        self._released.add((place, by.slot_id, by.target_id))
        self._sent.discard((place, by.slot_id, by.target_id))
        holder = self._holders.get(place)
        if holder and (holder.slot_id, holder.target_id) == (by.slot_id, by.target_id):
            del self._holders[place]

    def picks_since(self, moment: datetime) -> list[PastPick]:
        return self._picks[bisect_right(self._picks, moment, key=lambda p: p.at) :][::-1]

    def bank(self, target_id: str, topic: str, records: Iterable[ReserveRecord]) -> None:
        self._reserves[target_id, topic] += records

    def reserve(self, target_id: str, topic: str, since: date) -> list[ReserveRecord]:
        """List the records of works that were published on or after that day."""
        records = self._reserves[target_id, topic]
        # No work is seen before its day, and a day's margin covers zones and slots that overlap.
        first = bisect_right(records, since - timedelta(days=2), key=lambda each: each.at.date())
        return [each for each in records[first:] if each.published >= since]

    def add_doubt(self, doubt: Doubt) -> None:
        insort(self._doubts, doubt, key=lambda each: each.at)
        self.diverged |= doubt.routes

    def doubts_since(self, moment: datetime | None, names: Collection[str]) -> Iterator[Doubt]:
        """Yield the unknown cells on these routes, the latest first."""
        for doubt in reversed(self._doubts):
            if moment and doubt.at < moment:
                return
            if not doubt.routes.isdisjoint(names):
                yield doubt

    def who_may_have(
        self, names: Collection[str], type: WorkType, id: int, work: Work | None
    ) -> str | None:
        """Name a cell that may or may not have taken the work, unless its fate is certain."""
        if holder := self.holder(names, type, id):
            return None if holder.is_sure else cell_name(holder.slot_id, holder.target_id)
        born = work.created - _CLOCK_SKEW if work and work.created else None
        doubts = self.doubts_since(born, names)
        found = (each for each in doubts if each.work_type == type and each.covers(id, work))
        return next((each.cell for each in found), None)


def cell_name(slot_id: str, target_id: str) -> str:
    return f"{target_id} in {slot_id}"


def route_names(plan: CellPlan) -> frozenset[str]:
    """Return every name under which the cell's routes may have had a work."""
    return frozenset(name for route in plan.route_names for name in plan.history_of(route))


def reserve_records(scan: CandidatesScanned, at: datetime) -> Iterator[ReserveRecord]:
    """Yield what a scan adds to its reserve, as the table `sightings` keeps it."""
    for each in scan.candidates:
        if each.banked and (created := each.work.created):
            yield ReserveRecord(
                slot_id=scan.slot_id,
                at=at,
                listed=scan.day is not None,
                fate=each.fate,
                published=created.astimezone(TOKYO).date(),
                work=replace(each.work, pages=0),
            )
