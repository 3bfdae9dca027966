"""Finds the route in today's config for a request, which may name the route as it was called."""

import structlog

from pixrelay_shared.config import Config, Route
from pixrelay_shared.deliveries.results import Blocked, misconfigured
from pixrelay_shared.destinations.directory import Directory
from pixrelay_shared.destinations.store import record_routes
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

_NO_SUCH_ROUTE = Blocked(
    cause="misconfigured",
    problem="the delivery service's config has no such route",
    remedy="Put it under delivery.targets there, name it in another route's renamedFrom, "
    "or discard its deliveries.",
)


class Destinations:
    """The directory of routes, cached for as long as the config stays the same."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._cached: tuple[Config, Directory] | None = None
        self._held: set[str] = set()

    async def refresh(self) -> tuple[Config, Directory]:
        """Record the config's routes, and learn what other processes have recorded."""
        config = self._runtime.config
        directory = await record_routes(self._runtime.log, config, self._runtime.env)
        holds = {name: hold for name in config.delivery.targets if (hold := directory.hold(name))}
        for name in sorted(holds.keys() - self._held):
            logger.error(
                f'route "{name}" is held: {holds[name].problem}', remedy=holds[name].remedy
            )
        self._cached, self._held = (config, directory), set(holds)
        return self._cached

    async def route(self, name: str) -> Route | Blocked:
        """The route that has or had this name, or why nothing can be sent to it."""
        if self._cached and self._cached[0] is self._runtime.config:
            found = _route(name, *self._cached)
            if not isinstance(found, Blocked):
                return found
        return _route(name, *await self.refresh())


def _route(name: str, config: Config, directory: Directory) -> Route | Blocked:
    if (current := directory.current_name(name)) is None:
        return _NO_SUCH_ROUTE
    hold = directory.hold(current)
    return misconfigured(hold) if hold else config.delivery.targets[current]
