"""`pixrelay up`, `scheduler` and `delivery`, which run the services until they are stopped."""

import asyncio
import gc
import signal
import socket
import sys
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

import structlog

from pixrelay.doctor.durability import log_server_warnings
from pixrelay.hosting.backend import Backend, Stopped, with_backend
from pixrelay.hosting.delivery_watch import CHECK_S, DeliveryWatch
from pixrelay.hosting.host import hosting
from pixrelay.hosting.idle import until_idle
from pixrelay.hosting.settings import DEFAULT_PATHS, PathOptions, Settings, load_settings
from pixrelay.hosting.systemd import report_to_systemd
from pixrelay_delivery.web.app import create_app as create_delivery_app
from pixrelay_scheduler.web.app import create_app
from pixrelay_scheduler.web.context import Admin
from pixrelay_shared.config.advice import blind_spots
from pixrelay_shared.jetstream.presence import Service, announce
from pixrelay_shared.telemetry.logs import configure_logging, current_service
from pixrelay_shared.version import VERSION
from pixrelay_shared.web.server import listen, serving

logger = structlog.get_logger()


def up(*, where: PathOptions = DEFAULT_PATHS) -> None:
    """Run the scheduler and the delivery service in one process, until stopped."""
    _serve(where, ("scheduler", "delivery"))


def scheduler(*, where: PathOptions = DEFAULT_PATHS) -> None:
    """Run the scheduler: the clock, selection on Pixiv, the HTTP API and the projection."""
    _serve(where, ("scheduler",))


def delivery(*, where: PathOptions = DEFAULT_PATHS) -> None:
    """Run the delivery service, which sends works and notices to the routes."""
    _serve(where, ("delivery",))


def _serve(where: PathOptions, services: tuple[Service, ...]) -> None:
    settings = load_settings(where, needs_pixiv="scheduler" in services)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    current_service.set(services[0])
    with _listen(settings, services[0]) as listener, suppress(Stopped):
        configure_logging(
            settings.config.log_level,
            settings.env,
            stream=sys.stdout,
            directory=_log_directory(settings),
        )
        run = partial(run_services, services, listener)
        with_backend(settings, run, database="scheduler" in services)
    logger.info("stopped; unfinished work resumes at the next start")


def _log_directory(settings: Settings) -> Path:
    return settings.data_dir / "logs"


def _listen(settings: Settings, service: Service) -> socket.socket:
    trigger = settings.config.scheduler_runtime.trigger
    if service == "delivery":
        return listen(trigger.host, settings.delivery_port, setting="PIXRELAY_DELIVERY_PORT")
    return listen(trigger.host, trigger.port, setting="schedulerRuntime.trigger.port or PORT")


async def run_services(
    services: tuple[Service, ...],
    listener: socket.socket,
    backend: Backend,
    *,
    reloads: bool = True,
) -> None:
    settings = backend.settings
    async with hosting(backend) as host, AsyncExitStack() as stack:
        for warning in (*settings.loaded.warnings, *blind_spots(settings.config, settings.env)):
            logger.warning(f"config: {warning}")
        log_server_warnings(backend)
        for name in services:  # first, so that `restore` also sees a service that is starting
            await announce(backend.nats, settings.namespace, name, host.describe)
        if "delivery" in services:
            await host.start_delivery()
        else:
            watch = DeliveryWatch(host.runtime, backend.nats, settings.namespace)
            host.tasks.repeat(watch.check, every=CHECK_S)
        monitor = host.start_monitoring(services)
        if "scheduler" in services:
            service = await host.start_scheduler()
            service.start_clock(host.tasks)
            logs = _log_directory(settings)
            admin = Admin(query=backend.query, history=service.history, log_directory=logs)
            stack.push_async_callback(admin.aclose)
            app = create_app(host.runtime, service.triggers, service.jobs, admin, monitor)
        else:
            app = create_delivery_app(monitor)
        if reloads:
            host.start_reloading()
        host.start_alerting(services, monitor)
        gc.freeze()  # or each full collection walks all that was loaded, and stalls a request
        async with serving(app, listener) as server:
            host.tasks.watch(server)
            port = listener.getsockname()[1]
            logger.info("pixrelay is ready", services=services, port=port, version=VERSION)
            report_to_systemd(host.tasks, monitor.faults)
            if "scheduler" in services:
                logger.info(f"exiting: {await host.tasks.until(until_idle(host.runtime))}")
            else:  # no request could wake a delivery service, so it never exits by itself
                await host.tasks.until(asyncio.Event().wait())
