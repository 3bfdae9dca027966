"""One slot: its targets, its timeline across both services, and its candidates."""

import re
from collections import Counter
from datetime import datetime, tzinfo

from litestar import get
from litestar.handlers import HTTPRouteHandler
from msgspec import Struct
from msgspec.structs import replace

from pixrelay_scheduler.web.api.admin import read_params
from pixrelay_scheduler.web.bodies import AnyRequest
from pixrelay_scheduler.web.dashboard import words
from pixrelay_scheduler.web.dashboard.rows import Delivery, Slot
from pixrelay_scheduler.web.dashboard.site import Page, Site
from pixrelay_shared.eventlog import records
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import delivery, slot
from pixrelay_shared.events.base import Event, Unreadable
from pixrelay_shared.events.descriptions import describe
from pixrelay_shared.events.error import ErrorRecorded
from pixrelay_shared.events.scan import CandidatesScanned


class SlotParams(Struct, frozen=True):
    id: str


class Found(Struct, frozen=True, kw_only=True):
    slot: Slot
    unsettled: list[Delivery]
    seqs: list[int]
    subjects: list[str]
    raws: list[bytes]


class Step(Struct, frozen=True, kw_only=True):
    time: datetime
    service: str
    mark: words.Mark | None
    name: str
    text: str


def pages(site: Site) -> list[HTTPRouteHandler]:
    @get("/slot")
    async def one_slot(request: AnyRequest) -> Page:
        slot_id = read_params(request, SlotParams).id.replace("\0", "\ufffd")  # as it is stored
        found = await site.read("dashboard_slot", Found, slot=slot_id)
        log = list(map(records.decode, found.seqs, found.subjects, found.raws))
        zone = site.zone_of(found.slot.schedule_id)
        return site.render(
            "slot.html",
            schedule=found.slot.schedule_id,
            slot=found.slot,
            unsettled=found.unsettled,
            steps=[_step(record, zone) for record in log],
            scans=[(scan, Counter(each.fate for each in scan.candidates)) for scan in _scans(log)],
        )

    return [one_slot]


def _step(record: Record, zone: tzinfo) -> Step:
    event = record.event
    is_delivery = isinstance(event, delivery.DeliveryEvent | delivery.RouteEvent)
    return Step(
        time=record.time.astimezone(zone),
        service="delivery" if is_delivery else "scheduler",
        mark=_mark(event),
        name=words.spelled(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", record.name)),
        text=describe(event, zone),
    )


def _mark(event: Event) -> words.Mark | None:
    match event:
        case slot.SlotFinished():
            return words.SLOTS[event.business_status].mark
        case delivery.DeliveryConfirmed():
            return "good"
        case delivery.RoutePaused():
            return "paused"
        case delivery.AttemptFailed() | slot.SelectionDeferred() | slot.FallbackAdvanced():
            return "partial"
        case delivery.DeliveryDeadLettered() | slot.SlotInterrupted():
            return "bad"
        case ErrorRecorded() | Unreadable():
            return "bad"
        case _:
            return None


def _scans(log: list[Record]) -> list[CandidatesScanned]:
    """A long scan is stored in parts, which are joined again. One that was repeated is not."""
    scans: list[CandidatesScanned] = []
    previous: Event | None = None
    for record in log:
        if isinstance(scan := record.event, CandidatesScanned):
            if isinstance(previous, CandidatesScanned) and _head(previous) == _head(scan):
                scans[-1] = replace(scan, candidates=scans[-1].candidates + scan.candidates)
            else:
                scans.append(scan)
        if isinstance(scan, CandidatesScanned | slot.SlotClaimed):
            previous = scan
    return scans


def _head(scan: CandidatesScanned) -> CandidatesScanned:
    return replace(scan, candidates=())
