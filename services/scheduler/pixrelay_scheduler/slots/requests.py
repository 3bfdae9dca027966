"""Derives the requests and the outcome of a slot from its events, never from the config."""

from datetime import datetime
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from pixrelay_scheduler.slots.reasons import MEANINGS
from pixrelay_scheduler.slots.state import Cell, Pick, Slot
from pixrelay_shared.config.telepost_limits import MAX_KEY_LENGTH
from pixrelay_shared.config.templates import render
from pixrelay_shared.events.outcome import SlotOutcome, TargetOutcome
from pixrelay_shared.events.request import (
    DeliveryRequested,
    NotificationRequested,
    RequestWithdrawn,
)
from pixrelay_shared.events.slot import FilesStored, RoutePlan, SlotFinished
from pixrelay_shared.events.values import DeliveryId, Language


def delivery_id(slot: Slot, cell: Cell, pick: Pick, route: str) -> DeliveryId:
    return DeliveryId(route=route, lane="work", slot_id=slot.id, target_id=cell.id, item=pick.item)


def pick_of(cell: Cell, delivery: DeliveryId) -> Pick:
    return next(pick for pick in cell.sent if delivery.item == pick.item)


def deliveries(slot: Slot, stored: FilesStored, now: datetime) -> list[DeliveryRequested]:
    cell = slot.cells[stored.target_id]
    pick = cell.pick(stored.pick)
    requests = []
    for route in cell.plan.routes:
        if route.name not in stored.routes:
            continue
        # PixivFlow's spelling, so that TelePost recognises a request across a switch-over.
        scope = f"{slot.id}:{cell.id}" if "id" in cell.plan.target else "adhoc"
        usual_key = f"pixivflow:{route.name}:{pick.work.type}:{pick.work.id}:{scope}"
        variables = stored.parcel.variables | {"idempotencyKey": usual_key}
        key = render(route.key_template, variables)
        if cell.plan.repeat(pick.work.id, route.name):  # the template may name only the work
            key += f":again:{sha256(slot.id.encode()).hexdigest()[:12]}"
        requests.append(
            DeliveryRequested(
                delivery=delivery_id(slot, cell, pick, route.name),
                idempotency_key=_fit(key),
                at=now,
                work=pick.work,
                parcel=replace(stored.parcel, variables=variables),
                fields=cell.plan.fields,
                withdrawable=slot.opened.kind == "refetch",
            )
        )
    return requests


def withdrawals(slot: Slot) -> list[RequestWithdrawn]:
    return [
        RequestWithdrawn(delivery=delivery_id(slot, cell, pick, route))
        for cell, pick, stored in slot.stored
        for route in stored.routes
        if slot.is_cancelled and route not in pick.settled
    ]


def summaries(slot: Slot, finished: SlotFinished) -> list[NotificationRequested]:
    """Request the slot's summary, as TelePost shows it, on each route that takes one.

    TelePost knows no status for a target with nothing new, so the summary leaves it out.
    """
    if slot.opened.kind in ("refetch", "send") or finished.business_status == "nothing_new":
        return []
    body: dict[str, Any] = {
        "schedule_id": slot.opened.schedule_id,
        "slot_id": slot.id,
        "status": finished.status,
        "targets": [
            _summary_row(target, slot.opened.rules.language)
            for target in _target_outcomes(slot)
            if target.status != "nothing_new"
        ],
    }
    if request := slot.opened.request:
        body["recovery"] = {"mode": request.retry_mode, "requestId": request.key}
    routes = [route.name for route in _routes(slot) if route.takes_summaries]
    return [
        NotificationRequested(
            delivery=DeliveryId(
                route=route, lane="notice", slot_id=slot.id, target_id="", item="summary"
            ),
            idempotency_key=f"notification:{slot.id}:summary" + (f":{route}" if index else ""),
            at=finished.at,
            kind="summary",
            body=body,
        )
        for index, route in enumerate(routes)
    ]


def outcome(slot: Slot, finished: SlotFinished) -> SlotOutcome:
    opened = slot.opened
    return SlotOutcome(
        slot_id=slot.id,
        schedule_id=opened.schedule_id,
        kind=opened.kind,
        trigger=opened.trigger,
        occurrence_at=opened.occurrence_at,
        occurrence_date=opened.local_date,
        finished_at=finished.at,
        duration_ms=round((finished.at - (slot.started_at or opened.at)).total_seconds() * 1000),
        status=finished.status,
        business_status=finished.business_status,
        alertable=finished.business_status == "failed",
        pixiv_requests=slot.pixiv_requests,
        targets=tuple(_target_outcomes(slot)),
    )


def _routes(slot: Slot) -> list[RoutePlan]:
    cells = (cell for cell in slot.cells.values() if cell.state != "nothing_new")
    by_name = {route.name: route for cell in cells for route in cell.plan.routes}
    return list(by_name.values())


def _target_outcomes(slot: Slot) -> list[TargetOutcome]:
    return [
        TargetOutcome(
            target_id=cell.id,
            work_type=cell.plan.work_type,
            status=cell.outcome.status,
            works=tuple(pick.work for pick in cell.sent if pick.work.id in cell.outcome.work_ids),
            failure=cell.outcome.failure,
            stage=cell.stage,
            supply=cell.scan.supply if cell.scan else None,
        )
        for cell in slot.cells.values()
        if cell.outcome
    ]


def _summary_row(target: TargetOutcome, language: Language) -> dict[str, Any]:
    meaning = MEANINGS[target.failure.reason] if target.failure else None
    return {
        "target_id": target.target_id,
        "work_type": target.work_type,
        "status": target.status,
        "work_id": str(target.works[0].id) if target.works else None,
        "terminal_reason_code": target.failure.reason if target.failure else None,
        "reason": meaning and meaning.text[language],
        "stage": meaning and meaning.stage,
        "retryable": meaning and meaning.retryable,
        "operator_hint": meaning and meaning.hint[language],
        "candidate_report": msgspec.to_builtins(target.supply),
    }


def _fit(key: str) -> str:
    """Shorten a key that TelePost would cut, after which two works could share one."""
    if len(key) <= MAX_KEY_LENGTH:
        return key
    digest = sha256(key.encode()).hexdigest()
    return f"{key[: MAX_KEY_LENGTH - len(digest) - 1]}:{digest}"
