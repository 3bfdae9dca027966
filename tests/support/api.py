"""The scheduler's HTTP app on a `world`, and a client for it in the test's own event loop."""

import socket
from contextlib import asynccontextmanager

import httpx

from pixrelay_scheduler.web.app import create_app
from pixrelay_scheduler.web.context import Admin
from pixrelay_shared.web.monitor import Monitor
from pixrelay_shared.web.server import serving
from pixrelay_shared.web.tokens import admin_guard
from tests.support.waiting import LIMIT_S


def monitor_of(check, runtime=None):
    """A process with no fault and no metrics, which is ready while `check` passes."""

    async def scrape():
        return b""

    return Monitor(faults=list, check=check, scrape=scrape, guard=admin_guard(runtime))


def app_of(world, patience_s=LIMIT_S):
    async def query(name, /, **parameters):  # a test may replace the projector later
        return await world.projector.query(name, **parameters)

    scheduler, logs = world.scheduler, world.directory / "logs"
    admin = Admin(query=query, history=scheduler.history, log_directory=logs, patience_s=patience_s)
    monitor = monitor_of(world.log.head, scheduler.runtime)
    return create_app(scheduler.runtime, scheduler.triggers, scheduler.jobs, admin, monitor)


def served(app):
    """Each endpoint, as in `GET /jobs/{job_id}`."""
    return {
        f"{method} {route.path_format}"
        for route in app.routes
        for method in route.methods - {"OPTIONS"}
    }


@asynccontextmanager
async def served_on_loopback(world):
    """Yield the app's URL, for a client that runs in another thread or process."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with serving(app_of(world), listener):
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def api_client(world, token=None, **options):
    return httpx.AsyncClient(
        transport=httpx.ASGITransport(app_of(world, **options)),
        base_url="http://127.0.0.1",
        headers={"Authorization": f"Bearer {token}"} if token else {},
    )
