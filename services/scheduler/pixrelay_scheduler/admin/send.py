"""Opens a slot that sends the works which an operator names. No service needs to be running."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_scheduler.admin.targets import find_target
from pixrelay_scheduler.reports.works import parse_work
from pixrelay_scheduler.schedules.triggers import extra_slot_name
from pixrelay_scheduler.slots.plan import plan_slot
from pixrelay_scheduler.slots.requests import delivery_id
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import Slots, with_recorded_routes
from pixrelay_scheduler.slots.words import Words
from pixrelay_shared.blocks.lists import blocked_for
from pixrelay_shared.blocks.store import BlockStore
from pixrelay_shared.config import Config, Schedule, Target
from pixrelay_shared.config.addresses import KIND_NAMES
from pixrelay_shared.deliveries.decider import DECIDER
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.eventlog.aggregates import Aggregates
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.slot import CellPlan, Repeat, SlotOpened
from pixrelay_shared.events.work import Owner

MOST_WORKS = 100

_NAME = Words("手动发送", "Sent by hand")
_NO_SCHEDULE = Schedule(id="adhoc")


class SendRefused(PixrelayError):
    """A work is blocked or is on its way, or the key was used otherwise. Nothing was done."""


class SentBefore(SendRefused):
    """Every route of the target has had a work, which `again` would send all the same."""


class Sending(Struct, frozen=True, kw_only=True):
    """The slot that sends the works."""

    slot_id: str
    target_id: str
    work_ids: tuple[int, ...]
    again: tuple[int, ...]
    """The works that some route gets once more."""
    is_new: bool
    """False if the key had opened the slot before."""


async def send(
    log: EventLog,
    config: Config,
    env: Mapping[str, str],
    now: datetime,
    works: Sequence[str],
    target_id: str,
    *,
    again: bool = False,
    key: str | None = None,
) -> Sending:
    """Open the slot, or refuse all of the works. It asks Pixiv nothing, and does not wait.

    A repeat with the same `key` returns the first slot, even after that has ended.
    """
    target, slots = find_target(config, target_id), Slots(log)
    plan = _plan(config, target_id, target, parse_works(config, works, target_id), key, now)
    if key and (earlier := await _find_under_any_schedule(slots, config, plan.slot_id)):
        return _replayed(earlier.opened, plan)
    plan = await with_recorded_routes(plan, log, config, env)
    [cell] = plan.cells
    if cell.refusal:
        raise UsageError(cell.refusal.detail, remedy=cell.refusal.remedy)
    blocked = blocked_for(target_id, config, await BlockStore(log).load())
    repeats: list[Repeat] = []
    for id in cell.named_works:
        if blocked.why_work(id):
            remedy = "`pixrelay blocks` shows where. Nothing was sent."
            raise SendRefused(f"{target.type} {id} is blocked", remedy=remedy)
        repeats += await _repeats(log, slots, cell, id, again)
    plan = replace(plan, cells=(replace(cell, repeats=tuple(repeats)),))
    if await slots.open(plan):
        return _sending(plan, is_new=True)
    return _replayed((await slots.load(plan.slot_id)).opened, plan)


def parse_works(config: Config, works: Sequence[str], target_id: str) -> tuple[int, ...]:
    """Return each work's id once, if the target can send works of their kind."""
    target = find_target(config, target_id)
    if not target.routes:
        raise UsageError(
            f"target {target_id} has no route, since it only downloads",
            remedy="Name another target, or save the work with `pixrelay download`.",
        )
    if not 0 < len(works) <= MOST_WORKS:
        raise UsageError(
            f"{len(works)} works are named" if works else "no work is named",
            remedy=f"Give the ids or addresses of up to {MOST_WORKS} works.",
        )
    parsed = list(map(parse_work, works))
    for type, id in parsed:
        if type and type != target.type:
            raise UsageError(
                f"{id} is {KIND_NAMES[type]}, and target {target_id} sends {target.type}s",
                remedy=f"Name a target whose type is {type}. Nothing was sent.",
            )
    return tuple(dict.fromkeys(id for _, id in parsed))


