"""Reads and records the directory of routes in the log."""

from collections.abc import Callable, Mapping

from pixrelay_shared.config import Config
from pixrelay_shared.destinations.directory import Directory
from pixrelay_shared.eventlog.log import EventLog, update_last
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.history import WorkImported
from pixrelay_shared.events.routes import Destination, RoutesRecorded
from pixrelay_shared.events.work import WorkClaimed


async def record_routes(
    log: EventLog,
    config: Config,
    env: Mapping[str, str],
    amend: Callable[[Directory], object] = lambda _: None,
) -> Directory:
    """Add what this config and `amend` tell of the routes. It costs one read if that is nothing."""
    directory: Directory | None = None

    async def decide(last: Record | None) -> RoutesRecorded | None:
        nonlocal directory
        known = await _known(log, last)
        directory = Directory(known, config.delivery.targets, env)
        amend(directory)
        is_recorded = last and directory.destinations == known
        return None if is_recorded else RoutesRecorded(destinations=directory.destinations)

    await update_last(log, subjects.ROUTES, decide, Cause("routes"))
    assert directory is not None
    return directory


async def read_routes(log: EventLog, config: Config, env: Mapping[str, str]) -> Directory:
    """Return what `record_routes` would, and append nothing."""
    known = await _known(log, await log.last(subjects.ROUTES))
    return Directory(known, config.delivery.targets, env)


async def _known(log: EventLog, last: Record | None) -> tuple[Destination, ...]:
    if last and isinstance(event := last.readable(), RoutesRecorded):
        return event.destinations
    return tuple(
        Destination(names=(name,), owned_under=(name,), history=(name,), is_legacy=True)
        for name in sorted(await _names_with_history(log))
    )


async def _names_with_history(log: EventLog) -> set[str]:
    """Scan every work's events for route names. Only a log with no directory needs it."""
    names: set[str] = set()
    for subject in (subjects.under("work"), subjects.under("history", "work")):
        async for batch in log.batches(subject):
            for event in (record.event for record in batch):
                if isinstance(event, WorkClaimed):
                    names.add(event.by.route)
                elif isinstance(event, WorkImported):
                    names.update(event.routes)
    return set(filter(None, names))  # the empty name is the download directory
