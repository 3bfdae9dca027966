"""Whether the history that keeps works from going out twice is complete and in its place."""

from pixrelay.doctor.findings import Section
from pixrelay.hosting.settings import Settings
from pixrelay_scheduler.slots.imports import ensure_imports_finished
from pixrelay_shared.destinations.store import read_routes
from pixrelay_shared.eventlog.log import EventLog


async def check_history(section: Section, log: EventLog, settings: Settings) -> None:
    directory = await read_routes(log, settings.config, settings.env)
    for name in settings.config.delivery.targets:
        if hold := directory.hold(name):
            section.fail(f'route "{name}" is held: {hold.problem}', hold.remedy)
        elif former := [each for each in directory.scope(name).names if each != name]:
            section.ok(f'route "{name}" has the history of {", ".join(former)}')
    await ensure_imports_finished(log)
