"""Liveness: the process answers, whatever its servers do."""

from litestar import get
from litestar.handlers import HTTPRouteHandler
from msgspec import Struct

from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web import VERSION


class Health(Struct, frozen=True, kw_only=True):
    status: str = "ok"
    service: str = "pixivflow-scheduler-trigger"  # the name that PixivFlow's probes expect
    version: str = VERSION
    commit: str | None


def health_route(runtime: Runtime) -> HTTPRouteHandler:
    @get("/health")
    async def health() -> Health:
        return Health(commit=runtime.env.get("PIXRELAY_COMMIT"))

    return health
