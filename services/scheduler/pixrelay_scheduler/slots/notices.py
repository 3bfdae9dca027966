"""Writes the notices for the people who watch a route, in Chinese."""

from datetime import datetime

from pixrelay_scheduler.slots.reasons import MEANINGS
from pixrelay_scheduler.slots.state import Cell, Slot
from pixrelay_scheduler.slots.variables import utc_millis
from pixrelay_shared.events.delivery import DeliveryDeadLettered
from pixrelay_shared.events.request import NotificationRequested
from pixrelay_shared.events.schedule import ScheduleStatus
from pixrelay_shared.events.slot import OutcomeApplied
from pixrelay_shared.events.supply import SupplyRanLow
from pixrelay_shared.events.values import DeliveryId, Failure

Notices = list[NotificationRequested]


def of_outcome(slot: Slot, outcome: OutcomeApplied, now: datetime) -> Notices:
    cell, failure = slot.cells[outcome.target_id], outcome.failure
    if failure is None or slot.opened.kind == "refetch":  # a refetch reports its own outcome
        return []
    if outcome.status == "no_candidate" and cell.plan.notifies_when_empty:
        return _about_cell(slot, cell, "no-candidate", f"没有投稿：{_explain(failure)}", now)
    is_told_otherwise = MEANINGS[failure.reason].stage == "delivery" or _has_timed_out(
        slot, failure
    )
    if outcome.status == "failed" and not is_told_otherwise:
        return _about_cell(slot, cell, "failed", f"失败：{_explain(failure)}", now)
    if outcome.status == "submitted" and not is_told_otherwise:
        text = f"只投出 {len(outcome.work_ids)} 件就中断了：{_explain(failure)}"
        return _about_cell(slot, cell, "cut-short", text, now)
    return []


def of_dead_letter(slot: Slot, dead: DeliveryDeadLettered, now: datetime) -> Notices:
    delivery = dead.delivery
    text = f"的 {delivery.item} 未能送达 {delivery.route}：{_explain(dead.failure)}"
    cell = slot.cells[delivery.target_id]
    return [] if dead.final else _about_cell(slot, cell, "delivery-dead", text, now)


def of_interruption(slot: Slot, failure: Failure, now: datetime) -> Notices:
    if not _has_timed_out(slot, failure):
        return []
    text = f"{slot.id} 已中止：{_explain(failure)}"
    item = "execution-timeout"
    return [
        _notice(slot, route, "", item, f"notification:{slot.id}:{route}:{item}", text, now)
        for route in _first_routes(slot)
    ]


def of_schedule(slot: Slot, status: ScheduleStatus, now: datetime) -> Notices:
    """Tell of a slot whose run was cut short, or that stopped its schedule."""
    schedule_id, has_stopped = slot.opened.schedule_id, status.stopped_by == slot.id
    if has_stopped and status.stopped == "max_executions":
        text = f"计划 {schedule_id} 已运行 {status.executions} 次，达到 maxExecutions。"
    elif has_stopped or (slot.interrupted and slot.opened.kind == "scheduled"):
        failures = (cell.outcome.failure for cell in slot.cells.values() if cell.outcome)
        cause = slot.interrupted or next(filter(None, failures), None)
        text = f"计划 {schedule_id} 的 {slot.id} 未能完成，已连续失败 {status.failures} 次。"
        text += f"\n{_explain(cause)}" if cause else ""
    else:
        return []
    if has_stopped:
        text += f"\n该计划已停止。恢复：pixrelay schedules resume {schedule_id}"
    key = (
        f"pixivflow:schedule-failure:{schedule_id}:{utc_millis(slot.started_at or slot.opened.at)}"
    )
    return [
        _notice(
            slot, route, "", "schedule-failure", key + (f":{route}" if index else ""), text, now
        )
        for index, route in enumerate(_first_routes(slot))
    ]


def of_low_supply(slot: Slot, low: SupplyRanLow, now: datetime) -> Notices:
    text = (
        f"预计 {low.days_until_dry} 天内无稿可投：每天约有 {low.supply_per_day:g} 件可用，"
        f"需要 {low.demand_per_day:g} 件，储备 {low.reserve} 件。"
    )
    text += f"筛掉最多的条件是 {low.top_filter}。" if low.top_filter else ""
    return _about_cell(slot, slot.cells[low.target_id], "supply-low", text, now)


def _has_timed_out(slot: Slot, failure: Failure) -> bool:
    return failure.reason == "execution_timeout" and slot.opened.kind == "scheduled"


def _explain(failure: Failure) -> str:
    meaning = MEANINGS[failure.reason]
    return f"{meaning.text}（{failure.reason}）。{meaning.hint}"


def _first_routes(slot: Slot) -> list[str]:
    firsts = (route for cell in slot.opened.cells for route in cell.routes[:1])
    return list(dict.fromkeys(route.name for route in firsts if route.takes_notices))


def _about_cell(slot: Slot, cell: Cell, item: str, text: str, now: datetime) -> Notices:
    key, text = f"notification:{slot.id}:{cell.id}:{item}", f"{slot.id} 的目标 {cell.id} {text}"
    return [
        _notice(slot, route.name, cell.id, item, key, text, now)
        for route in cell.plan.routes[:1]
        if route.takes_notices
    ]


def _notice(
    slot: Slot, route: str, target_id: str, item: str, key: str, text: str, now: datetime
) -> NotificationRequested:
    return NotificationRequested(
        delivery=DeliveryId(
            route=route, lane="notice", slot_id=slot.id, target_id=target_id, item=item
        ),
        idempotency_key=key,
        at=now,
        kind="notice",
        body={"text": text},
    )
