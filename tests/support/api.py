"""A client for the scheduler's HTTP app, in the test's own event loop."""

import httpx

from pixrelay_scheduler.api.app import create_app


def api_client(world, token=None):
    return httpx.AsyncClient(
        transport=httpx.ASGITransport(create_app(world.scheduler)),
        base_url="http://127.0.0.1",
        headers={"Authorization": f"Bearer {token}"} if token else {},
    )
