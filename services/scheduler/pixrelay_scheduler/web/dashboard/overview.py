"""What needs attention, and the full lists behind it."""

import asyncio
from typing import Annotated, Literal

from litestar import get
from litestar.handlers import HTTPRouteHandler
from msgspec import Meta, Struct

from pixrelay_scheduler.schedules.decider import is_stopped
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_scheduler.slots.plan import credentials
from pixrelay_scheduler.web.api.admin import read_params
from pixrelay_scheduler.web.bodies import AnyRequest
from pixrelay_scheduler.web.dashboard.rows import Delivery, Error, PausedRoute, Slot
from pixrelay_scheduler.web.dashboard.site import Page, Site
from pixrelay_shared.events.schedule import ScheduleStatus
from pixrelay_shared.runtime import Runtime

Pile = Literal["dead", "waiting", "errors"]

PAGE_SIZE = 50
_SHOWN_OF_A_PILE = 3
_LATEST_SLOTS = 6
_COUNTED = 1000
_NEWEST = 2**63 - 1


class Attention(Struct, frozen=True, kw_only=True):
    routes: list[PausedRoute]
    dead: list[Delivery]
    waiting: list[Delivery]
    errors: list[Error]
    counts: dict[Pile, int]
    latest: list[Slot]


class PileParams(Struct, frozen=True):
    before: Annotated[int, Meta(ge=1, le=_NEWEST)] = _NEWEST


def pages(site: Site) -> list[HTTPRouteHandler]:
    @get("/")
    async def overview() -> Page:
        found = await _attention(site, before=_NEWEST, limit=_SHOWN_OF_A_PILE, slots=_LATEST_SLOTS)
        halted = await _halted_schedules(site.runtime)
        return site.render("overview.html", found=found, halted=halted, counted=_COUNTED)

    return [overview, _pile(site, "dead"), _pile(site, "waiting"), _pile(site, "errors")]


def _pile(site: Site, pile: Pile) -> HTTPRouteHandler:
    @get(f"/{pile}")
    async def whole_pile(request: AnyRequest) -> Page:
        before = read_params(request, PileParams).before
        rows = getattr(await _attention(site, before=before, limit=PAGE_SIZE + 1, slots=0), pile)
        return site.render(
            "pile.html",
            pile=pile,
            rows=rows[:PAGE_SIZE],
            has_newer=before != _NEWEST,
            has_older=len(rows) > PAGE_SIZE,
        )

    return whole_pile


async def _attention(site: Site, **bounds: int) -> Attention:
    return await site.read("dashboard_attention", Attention, most=_COUNTED + 1, **bounds)


async def _halted_schedules(runtime: Runtime) -> dict[str, ScheduleStatus]:
    config, statuses = runtime.config, ScheduleStatuses(runtime.log)
    schedules = [schedule for schedule in config.schedules if schedule.enabled]
    loaded = await asyncio.gather(*(statuses.load(schedule.id) for schedule in schedules))
    return {
        schedule.id: status
        for schedule, status in zip(schedules, loaded, strict=True)
        if status.paused or is_stopped(status, schedule, credentials(config))
    }
