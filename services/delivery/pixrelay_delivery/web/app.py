"""The HTTP app of a delivery service that runs alone."""

from litestar import Litestar, Response, get

from pixrelay_shared.web.app import ReadyCheck, faults_of, new_app, ready_route
from pixrelay_shared.web.server import VERSION


def create_app(check_ready: ReadyCheck) -> Litestar:
    @get("/health")
    async def health() -> Response[dict[str, object]]:
        body: dict[str, object] = {
            "status": "ok",
            "service": "pixrelay-delivery",
            "version": VERSION,
        }
        if faults := faults_of(check_ready):
            return Response(body | {"status": "failing", "faults": faults}, status_code=503)
        return Response(body)

    return new_app([health, ready_route(check_ready)])
