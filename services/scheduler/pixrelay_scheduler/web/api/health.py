"""Liveness, which fails only for what a restart could mend. A server that is away does not."""

from litestar import Response, get
from litestar.handlers import HTTPRouteHandler
from msgspec import Struct

from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import ReadyCheck, faults_of
from pixrelay_shared.web.server import VERSION


class Health(Struct, frozen=True, kw_only=True):
    status: str = "ok"
    service: str = "pixivflow-scheduler-trigger"  # the name that PixivFlow's probes expect
    version: str = VERSION
    commit: str | None


class Failing(Health, frozen=True, kw_only=True):
    status: str = "failing"
    faults: list[str]


def health_route(runtime: Runtime, probe: ReadyCheck) -> HTTPRouteHandler:
    @get("/health")
    async def health() -> Response[Health]:
        commit = runtime.env.get("PIXRELAY_COMMIT")
        if faults := faults_of(probe):
            return Response(Failing(commit=commit, faults=faults), status_code=503)
        return Response(Health(commit=commit))

    return health
