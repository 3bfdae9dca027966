"""Reads whether a lane of a route is paused. Only the last event of its subject matters."""

from pixrelay_shared.eventlog.log import EventLog, last_event
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import RoutePaused
from pixrelay_shared.events.values import Lane


async def paused(log: EventLog, route: str, lane: Lane) -> RoutePaused | None:
    """Return the lane's pause. Raises `UnreadableEvent` if a newer version wrote the last event."""
    return await last_event(log, subjects.route(route, lane), RoutePaused)
