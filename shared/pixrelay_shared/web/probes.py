"""The `/ready` and `/metrics` endpoints of both services."""

import asyncio
from typing import Literal

from litestar import Response, Router, get
from msgspec import Struct

from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.web.app import answer
from pixrelay_shared.web.monitor import Monitor, NotConsuming
from pixrelay_shared.web.tokens import ADMIN_SECURITY

_READY_TIMEOUT_S = 2


class Readiness(Struct, frozen=True, omit_defaults=True):
    """The body of `/ready`."""

    status: Literal["ready", "not_ready"]
    stalled: dict[str, str] = {}
    """Why each consumer has stopped. The names hold nothing from the config."""


def probe_endpoints(monitor: Monitor) -> Router:
    not_ready = answer("NATS does not answer, or a consumer has stopped.", Readiness)

    @get("/ready", responses={503: not_ready})
    async def ready() -> Response[Readiness]:
        """Check that NATS answers and that every consumer runs."""
        try:
            async with asyncio.timeout(_READY_TIMEOUT_S):
                await monitor.check()
        except NotConsuming as error:
            return Response(Readiness("not_ready", error.stalled), status_code=503)
        except (PixrelayError, TimeoutError):
            return Response(Readiness("not_ready"), status_code=503)  # no token, so no details
        return Response(Readiness("ready"))

    @get("/metrics", guards=[monitor.guard], security=ADMIN_SECURITY, media_type="text/plain")
    async def metrics() -> Response[bytes]:
        """Read the Prometheus metrics, less those of a server that is away."""
        return Response(await monitor.scrape(), media_type="text/plain; version=0.0.4")

    return Router("/", route_handlers=[ready, metrics])
