"""Writes the notices for the people who watch a route, in the slot's language."""

from datetime import datetime

from pixrelay_scheduler.slots.reasons import MEANINGS
from pixrelay_scheduler.slots.state import Cell, Slot
from pixrelay_scheduler.slots.variables import utc_millis
from pixrelay_scheduler.slots.words import Words
from pixrelay_shared.events.delivery import DeliveryDeadLettered
from pixrelay_shared.events.request import NotificationRequested
from pixrelay_shared.events.schedule import ScheduleStatus
from pixrelay_shared.events.slot import OutcomeApplied
from pixrelay_shared.events.supply import SupplyRanLow
from pixrelay_shared.events.values import DeliveryId, Failure

Notices = list[NotificationRequested]

_ABOUT_CELL = Words("{slot} 的目标 {cell} {text}", "Target {cell} of {slot} {text}")
_EXPLANATION = Words("{text}（{reason}）。{hint}", "{text} ({reason}). {hint}")
_EMPTY = Words("没有投稿：{why}", "submitted nothing: {why}")
_FAILED = Words("失败：{why}", "failed: {why}")
_CUT_SHORT = Words("只投出 {works} 件就中断了：{why}", "broke off with {works} submitted: {why}")
_DEAD = Words("的 {item} 未能送达 {route}：{why}", "could not deliver {item} to {route}: {why}")
_ABORTED = Words("{slot} 已中止：{why}", "{slot} was stopped: {why}")
_RAN_ENOUGH = Words(
    "计划 {schedule} 已运行 {runs} 次，达到 maxExecutions。",
    "Schedule {schedule} has reached its maxExecutions of {runs}.",
)
_UNFINISHED = Words(
    "计划 {schedule} 的 {slot} 未能完成，已连续失败 {failures} 次。",
    "{slot} of schedule {schedule} did not finish. Failures in a row: {failures}.",
)
_CAUSE = Words("\n{why}", "\nCause: {why}")
_STOPPED = Words(
    "\n该计划已停止。恢复：pixrelay schedules resume {schedule}",
    "\nThe schedule has stopped. To resume it: pixrelay schedules resume {schedule}",
)
_LOW_SUPPLY = Words(
    "预计 {low.days_until_dry} 天内无稿可投：每天约有 {low.supply_per_day:g} 件可用，"
    "需要 {low.demand_per_day:g} 件，储备 {low.reserve} 件。",
    "is running out of works. Days left: {low.days_until_dry}. Each day it finds about "
    "{low.supply_per_day:g} and needs {low.demand_per_day:g}. Its reserve holds {low.reserve}.",
)
_TOP_FILTER = Words("筛掉最多的条件是 {name}。", " The filter that removes the most is {name}.")


def of_outcome(slot: Slot, outcome: OutcomeApplied, now: datetime) -> Notices:
    cell, failure = slot.cells[outcome.target_id], outcome.failure
    if failure is None or slot.opened.kind == "refetch":  # a refetch reports its own outcome
        return []
    why = _explain(slot, failure)
    if outcome.status == "no_candidate" and cell.plan.notifies_when_empty:
        return _about_cell(slot, cell, "no-candidate", _say(slot, _EMPTY, why=why), now)
    is_told_otherwise = MEANINGS[failure.reason].stage == "delivery" or _has_timed_out(
        slot, failure
    )
    if outcome.status == "failed" and not is_told_otherwise:
        return _about_cell(slot, cell, "failed", _say(slot, _FAILED, why=why), now)
    if outcome.status == "submitted" and not is_told_otherwise:
        text = _say(slot, _CUT_SHORT, works=len(outcome.work_ids), why=why)
        return _about_cell(slot, cell, "cut-short", text, now)
    return []


def of_dead_letter(slot: Slot, dead: DeliveryDeadLettered, now: datetime) -> Notices:
    delivery, why = dead.delivery, _explain(slot, dead.failure)
    text = _say(slot, _DEAD, item=delivery.item, route=delivery.route, why=why)
    cell = slot.cells[delivery.target_id]
    return [] if dead.final else _about_cell(slot, cell, "delivery-dead", text, now)


def of_interruption(slot: Slot, failure: Failure, now: datetime) -> Notices:
    if not _has_timed_out(slot, failure):
        return []
    text = _say(slot, _ABORTED, why=_explain(slot, failure))
    item = "execution-timeout"
    return [
        _notice(slot, route, "", item, f"notification:{slot.id}:{route}:{item}", text, now)
        for route in _first_routes(slot)
    ]


def of_schedule(slot: Slot, status: ScheduleStatus, now: datetime) -> Notices:
    """Tell of a slot whose run was cut short, or that stopped its schedule."""
    schedule_id, has_stopped = slot.opened.schedule_id, status.stopped_by == slot.id
    if has_stopped and status.stopped == "max_executions":
        text = _say(slot, _RAN_ENOUGH, runs=status.executions)
    elif has_stopped or (slot.interrupted and slot.opened.kind == "scheduled"):
        failures = (cell.outcome.failure for cell in slot.cells.values() if cell.outcome)
        cause = slot.interrupted or next(filter(None, failures), None)
        text = _say(slot, _UNFINISHED, failures=status.failures)
        text += _say(slot, _CAUSE, why=_explain(slot, cause)) if cause else ""
    else:
        return []
    if has_stopped:
        text += _say(slot, _STOPPED)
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
    text = _say(slot, _LOW_SUPPLY, low=low)
    text += _say(slot, _TOP_FILTER, name=low.top_filter) if low.top_filter else ""
    return _about_cell(slot, slot.cells[low.target_id], "supply-low", text, now)


def _has_timed_out(slot: Slot, failure: Failure) -> bool:
    return failure.reason == "execution_timeout" and slot.opened.kind == "scheduled"


def _say(slot: Slot, words: Words, **values: object) -> str:
    opened = slot.opened
    return words[opened.rules.language].format(slot=slot.id, schedule=opened.schedule_id, **values)


def _explain(slot: Slot, failure: Failure) -> str:
    meaning, language = MEANINGS[failure.reason], slot.opened.rules.language
    text, hint = meaning.text[language], meaning.hint[language]
    return _say(slot, _EXPLANATION, text=text, reason=failure.reason, hint=hint)


def _first_routes(slot: Slot) -> list[str]:
    firsts = (route for cell in slot.opened.cells for route in cell.routes[:1])
    return list(dict.fromkeys(route.name for route in firsts if route.takes_notices))


def _about_cell(slot: Slot, cell: Cell, item: str, text: str, now: datetime) -> Notices:
    key = f"notification:{slot.id}:{cell.id}:{item}"
    text = _say(slot, _ABOUT_CELL, cell=cell.id, text=text)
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
