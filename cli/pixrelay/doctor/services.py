"""The running services, as they answer over NATS."""

from nats.aio.client import Client

from pixrelay.doctor.findings import Section
from pixrelay.settings import Settings
from pixrelay_shared.jetstream.presence import Service, is_running


async def check_services(section: Section, client: Client, settings: Settings) -> None:
    names: tuple[Service, ...] = ("scheduler", "delivery")
    running = {name: await is_running(client, settings.namespace, name) for name in names}
    may_sleep = settings.config.scheduler_runtime.exit_when_idle
    for name in names:
        problem = f"the {name} service is not running"
        if running[name]:
            section.ok(f"the {name} service is running")
        elif any(running.values()) and not (name == "scheduler" and may_sleep):
            section.fail(problem, f"Start `pixrelay {name}`.")
        else:
            section.warn(problem, f"Start `pixrelay up`, or `pixrelay {name}`.")
