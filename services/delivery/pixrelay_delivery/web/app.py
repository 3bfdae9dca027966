"""The HTTP app of a delivery service that runs alone."""

from litestar import Litestar, Response, get

from pixrelay_shared.version import VERSION
from pixrelay_shared.web.app import new_app
from pixrelay_shared.web.monitor import Monitor
from pixrelay_shared.web.probes import probe_endpoints


def create_app(monitor: Monitor) -> Litestar:
    @get("/health")
    async def health() -> Response[dict[str, object]]:
        about = {"service": "pixrelay-delivery", "version": VERSION}
        if faults := monitor.faults():
            return Response({"status": "failing", **about, "faults": faults}, status_code=503)
        return Response({"status": "ok", **about})

    return new_app([health, probe_endpoints(monitor)])
