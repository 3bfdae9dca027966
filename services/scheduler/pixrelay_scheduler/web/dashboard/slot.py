"""The page of one slot: its targets, timeline and candidates."""

import re
from collections import Counter
from datetime import datetime, tzinfo

from litestar import get
from litestar.handlers import HTTPRouteHandler
from msgspec import Struct

from pixrelay_scheduler.reports.deliveries import list_deliveries
from pixrelay_scheduler.reports.scans import whole_scans
from pixrelay_scheduler.reports.slot_history import slot_timeline
from pixrelay_scheduler.reports.slots import slot_details
from pixrelay_scheduler.web.dashboard import words
from pixrelay_scheduler.web.dashboard.site import Page, Site
from pixrelay_scheduler.web.params import read_params
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import delivery, slot
from pixrelay_shared.events.base import Event, Unreadable
from pixrelay_shared.events.descriptions import describe
from pixrelay_shared.events.error import ErrorRecorded
from pixrelay_shared.web.app import AnyRequest, Refusal


class SlotParams(Struct, frozen=True):
    """The query string of a slot's page."""

    id: str


class Step(Struct, frozen=True, kw_only=True):
    """One event in the timeline."""

    time: datetime
    service: str
    mark: words.Mark | None
    name: str
    text: str


def pages(site: Site) -> list[HTTPRouteHandler]:
    @get("/slot")
    async def one_slot(request: AnyRequest) -> Page:
        slot_id = read_params(request, SlotParams).id.replace("\0", "\ufffd")  # as it is stored
        if not (found := await slot_details(site.query, [slot_id])):
            raise Refusal(404, "the log holds nothing with this id")
        timeline = await slot_timeline(site.runtime.log, site.query, slot_id)
        zone = site.zone_of(found[0].schedule_id)
        return site.render(
            "slot.html",
            schedule=found[0].schedule_id,
            slot=found[0],
            deliveries=await list_deliveries(site.query, slot=slot_id),
            steps=[_step(record, zone) for record in timeline],
            scans=[
                (scan, Counter(c.fate for c in scan.candidates))
                for _, scan in whole_scans(timeline)
            ],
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
