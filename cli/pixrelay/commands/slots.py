"""`pixrelay slots`: what became of each occurrence."""

from collections import Counter
from collections.abc import Iterator
from contextlib import aclosing, suppress
from difflib import get_close_matches
from typing import Literal
from urllib.parse import unquote

from cyclopts import App
from psycopg.rows import DictRow

from pixrelay.commands.output import (
    console,
    plain,
    print_json,
    print_table,
    row_limit,
    timeline_line,
)
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import ANYWHERE, Json, Limit, Where, find_settings
from pixrelay_scheduler.handlers.settlements import Ending
from pixrelay_scheduler.projection.database import DatabaseUnavailable
from pixrelay_scheduler.projection.integrity import ensure_copy_is_in_log
from pixrelay_scheduler.reports.slot_history import pauses_that_held
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import ImportedHistory, Slots
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.integrity import LogRewound
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Record, decode
from pixrelay_shared.events import subjects
from pixrelay_shared.events.descriptions import describe
from pixrelay_shared.events.error import ErrorRecorded
from pixrelay_shared.events.request import Request
from pixrelay_shared.events.work import WorkClaimed
from pixrelay_shared.jetstream.connection import nats_errors
from pixrelay_shared.text import printable

app = App(name="slots", help="List slots and how they ended, or show one's timeline.")

_COPIED = "SELECT coalesce(max(seq), 0) AS seq FROM events"
_OF_SLOT = "SELECT seq, subject, raw FROM events WHERE correlation_id = %s AND seq <= %s"


@app.default
@app.command(name="list")
def list_slots(
    *,
    schedule: str | None = None,
    status: Literal["pending", "running", "success", "partial", "failed"] | None = None,
    limit: Limit = 50,
    json: Json = False,
    where: Where = ANYWHERE,
) -> None:
    """List slots, newest first.

    Parameters
    ----------
    schedule
        Only this schedule's.
    status
        Only those with this status.
    """
    filters = {"schedule": schedule, "status": status, "limit": row_limit(limit)}
    slots = with_backend(find_settings(where), lambda backend: backend.query("slots", **filters))
    if json:
        print_json(slots)
    else:
        print_slots(slots)


def print_slots(slots: list[DictRow]) -> None:
    rows = [
        (slot["slot_id"], slot["opened_at"], slot["status"], "\n".join(map(_cell, slot["cells"])))
        for slot in slots
    ]
    print_table(("Slot", "Opened", "Status", "Targets"), rows, empty="No slots.")


def _cell(cell: DictRow) -> str:
    works = ", ".join(map(str, cell["work_ids"] or ()))
    reason = cell["reason"] and f"({cell['reason']})"
    return " ".join(filter(None, (f"{cell['target_id']}:", cell["status"], works, reason)))


@app.command
def show(id: str, /, *, json: Json = False, where: Where = ANYWHERE) -> None:
    """Show one slot's timeline across both services, with the route pauses that held it.

    Parameters
    ----------
    id
        The slot's id, as the list has it.
    """

    async def read(backend: Backend) -> tuple[Slot, list[Record]]:
        slot = await find_slot(backend, id)
        own = await slot_records(backend, slot)
        by_seq = {record.seq: record for record in (*own, *await _pauses(backend.log, own))}
        return slot, [by_seq[seq] for seq in sorted(by_seq)]

    slot, timeline = with_backend(find_settings(where), read, database=False, checks_log=False)
    if json:
        print_json(_header(slot) | {"timeline": [_entry(record) for record in timeline]})
    else:
        _print_slot(slot, timeline)


def _header(slot: Slot) -> dict[str, object]:
    opened, finished = slot.opened, slot.finished
    return {
        "slot_id": slot.id,
        "schedule_id": opened.schedule_id,
        "kind": opened.kind,
        "trigger": opened.trigger,
        "occurrence_at": opened.occurrence_at,
        "opened_at": opened.at,
        "started_at": slot.started_at,
        "finished_at": finished and finished.at,
        "status": slot.status,
        "business_status": finished and finished.business_status,
        "pixiv_requests": slot.pixiv_requests,
        "cells": _cells(slot),
    }


def _cells(slot: Slot) -> list[DictRow]:
    return [
        {
            "target_id": cell.id,
            "status": cell.state,
            "stage": cell.stage,
            "work_ids": [pick.work.id for pick in cell.sent],
            "reason": cell.outcome and cell.outcome.failure and cell.outcome.failure.reason,
        }
        for cell in slot.cells.values()
    ]


def _entry(record: Record) -> dict[str, object]:
    return {
        "seq": record.seq,
        "time": record.time,
        "type": record.type,
        "subject": record.subject,
        "summary": describe(record.event),
        "data": record.event,
    }


