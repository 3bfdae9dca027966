"""What the buttons do. Each reads its form, calls one action, and says what came of it."""

import re
from datetime import datetime
from typing import Literal

from litestar import post
from litestar.handlers import HTTPRouteHandler
from litestar.response import Redirect

from pixrelay_scheduler.admin import schedules
from pixrelay_scheduler.admin.backfill import backfill, parse_range
from pixrelay_scheduler.admin.blocks import block, unblock
from pixrelay_scheduler.admin.deliveries import Action, act_on, choose_dead_letters
from pixrelay_scheduler.admin.errors import resolve_errors
from pixrelay_scheduler.admin.send import SentBefore, send
from pixrelay_scheduler.reports.deliveries import list_deliveries
from pixrelay_scheduler.schedules.decider import Pause, Resume
from pixrelay_scheduler.web.dashboard.forms import (
    BackfillForm,
    BlockForm,
    BulkForm,
    DeliveryForm,
    RowForm,
    ScheduleForm,
    SendForm,
    TriggerForm,
    pressed,
)
from pixrelay_scheduler.web.dashboard.notices import Notice, redirect
from pixrelay_scheduler.web.dashboard.rendering import link
from pixrelay_scheduler.web.dashboard.site import CurrentSite
from pixrelay_shared.text import count
from pixrelay_shared.web.app import AnyRequest

# What to say of a delivery if the action is done, and if it is refused.
_RESULTS: dict[Action, tuple[str, str]] = {
    "retry": ("goes out again", "is no dead letter that can be retried"),
    "confirm": ("is recorded as arrived", "is no dead letter that may have arrived"),
    "discard": ("is discarded", "was already settled"),
}


def buttons() -> list[HTTPRouteHandler]:
    return [
        *(*map(_delivery_button, _RESULTS), _bulk_button("retry"), _bulk_button("discard")),
        *(resolve, pause, resume, trigger, start_backfill, send_works, add_block, lift_block),
    ]


def _delivery_button(action: Action) -> HTTPRouteHandler:
    done, refused = _RESULTS[action]

    @post(f"/deliveries/{action}")
    async def button(site: CurrentSite, request: AnyRequest) -> Redirect:
        log, clock = site.runtime.log, site.runtime.clock
        async with pressed(request, DeliveryForm) as form:
            if form.id in await _died_since(site, form.seen):
                said = "Nothing was done: it has failed again since that page was shown."
                return form.go_back(said, is_complete=False)
            [result] = [each async for each in act_on(log, clock, action, [form.id], form.message)]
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
            unseen = (await _died_since(site, form.seen)).intersection(chosen)
            chosen = [id for id in chosen if id not in unseen]
            done = sum([is_done async for *_, is_done in act_on(log, clock, action, chosen)])
        said = f"{'Retried' if action == 'retry' else 'Discarded'} {count(done, 'dead letter')}."
        if skipped:
            said += f" Left {len(skipped)} that may have arrived: look, then decide on each."
        if refused := len(chosen) - done:
            said += f" Left {refused} that this cannot help."
        if unseen:
            said += f" Left {len(unseen)} that failed after that page was shown."
        return form.go_back(said, is_complete=not (skipped or refused or unseen))

    return button


async def _died_since(site: CurrentSite, seen: datetime | None) -> set[int]:
    """Return the dead letters that a form cannot mean, since its page is older than they are."""
    if seen is None:
        return set()
    dead = await list_deliveries(site.query, "dead")
    return {row.id for row in dead if row.settled_at and row.settled_at > seen}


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
    log, config, env = site.runtime.log, site.runtime.config, site.runtime.env
    async with pressed(request, TriggerForm) as form:
        schedule, now = site.schedule(form.id), site.runtime.clock.now()
        slot_id = await schedules.trigger(log, schedule, config, env, now, form.key)
    return redirect(link("slot", id=slot_id), Notice(f"Opened an extra slot of {form.id}."))


@post("/schedules/backfill")
async def start_backfill(site: CurrentSite, request: AnyRequest) -> Redirect:
    log, config, env = site.runtime.log, site.runtime.config, site.runtime.env
    async with pressed(request, BackfillForm) as form:
        schedule, now = site.schedule(form.id), site.runtime.clock.now()
        start, end = parse_range(schedule, form.start, form.end)
        done = await backfill(log, config, env, now, schedule, start, end, is_confirmed=True)
    if not done.opened:
        return form.go_back("Every fire in that range already has a slot.")
    calendar = link("calendar", month=f"{done.opened[0].at:%Y-%m}", schedule=form.id)
    return redirect(calendar, Notice(f"Opened {count(len(done.opened), 'slot')}, oldest first."))


@post("/works/send")
async def send_works(site: CurrentSite, request: AnyRequest) -> Redirect:
    log, config, env = site.runtime.log, site.runtime.config, site.runtime.env
    async with pressed(request, SendForm) as form:
        works, now = re.findall(r"[^\s,，、]+", form.works), site.runtime.clock.now()
        try:
            sending = await send(
                log, config, env, now, works, form.target, again=form.again, key=form.key
            )
        except SentBefore as error:
            remedy = "Nothing was sent. To send it once more, go back and tick “Send again”."
            raise SentBefore(error.problem, remedy=remedy) from None
    said = f"Sending {count(len(sending.work_ids), 'work')} from {sending.target_id}."
    return redirect(link("slot", id=sending.slot_id), Notice(said))


@post("/blocks/add")
async def add_block(site: CurrentSite, request: AnyRequest) -> Redirect:
    log, config, now = site.runtime.log, site.runtime.config, site.runtime.clock.now()
    async with pressed(request, BlockForm) as form:
        done = await block(log, site.query, config, now, form.kind, form.value, form.target)
    said = f"Blocked {done.block}." if done.is_new else f"Already blocked: {done.block}."
    withdrawals = [each.is_withdrawn for each in done.withdrawals or ()]
    if withdrawn := withdrawals.count(True):
        said += f" Withdrew {count(withdrawn, 'waiting work')}."
    if under_way := withdrawals.count(False):
        said += f" {count(under_way, 'work')} being sent may still arrive."
    if unsure := sum(e.is_withdrawn and e.may_have_arrived for e in done.withdrawals or ()):
        said += f" {count(unsure, 'withdrawn work')} may have arrived before."
    return form.go_back(said, is_complete=not (under_way or unsure))


@post("/blocks/lift")
async def lift_block(site: CurrentSite, request: AnyRequest) -> Redirect:
    log, config = site.runtime.log, site.runtime.config
    async with pressed(request, BlockForm) as form:
        done = await unblock(log, config, form.kind, form.value, form.target)
    said = f"Unblocked {done.block}." if done.was_blocked else f"Not blocked: {done.block}."
    if done.remaining:
        said += " Another block of it still stands."
    return form.go_back(said, is_complete=not done.remaining)
