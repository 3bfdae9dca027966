"""The HTTP app of a delivery service that runs alone."""

from litestar import Litestar, get

from pixrelay_shared.web import VERSION


def create_app() -> Litestar:
    @get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "service": "pixrelay-delivery", "version": VERSION}

    return Litestar([health], openapi_config=None, logging_config=None)