def _plan(
    config: Config,
    target_id: str,
    target: Target,
    work_ids: tuple[int, ...],
    key: str | None,
    now: datetime,
) -> SlotOpened:
    own = (each for each in config.schedules if target_id in config.targets_of(each))
    schedule = max(own, key=lambda each: each.enabled, default=_NO_SCHEDULE)
    slot = plan_slot(
        config,
        schedule,
        slot_id=f"{schedule.id}@send-{extra_slot_name(schedule, now, key)}",
        kind="send",
        trigger="manual",
        occurrence_at=now,
        now=now,
        name=_NAME[config.language],
        targets={target_id: target},
    )
    cell = replace(
        slot.cells[0], limit=len(work_ids), named_works=work_ids, notifies_when_empty=False
    )
    return replace(slot, cells=(cell,), not_before=now)


async def _find_under_any_schedule(slots: Slots, config: Config, slot_id: str) -> Slot | None:
    """Find a key's slot, even if a reload has since given its target to another schedule."""
    name = slot_id.rpartition("@")[2]
    for schedule in (*config.schedules, _NO_SCHEDULE):
        if slot := await slots.find(f"{schedule.id}@{name}"):
            return slot
    return None


async def _repeats(
    log: EventLog, slots: Slots, cell: CellPlan, work_id: int, again: bool
) -> list[Repeat]:
    """Return what lets the work go again to each route that has had it, or refuse it."""
    owners, type, repeats = slots.owners, cell.work_type, []

    async def check_holders(route: str) -> None:
        for name in cell.history_of(route):
            for by in (await owners.load(name, type, work_id)).holders:
                await _refuse_if_open(log, slots, by)

    for route in cell.route_names:
        # The first check releases withdrawn repeats, which must not be counted. The second
        # follows the count, so that a rival's repeat is either seen there or voids this one.
        await check_holders(route)
        counts = {
            name: len((await owners.load(name, type, work_id)).repeats)
            for name in cell.owned_under(route)
        }
        await check_holders(route)
        if await owners.is_taken(cell.history_of(route), type, work_id):
            repeats.append(Repeat(work_id=work_id, route=route, earlier=counts))
    if again:
        return repeats
    if len(repeats) == len(cell.routes):
        raise SentBefore(
            f"{type} {work_id} was sent to {' and '.join(cell.route_names)} before",
            remedy=f"Nothing was sent. `pixrelay explain {work_id}` tells when, and --again sends "
            "it once more.",
        )
    return []


async def _refuse_if_open(log: EventLog, slots: Slots, by: Owner) -> None:
    """Refuse a work that this pick may yet send or give up, since a repeat would cross it."""
    slot = await slots.load(by.slot_id)
    cell = slot.cells[by.target_id]
    pick, work = cell.pick(by.pick), f"{by.work_type} {by.work_id}"
    on_its_way = SendRefused(
        f"{work} is already on its way, in slot {slot.id}",
        remedy=f"Nothing more was sent. `pixrelay slots show {slot.id}` shows how far it is.",
    )
    if pick.is_open:
        raise on_its_way
    # The scheduler makes both releases too, but it may not be running.
    if not pick.stored:
        return await slots.owners.release_unused(slot, cell, pick, Cause(slot.id))
    for route in (each for each in pick.stored.routes if by.route in cell.plan.owned_under(each)):
        state = await Aggregates(log, DECIDER).load(delivery_id(slot, cell, pick, route).subject)
        if state.is_open:
            raise on_its_way
        if state.status == "dead":
            raise SendRefused(
                f"{work} is held by a dead letter of slot {slot.id}",
                remedy="Retry or discard that. `pixrelay deliveries` lists it. Nothing was sent.",
            )
        if state.status == "discarded" and not state.may_have_arrived:
            await slots.owners.release(slot, cell, pick, route, Cause(slot.id))
    return None


def _replayed(earlier: SlotOpened, wanted: SlotOpened) -> Sending:
    [was], [asked] = earlier.cells, wanted.cells
    if (was.target_id, was.named_works) != (asked.target_id, asked.named_works):
        raise SendRefused(
            f"this key has opened slot {earlier.slot_id}, for other works or another target",
            remedy="Use a new key. Nothing was sent.",
        )
    return _sending(earlier, is_new=False)


def _sending(slot: SlotOpened, *, is_new: bool) -> Sending:
    [cell] = slot.cells
    return Sending(
        slot_id=slot.slot_id,
        target_id=cell.target_id,
        work_ids=cell.named_works,
        again=tuple(dict.fromkeys(each.work_id for each in cell.repeats)),
        is_new=is_new,
    )
