"""Imports a PixivFlow database. Each event stands alone, so an import can be cut and repeated."""

import asyncio
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import datetime

from msgspec.structs import replace

from pixrelay_scheduler.admin.importing.report import EventCounts, ImportReport
from pixrelay_scheduler.admin.importing.source import Source
from pixrelay_scheduler.admin.importing.staging import EventSpool, Imported, subject_of
from pixrelay_scheduler.admin.importing.tables import TableReader
from pixrelay_scheduler.slots.imports import CAUSE, end_import, identify, start_import
from pixrelay_shared.config import Config, resolve_date
from pixrelay_shared.destinations.store import record_routes
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import Conflict, EventLog, LogUnavailable
from pixrelay_shared.events import subjects
from pixrelay_shared.events.base import Event
from pixrelay_shared.events.history import ReserveImported, SlotImported, WorkImported
from pixrelay_shared.text import printable

_IN_FLIGHT = 64
_KINDS = {WorkImported: "works", SlotImported: "slots", ReserveImported: "reserve"}


async def import_history(
    source: Source,
    log: EventLog,
    config: Config,
    env: Mapping[str, str],
    now: datetime,
    *,
    dry_run: bool,
) -> ImportReport:
    """Append the history that the log lacks. No slot runs until the import is recorded as ended."""
    report = ImportReport(database=printable(str(source.path)), dry_run=dry_run)
    origin, is_first_try = identify(source.path), False
    if not dry_run:
        await record_routes(log, config, env)
        is_first_try = not await start_import(log, origin)
    with closing(EventSpool()) as staging:
        try:
            await TableReader(source, config, staging, report).run(resolve_date("TODAY", now))
        except (PixrelayError, sqlite3.DatabaseError):
            if is_first_try:  # a database that cannot be imported must not block every start
                await end_import(log, origin)
            raise
        report.events = await _append_new(log, staging.events(), dry_run=dry_run)
    if not dry_run:
        await end_import(log, origin)
    return report


def _to_append(known: Event | None, event: Imported) -> Imported | None:
    """Return the event to append, if any. Only a work's history can grow after its first."""
    if known is None:
        return event
    if not (isinstance(known, WorkImported) and isinstance(event, WorkImported)):
        return None
    merged = replace(
        known,
        routes=tuple(sorted({*known.routes, *event.routes})),
        everywhere=known.everywhere or event.everywhere,
    )
    return None if merged == known else merged


async def _append_new(
    log: EventLog, events: Iterator[Imported], *, dry_run: bool
) -> dict[str, EventCounts]:
    counts = {kind: EventCounts() for kind in _KINDS.values()}
    # The first import spares itself a look-up for each event. The fence covers a wrong guess.
    is_first = await log.last(subjects.under("history")) is None

    async def append_if_new(event: Imported) -> bool:
        subject = subject_of(event)
        last = None if is_first else await log.last(subject)
        while fresh := _to_append(last.readable() if last else None, event):
            try:
                if not dry_run:
                    await log.append(subject, fresh, after=last.seq if last else 0, cause=CAUSE)
            except Conflict:
                last = await log.last(subject)
            else:
                return True
        return False

    async def work() -> None:
        for event in events:
            count = counts[_KINDS[type(event)]]
            if await append_if_new(event):
                count.new += 1
            else:
                count.known += 1

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(_IN_FLIGHT):
                workers.create_task(work())
    except ExceptionGroup as group:
        error = group.exceptions[0]
        if isinstance(error, LogUnavailable) and not dry_run:
            remedy = "The import is incomplete. Check the server and its disk, then repeat it."
            raise PixrelayError(error.problem, remedy=remedy) from error
        raise error from None
    return counts