def _print_slot(slot: Slot, timeline: list[Record]) -> None:
    out, opened = console(), slot.opened
    out.print(plain(slot.id) + "  " + plain(slot.status), style="bold")
    due = f"due {plain(opened.occurrence_at)}, opened by {opened.trigger}"
    out.print(plain(f"Schedule {opened.schedule_id} ({opened.kind}), {due}"))
    for cell in _cells(slot):
        out.print(plain(_cell(cell)))
    day = None
    for record in timeline:
        if day != (day := record.time.astimezone().date()):
            out.print(f"\n{day}", style="bold")
        out.print(timeline_line(record))


async def slot_records(backend: Backend, slot: Slot) -> list[Record]:
    """Every event of the slot. What PostgreSQL lacks is read from the slot's stretch of the log."""
    log, opened = backend.log, slot.opened
    own = await log.read(subjects.slot(slot.id))
    if opened.request:
        own += await log.read(subjects.job(opened.kind, opened.request.key))
    found, seen = await _copied(backend, slot.id)
    seen = max(seen, min(record.seq for record in own) - 1)
    outcome = await log.last(subjects.outcome(opened.schedule_id, slot.id))
    end = max(record.seq for record in (*own, outcome)) if outcome else await log.head()
    while True:
        if end > seen:
            found += await _between(log, slot.id, seen, end)
            seen = end
        later = [
            record.seq
            for subject in set(_may_go_on(found))
            for record in await log.read(subject, after=seen)
            if record.correlation_id == slot.id
        ]
        if not later:
            return found
        end = max(later)


async def _copied(backend: Backend, slot_id: str) -> tuple[list[Record], int]:
    """The slot's events in PostgreSQL, and how far the copy goes. It is not brought up to date."""
    if backend.servers.database_url:
        with suppress(DatabaseUnavailable, LogRewound):
            async with backend.database.connect() as connection:
                await ensure_copy_is_in_log(connection, backend.log)
                [last] = await (await connection.execute(_COPIED)).fetchall()
                rows = await (await connection.execute(_OF_SLOT, [slot_id, last["seq"]])).fetchall()
            return [decode(**row) for row in sorted(rows, key=lambda row: row["seq"])], last["seq"]
    return [], 0


async def _between(log: EventLog, slot_id: str, after: int, end: int) -> list[Record]:
    found: list[Record] = []
    async with aclosing(log.batches(after=after)) as batches:
        async for batch in batches:
            found += (each for each in batch if each.correlation_id == slot_id and each.seq <= end)
            if batch[-1].seq >= end:
                break
    return found


def _may_go_on(records: list[Record]) -> Iterator[str]:
    """The subjects on which a slot can have events after its outcome."""
    for record in records:
        if isinstance(record.event, Request):
            yield record.event.delivery.subject
        elif isinstance(record.event, WorkClaimed | ErrorRecorded):
            yield record.subject
    endings = Counter(each.event.delivery for each in records if isinstance(each.event, Ending))
    for id, number in endings.items():
        yield id.retry_subject(number)
        yield subjects.settled(id.route, id.slot_id, id.target_id, id.item, number)


async def _pauses(log: EventLog, own: list[Record]) -> list[Record]:
    """A pause belongs to the slot that met it first, but holds every slot behind that one."""
    requests = [each.event.delivery for each in own if isinstance(each.event, Request)]
    held: list[Record] = []
    for subject in {subjects.route(id.route, id.lane) for id in requests}:
        changes = [record async for batch in log.batches(subject) for record in batch]
        held += pauses_that_held(own, changes)
    return held


async def find_slot(backend: Backend, id: str) -> Slot:
    if slot := await Slots(backend.log).find(id):
        return slot
    if imported := await ImportedHistory(backend.log).slot(id):
        raise UsageError(
            f"PixivFlow ran the slot {id!r}, which ended as {imported.status}",
            remedy="An import holds its outcome alone, with no timeline and no scans.",
        )
    near = _nearest(id, await _slot_ids(backend))
    guess = f"Did you mean {' or '.join(map(printable, near))}? " if near else ""
    raise UsageError(f"there is no slot {id!r}", remedy=f"{guess}`pixrelay slots` lists them.")


async def _slot_ids(backend: Backend) -> list[str]:
    namespace = backend.settings.namespace
    with nats_errors("listing slots"):
        info = await backend.nats.jetstream().stream_info(namespace, f"{namespace}.slot.*")
    return [unquote(subject.rpartition(".")[2]) for subject in info.state.subjects or ()]


def _nearest(id: str, ids: list[str]) -> list[str]:
    ids = sorted(ids, key=lambda each: each.partition("@")[2], reverse=True)
    if containing := [each for each in ids if id.casefold() in each.casefold()]:
        return containing[:3]
    # Comparing with every id would take seconds. A typo leaves one half of an id whole.
    schedule, _, occurrence = id.partition("@")
    alike = [each for each in ids if each.startswith(f"{schedule}@") or each.endswith(occurrence)]
    return get_close_matches(id[:200], {*alike[:2000], *ids[:500]}, n=3)
