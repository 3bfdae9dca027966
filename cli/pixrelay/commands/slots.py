"""`pixrelay slots`: list slots, or show one."""

from typing import Literal

from cyclopts import App

from pixrelay.commands.output import (
    console,
    plain,
    present,
    print_json,
    print_table,
    row_limit,
    say,
    timeline_line,
)
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, Limit, PathOptions, find_settings
from pixrelay_scheduler.reports.slot_history import optional_query, slot_timeline
from pixrelay_scheduler.reports.slots import (
    CellReport,
    CellRow,
    SlotRow,
    find_slot,
    list_slots,
    summarise_cells,
)
from pixrelay_scheduler.slots.state import Slot
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.descriptions import describe

app = App(name="slots", help="List slots and how they ended, or show one's timeline.")


@app.default
@app.command(name="list")
def list_(
    *,
    schedule: str | None = None,
    status: Literal["pending", "running", "success", "partial", "failed"] | None = None,
    limit: Limit = 50,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> None:
    """List slots, newest first.

    Parameters
    ----------
    schedule
        Only this schedule's.
    status
        Only those with this status.
    """
    most = row_limit(limit)
    slots = with_backend(
        find_settings(where),
        lambda backend: list_slots(backend.query, schedule=schedule, status=status, limit=most),
    )
    present(slots, print_slots, json)


def print_slots(slots: list[SlotRow]) -> None:
    rows = [
        (slot.slot_id, slot.opened_at, slot.status, "\n".join(map(_cell, slot.cells)))
        for slot in slots
    ]
    print_table(("Slot", "Opened", "Status", "Targets"), rows, empty="No slots.")


def _cell(cell: CellRow | CellReport) -> str:
    works = ", ".join(map(str, cell.work_ids or ()))
    reason = cell.reason and f"({cell.reason})"
    return " ".join(filter(None, (f"{cell.target_id}:", cell.status, works, reason)))


@app.command
def show(id: str, /, *, json: Json = False, where: PathOptions = DEFAULT_PATHS) -> None:
    """Show one slot's timeline across both services, with the route pauses that held it.

    Parameters
    ----------
    id
        The slot's id, as the list has it.
    """

    async def read(backend: Backend) -> tuple[Slot, list[Record]]:
        log, database = backend.log, backend.database if backend.servers.database_url else None
        slot = await find_slot(log, id, backend.nats, backend.settings.namespace)
        return slot, await slot_timeline(log, optional_query(database, log), id)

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
        "cells": summarise_cells(slot),
    }


def _entry(record: Record) -> dict[str, object]:
    return {
        "seq": record.seq,
        "time": record.time,
        "type": record.type,
        "subject": record.subject,
        "summary": describe(record.event),
        "actor": record.actor,
        "data": record.event,
    }


def _print_slot(slot: Slot, timeline: list[Record]) -> None:
    opened = slot.opened
    console().print(plain(slot.id) + "  " + plain(slot.status), style="bold")
    due = f"due {plain(opened.occurrence_at)}, opened by {opened.trigger}"
    say(f"Schedule {opened.schedule_id} ({opened.kind}), {due}")
    for cell in summarise_cells(slot):
        say(_cell(cell))
    day = None
    for record in timeline:
        if day != (day := record.time.astimezone().date()):
            say(f"\n{day}", style="bold")
        console().print(timeline_line(record))
