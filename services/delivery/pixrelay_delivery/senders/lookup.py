"""Finds a request's route in the current config, even if the route has been renamed."""

from collections.abc import Callable

import structlog

from pixrelay_delivery.senders.base import AnySender, ChatSender, Recipient, sender_class
from pixrelay_delivery.senders.transport import Transport
from pixrelay_shared.config import Config, Route, Subscription
from pixrelay_shared.config.routes import ROUTE_TYPES
from pixrelay_shared.config.routes.base import BaseRoute
from pixrelay_shared.deliveries.decider import LONGEST_WAIT
from pixrelay_shared.deliveries.results import Blocked, misconfigured
from pixrelay_shared.destinations.directory import Directory
from pixrelay_shared.destinations.store import record_routes
from pixrelay_shared.events.values import Lane
from pixrelay_shared.pacing.rates import Pace, Rate
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

_NO_SUCH_ROUTE = Blocked(
    cause="misconfigured",
    problem="the delivery service's config has no such route",
    remedy="Put it under delivery.targets there, name it in another route's renamedFrom, "
    "or discard its deliveries.",
)


class RouteLookup:
    """Gives routes and their senders. It caches the directory until the config changes."""

    def __init__(self, runtime: Runtime, transport: Transport) -> None:
        self._runtime = runtime
        types: list[type[BaseRoute | Subscription]] = [*ROUTE_TYPES.values(), Subscription]
        self.senders = {each: sender_class(each)(runtime, transport) for each in types}
        self._cached: tuple[Config, Directory] | None = None
        self._held: set[str] = set()

    def sender(self, route: Recipient) -> AnySender:
        return self.senders[type(route)]

    async def refresh(
        self, amend: Callable[[Directory], object] = lambda _: None
    ) -> tuple[Config, Directory]:
        """Record the config's routes, and learn what other processes have recorded."""
        config = self._runtime.config
        directory = await record_routes(self._runtime.log, config, self._runtime.env, amend)
        holds = {name: hold for name in config.delivery.targets if (hold := directory.hold(name))}
        for name in sorted(holds.keys() - self._held):
            logger.error(
                f'route "{name}" is held: {holds[name].problem}', remedy=holds[name].remedy
            )
        self._cached, self._held = (config, directory), set(holds)
        return self._cached

    async def recipient(self, name: str, lane: Lane) -> Recipient | Blocked:
        """Return the route or the subscription that a lane belongs to, or why there is none."""
        if lane != "event":
            return await self.find(name)
        return self._runtime.config.subscription(name) or Blocked(
            cause="misconfigured",
            problem="the delivery service's config has no such subscription",
            remedy="Put it back under subscriptions, name it in another one's renamedFrom, or "
            f"give its events up with `pixrelay subscriptions skip {name}`.",
        )

    async def find(self, name: str) -> Route | Blocked:
        """Return the route that has or had this name, or why nothing can be sent to it."""
        self._runtime.reread_secrets()
        if self._cached and self._cached[0] is self._runtime.config:
            found = _route(name, *self._cached)
            if not isinstance(found, Blocked):
                return found
        return _route(name, *await self.refresh())

    def destination(self, name: str) -> str:
        """Return one name for all that a route has had."""
        found = self._cached[1].find(name) if self._cached else None
        return found.names[0] if found else name

    def pace(self, name: str, route: Recipient) -> Pace | None:
        """Return the rates for a route's works: a chat's own, or else `minSendIntervalMs`."""
        if not isinstance(sender := self.sender(route), ChatSender):
            interval_s = (route.capabilities.min_send_interval_ms or 0) / 1000
            rate = Rate(1, min(interval_s, LONGEST_WAIT.total_seconds()))
            return Pace(f"route {self.destination(name)}", (rate,)) if interval_s else None
        # By the id in the config, so that a work keeps its turn when the chat moves under it.
        assert self._cached
        config, directory = self._cached
        written = config.delivery.targets.get(directory.current_name(name) or "")
        return sender.pace(written if type(written) is type(route) else route)

    async def follow(self, name: str, route: Recipient, to: str) -> bool:
        """Record for all replicas that the chat has a new id. False if that leads nowhere new."""
        is_new = isinstance(route, BaseRoute) and route.moved_to(to) != route

        def move(directory: Directory) -> None:
            nonlocal is_new
            # Otherwise another replica has recorded it, or the config has changed.
            if (current := directory.current_name(name)) and directory.route(current) == route:
                is_new = is_new and directory.move(current, to)

        await self.refresh(move)
        if is_new:
            remedy = "pixrelay follows it. Put the new id in the config when you next edit that."
            logger.warning(f'the chat of route "{name}" has moved to {to}', remedy=remedy)
        return is_new


def _route(name: str, config: Config, directory: Directory) -> Route | Blocked:
    if (current := directory.current_name(name)) is None:
        return _NO_SUCH_ROUTE
    hold = directory.hold(current)
    return misconfigured(hold) if hold else directory.route(current)
