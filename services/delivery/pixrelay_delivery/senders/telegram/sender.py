from pixrelay_delivery.senders.base import BeforeEnd, Sender
from pixrelay_delivery.senders.checkup import Checkup
from pixrelay_shared.config.routes.telegram import ALTERNATIVES, TelegramRoute
from pixrelay_shared.deliveries.results import Blocked
from pixrelay_shared.events.request import Request

_UNSUPPORTED = Blocked(
    cause="misconfigured",
    problem="this version cannot send to a telegram route",
    remedy=f"{ALTERNATIVES} Or discard its deliveries.",
)


class TelegramSender(Sender[TelegramRoute]):
    """Holds back the requests that were made while the route had another type."""

    def check(self, request: Request, route: TelegramRoute) -> Blocked:
        return _UNSUPPORTED

    async def send(self, request: Request, route: TelegramRoute, before_end: BeforeEnd) -> Blocked:
        return _UNSUPPORTED

    @staticmethod
    async def examine(route: TelegramRoute, checkup: Checkup) -> None:
        checkup.report("failure", "nothing is sent to a telegram route", ALTERNATIVES)
