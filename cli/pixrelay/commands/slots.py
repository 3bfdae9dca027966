"""`pixrelay slots`: list slots, or show one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from cyclopts import App

from pixrelay.commands.output import (
    console,
    plain,
    print_json,
    print_table,
    row_limit,
    say,
    timeline_line,
)
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, Limit, PathOptions, find_settings
from pixrelay_scheduler.reports.explain import Explanation, explain_slot
from pixrelay_scheduler.reports.slot_history import optional_query, slot_timeline
from pixrelay_scheduler.reports.slots import (
    SlotRow,
    find_slot,
    list_slots,
    summarise_cells,
)
from pixrelay_scheduler.reports.works import SentWork, works_of_slots
from pixrelay_scheduler.slots.state import Slot
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import words
from pixrelay_shared.events.descriptions import describe
from pixrelay_shared.text import printable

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

    async def read(backend: Backend) -> tuple[list[SlotRow], list[SentWork]]:
        slots = await list_slots(backend.query, schedule=schedule, status=status, limit=most)
        ids = [slot.slot_id for slot in slots]
        return slots, await works_of_slots(backend.query, backend.settings.config, ids)

    slots, works = with_backend(find_settings(where), read)
    print_json(slots) if json else print_slots(slots, works)


def print_slots(slots: list[SlotRow], works: Iterable[SentWork] = ()) -> None:
    by_cell = defaultdict[tuple[str | None, str | None], list[SentWork]](list)
    for work in works:
        by_cell[work.slot_id, work.target_id].append(work)

    def lines(slot: SlotRow) -> Iterator[str]:
        for cell in slot.cells:
            own, status = by_cell[slot.slot_id, cell.target_id], words.CELLS[cell.status]
            # An outcome names only the works that arrived, which would hide a dead letter.
            ids = dict.fromkeys((*(cell.work_ids or ()), *(each.work_id for each in own)))
            for id in ids:
                said = dict.fromkeys(each.progress.text for each in own if each.work_id == id)
                yield f"{cell.target_id}: {id} {', '.join(said) or status}"
            if not ids:
                yield f"{cell.target_id}: {status}"

    rows = [(s.slot_id, s.opened_at, s.outcome, "\n".join(lines(s)), *s.causes) for s in slots]
    print_table(("Slot", "Opened", "Outcome", "Targets"), rows, empty="No slots.")


@app.command
def show(id: str, /, *, json: Json = False, where: PathOptions = DEFAULT_PATHS) -> None:
    """Show one slot's timeline across both services, with the route pauses that held it.

    Parameters
    ----------
    id
        The slot's id, as the list has it.
    """

    async def read(backend: Backend) -> tuple[Slot, list[Record], Explanation]:
        log, database = backend.log, backend.database if backend.servers.database_url else None
        slot = await find_slot(log, id, backend.nats, backend.settings.namespace)
        timeline = await slot_timeline(log, optional_query(database, log), id)
        return slot, timeline, await explain_slot(log, slot, None, None)

    settings = find_settings(where)
    slot, timeline, explained = with_backend(settings, read, database=False, checks_log=False)
    if json:
        print_json(_header(slot) | {"timeline": [_entry(record) for record in timeline]})
    else:
        _print_slot(slot, timeline, explained)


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


def _print_slot(slot: Slot, timeline: list[Record], explained: Explanation) -> None:
    opened, outcome = slot.opened, words.SLOTS[explained.business_status or slot.status]
    console().print(plain(slot.id) + "  " + plain(outcome), style="bold")
    due = f"due {plain(opened.occurrence_at)}, opened by {words.TRIGGERS[opened.trigger]}"
    say(f"Schedule {opened.schedule_id} ({words.KINDS[opened.kind]}), {due}")
    for target in explained.targets:
        why = f"; {words.cause(target.failure)}" if target.failure else ""
        say(f"{target.target_id}: {words.CELLS[target.status]}{why}")
        for each in target.winners:
            sent = ", ".join(f"{to.route}: {to.progress}" for to in each.deliveries)
            say(printable(f'  {each.work.id} "{each.work.title}" {sent}'.rstrip()))
    day = None
    for record in timeline:
        if day != (day := record.time.astimezone().date()):
            say(f"\n{words.moment(record.time, layout='%Y-%m-%d,')}", style="bold")
        console().print(timeline_line(record))
