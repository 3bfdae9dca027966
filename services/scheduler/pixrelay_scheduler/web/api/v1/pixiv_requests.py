"""Shows the requests to Pixiv of each day."""

from litestar import get

from pixrelay_scheduler.reports.pixiv_requests import RequestReport, read_requests
from pixrelay_scheduler.web.api.v1.context import Api


@get("/pixiv-requests")
async def get_pixiv_requests(api: Api) -> RequestReport:
    """Show the requests to Pixiv of the last 30 days, the daily budget, and what waits for it."""
    runtime = api.runtime
    return await read_requests(runtime.usage, api.query, runtime.config, runtime.clock.now())


HANDLERS = (get_pixiv_requests,)
