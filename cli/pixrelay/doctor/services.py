"""Checks the running services, by asking them over NATS."""

import asyncio

from nats.aio.client import Client

from pixrelay.doctor.findings import Section
from pixrelay.hosting.settings import Settings
from pixrelay_shared.config.digest import config_digest
from pixrelay_shared.jetstream.failures import GRANT
from pixrelay_shared.jetstream.presence import ANSWER_TIMEOUT_S, Process, Service, processes


async def check_services(section: Section, client: Client, settings: Settings) -> None:
    names: tuple[Service, ...] = ("scheduler", "delivery")
    found = await asyncio.gather(*(processes(client, settings.namespace, name) for name in names))
    may_sleep = settings.config.scheduler_runtime.exit_when_idle
    digest = config_digest(settings.config)
    for name, running in zip(names, found, strict=True):
        problem = f"the {name} service is not running"
        if running:
            for process in running:
                _check_process(section, name, process, digest)
        elif running is not None:
            section.fail(
                f"the {name} service is connected, but gave no answer in {ANSWER_TIMEOUT_S} s",
                "It is overloaded or suspended, or its machine is gone. Restart it.",
            )
        elif any(found) and not (name == "scheduler" and may_sleep):
            section.fail(problem, f"Start `pixrelay {name}`.")
        else:
            section.warn(problem, f"Start `pixrelay up`, or `pixrelay {name}`.")


def _check_process(section: Section, service: Service, process: Process, digest: str) -> None:
    running = f"the {service} service is running"
    if not process.config_digest:
        remedy = "Restart it on this version."
        section.add("unknown", f"{running}, in a version that does not tell its config", remedy)
        return
    running += f" as {process.name}, on config {process.config_digest}"
    if process.denial:
        section.fail(f"{running}, but {process.denial}", GRANT)
    elif process.cannot_append:
        section.fail(
            f"{running}, and NATS did not take its latest append",
            "Free space on its disk, and restart nats-server: a failed write leaves it stuck.",
        )
    elif process.refused_reload:
        section.fail(
            f"{running}, and refused a reload: {process.refused_reload}",
            "Correct its config file, or restart it if the change needs that.",
        )
    elif process.config_digest != digest:
        section.warn(
            f"{running}, while this file is config {digest}",
            "Give every process the same file, then send it SIGHUP or restart it.",
        )
    else:
        section.ok(running)
