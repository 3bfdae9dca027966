"""The scheduler's liveness probe."""

from litestar import Response, get
from litestar.handlers import HTTPRouteHandler
from msgspec import Struct

from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import answer
from pixrelay_shared.web.probes import Monitor
from pixrelay_shared.web.server import VERSION


class Health(Struct, frozen=True, kw_only=True):
    """The body of `/health`."""

    status: str = "ok"
    service: str = "pixivflow-scheduler-trigger"  # the name that PixivFlow's probes expect
    version: str = VERSION
    commit: str | None


class Failing(Health, frozen=True, kw_only=True):
    """The body of `/health` when the process needs a restart."""

    status: str = "failing"
    faults: list[str]


def health_endpoint(runtime: Runtime, monitor: Monitor) -> HTTPRouteHandler:
    @get("/health", responses={503: answer("The process needs a restart.", Failing)})
    async def health() -> Response[Health]:
        """Check that the process needs no restart. A server that is away does not fail this."""
        commit = runtime.env.get("PIXRELAY_COMMIT")
        if faults := monitor.faults():
            return Response(Failing(commit=commit, faults=faults), status_code=503)
        return Response(Health(commit=commit))

    return health
