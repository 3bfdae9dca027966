"""What the buttons do. Each reads its form, calls one action, and says what came of it."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal, TypeVar

from litestar import Router, post
from litestar.handlers import HTTPRouteHandler
from litestar.response import Redirect
from msgspec import Struct

from pixrelay_scheduler.admin import schedules
from pixrelay_scheduler.admin.deliveries import Action, act_on, choose_dead_letters
from pixrelay_scheduler.admin.errors import resolve_errors
from pixrelay_scheduler.schedules.decider import Pause, Resume
from pixrelay_scheduler.web.dashboard.fields import Id, Text, read_form
from pixrelay_scheduler.web.dashboard.notices import Notice, redirect
from pixrelay_scheduler.web.dashboard.rendering import ROOT, link
from pixrelay_scheduler.web.dashboard.site import CurrentSite
from pixrelay_shared.eventlog.actors import Actor, acting, current_actor
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.text import count
from pixrelay_shared.web.app import AnyRequest
from pixrelay_shared.web.tokens import admin_guard

_OWN_PAGE = re.compile(rf"{ROOT}(/\w+)?(\?[!-~]*)?")
# What to say of a delivery if the action is done, and if it is refused.
_RESULTS: dict[Action, tuple[str, str]] = {
    "retry": ("goes out again", "is no dead letter that can be retried"),
    "confirm": ("is recorded as arrived", "is no dead letter that may have arrived"),
    "discard": ("is discarded", "was already settled"),
}


def buttons(runtime: Runtime) -> Router:
    handlers = [*map(_delivery_button, _RESULTS), _bulk_button("retry"), _bulk_button("discard")]
    handlers += [resolve, pause, resume, trigger]
    return Router("/", route_handlers=handlers, guards=[admin_guard(runtime)])


class Form(Struct, frozen=True, kw_only=True):
    """What every button sends: the page that it is on, and perhaps a reason."""

    back: str = ROOT
    reason: str | None = None

    def go_back(self, text: str, *, is_complete: bool = True) -> Redirect:
        address = self.back if _OWN_PAGE.fullmatch(self.back) else ROOT
        return redirect(address, Notice(text, "good" if is_complete else "partial"))


F = TypeVar("F", bound=Form)


@asynccontextmanager
async def pressed(request: AnyRequest, kind: type[F]) -> AsyncIterator[F]:
    """Give the form, and put its reason beside the caller's name on the events of the block."""
    form, caller = await read_form(request, kind), current_actor()
    assert caller, "every POST has one"
    with acting(Actor.checked(caller.name, caller.via, form.reason or caller.reason)):
        yield form


class RowForm(Form, frozen=True, kw_only=True):
    """Names a delivery or an error."""

    id: Id


class BulkForm(Form, frozen=True, kw_only=True):
    """Means the dead letters of one route, or of all."""

    route: Text | None = None


class ScheduleForm(Form, frozen=True, kw_only=True):
    """Names a schedule."""

    id: Text


def _delivery_button(action: Action) -> HTTPRouteHandler:
    done, refused = _RESULTS[action]

    @post(f"/deliveries/{action}")
    async def button(site: CurrentSite, request: AnyRequest) -> Redirect:
        log, clock = site.runtime.log, site.runtime.clock
        async with pressed(request, RowForm) as form:
            [result] = [each async for each in act_on(log, clock, action, [form.id])]
        _, delivery, is_done = result
        said = f"The delivery to {delivery.route} {done if is_done else refused}."
        return form.go_back(said, is_complete=is_done)

    return button


def _bulk_button(action: Literal["retry", "discard"]) -> HTTPRouteHandler:
    @post(f"/dead/{action}")
    async def button(site: CurrentSite, request: AnyRequest) -> Redirect:
        log, clock, config = site.runtime.log, site.runtime.clock, site.runtime.config
        async with pressed(request, BulkForm) as form:
            chosen, skipped = await choose_dead_letters(
                log, site.query, config, site.runtime.env, action, form.route
            )
            done = sum([is_done async for *_, is_done in act_on(log, clock, action, chosen)])
        said = f"{'Retried' if action == 'retry' else 'Discarded'} {count(done, 'dead letter')}."
        if skipped:
            said += f" Left {len(skipped)} that may have arrived: look, then decide on each."
        if refused := len(chosen) - done:
            said += f" Left {refused} that this cannot help."
        return form.go_back(said, is_complete=not (skipped or refused))

    return button


@post("/errors/resolve")
async def resolve(site: CurrentSite, request: AnyRequest) -> Redirect:
    async with pressed(request, RowForm) as form:
        await resolve_errors(site.runtime.log, form.id)
    return form.go_back("The error is resolved.")


@post("/schedules/pause")
async def pause(site: CurrentSite, request: AnyRequest) -> Redirect:
    async with pressed(request, ScheduleForm) as form:
        await schedules.change(site.runtime.log, site.schedule(form.id), Pause())
    return form.go_back(f"The schedule {form.id} is paused. Its open slots still finish.")


@post("/schedules/resume")
async def resume(site: CurrentSite, request: AnyRequest) -> Redirect:
    async with pressed(request, ScheduleForm) as form:
        schedule = site.schedule(form.id)
        await schedules.change(site.runtime.log, schedule, Resume())
    result = "fires again from now on" if schedule.enabled else "is disabled in the config"
    return form.go_back(f"The schedule {form.id} {result}.", is_complete=schedule.enabled)


@post("/schedules/trigger")
async def trigger(site: CurrentSite, request: AnyRequest) -> Redirect:
    runtime = site.runtime
    async with pressed(request, ScheduleForm) as form:
        slot_id = await schedules.trigger(
            runtime.log, site.schedule(form.id), runtime.config, runtime.env, runtime.clock.now()
        )
    return redirect(link("slot", id=slot_id), Notice(f"Opened an extra slot of {form.id}."))
