"""The HTTP app of a delivery service that runs alone."""

from litestar import Litestar, get

from pixrelay_shared.asgi import ReadyCheck, new_app, ready_route
from pixrelay_shared.web import VERSION


def create_app(check_ready: ReadyCheck) -> Litestar:
    @get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "service": "pixrelay-delivery", "version": VERSION}

    return new_app([health, ready_route(check_ready)])
