"""Reads and records the directory of routes in the log."""

from collections.abc import Mapping
from contextlib import suppress

from pixrelay_shared.config import Config
from pixrelay_shared.destinations.directory import Directory
from pixrelay_shared.eventlog.log import Conflict, EventLog
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.history import WorkImported
from pixrelay_shared.events.routes import Destination, RoutesRecorded
from pixrelay_shared.events.work import WorkClaimed


async def record_routes(log: EventLog, config: Config, env: Mapping[str, str]) -> Directory:
    """Add what this config tells about its routes. It costs one read if that is nothing."""
    while True:
        known, seq = await _known(log)
        directory = Directory(known, config.delivery.targets, env)
        if seq and directory.destinations == known:
            return directory
        event = RoutesRecorded(destinations=directory.destinations)
        with suppress(Conflict):
            await log.append(subjects.ROUTES, event, after=seq, cause=Cause("routes"))
            return directory


async def read_routes(log: EventLog, config: Config, env: Mapping[str, str]) -> Directory:
    """What `record_routes` would give, with nothing appended."""
    known, _ = await _known(log)
    return Directory(known, config.delivery.targets, env)


async def _known(log: EventLog) -> tuple[tuple[Destination, ...], int]:
    last = await log.last(subjects.ROUTES)
    if last and isinstance(event := last.readable(), RoutesRecorded):
        return event.destinations, last.seq
    legacy = tuple(
        Destination(names=(name,), claims=(name,), history=(name,), is_legacy=True)
        for name in sorted(await _names_with_history(log))
    )
    return legacy, last.seq if last else 0


async def _names_with_history(log: EventLog) -> set[str]:
    """Reads every claim and import, so it is only for a log that has no directory yet."""
    names: set[str] = set()
    for subject in (subjects.under("work"), subjects.under("history", "work")):
        async for batch in log.batches(subject):
            for event in (record.event for record in batch):
                if isinstance(event, WorkClaimed):
                    names.add(event.by.route)
                elif isinstance(event, WorkImported):
                    names.update(event.routes)
    return set(filter(None, names))  # the empty name is the download directory
