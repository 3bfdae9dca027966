"""The scheduler's HTTP app on a `world`, and a client for it in the test's own event loop."""

import httpx

from pixrelay_scheduler.projection.queries import query
from pixrelay_scheduler.web.app import create_app
from pixrelay_scheduler.web.context import Admin


def app_of(world):
    async def query_caught_up(name, /, **parameters):
        async with world.projector.caught_up() as connection:
            return await query(connection, name, **parameters)

    scheduler, logs = world.scheduler, world.directory / "logs"
    admin = Admin(query=query_caught_up, history=scheduler.history, log_directory=logs)
    return create_app(scheduler.runtime, scheduler.triggers, scheduler.jobs, admin, world.log.head)


def served(app):
    """Each endpoint, as in `GET /jobs/{job_id}`."""
    return {
        f"{method} {route.path_format}"
        for route in app.routes
        for method in route.methods - {"OPTIONS"}
    }


def api_client(world, token=None):
    return httpx.AsyncClient(
        transport=httpx.ASGITransport(app_of(world)),
        base_url="http://127.0.0.1",
        headers={"Authorization": f"Bearer {token}"} if token else {},
    )
