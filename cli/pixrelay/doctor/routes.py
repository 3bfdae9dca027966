"""Checks the variables of each route and subscription, and has its sender examine the receiver."""

import asyncio

from pixrelay.doctor.findings import Section
from pixrelay.hosting.settings import Settings
from pixrelay_delivery.senders.base import Recipient, sender_class
from pixrelay_delivery.senders.checkup import Checkup
from pixrelay_delivery.senders.transport import Transport
from pixrelay_shared.config import UnsetVariable


async def check_routes(settings: Settings) -> list[Section]:
    transport, names = Transport(settings), settings.config.delivery.targets
    try:
        return await asyncio.gather(
            *(_check_route(name, settings, transport) for name in names),
            *(
                _examine(Section(f"subscription {each.id}"), each.id, each, settings, transport)
                for each in settings.config.subscriptions
            ),
        )
    finally:
        await transport.close()


async def _check_route(name: str, settings: Settings, transport: Transport) -> Section:
    section, route = Section(f"route {name}"), settings.config.delivery.targets[name]
    if settings.config.targets_using(name):
        return await _examine(section, name, route, settings, transport)
    section.ok("no target uses it, so it was not asked")
    return section


async def _examine(
    section: Section, name: str, route: Recipient, settings: Settings, transport: Transport
) -> Section:
    if unset := [UnsetVariable(each) for each in route.variables() if each not in settings.env]:
        for error in unset:
            section.fail(error.problem, error.remedy)
    else:
        with section.trying():
            checkup = Checkup(name, settings, transport, section.add)
            await sender_class(type(route)).examine(route, checkup)
    return section
