"""The page of the requests to Pixiv."""

import math

from litestar import get

from pixrelay_scheduler.reports.pixiv_requests import read_requests
from pixrelay_scheduler.web.dashboard.rendering import Page
from pixrelay_scheduler.web.dashboard.site import CurrentSite


@get("/requests")
async def requests(site: CurrentSite) -> Page:
    runtime = site.runtime
    report = await read_requests(runtime.usage, site.query, runtime.config, runtime.clock.now())
    most = max(report.allowance.budget or 1, *(each.requests for each in report.days))
    top = 2 * math.ceil(most / 2)  # even, so that the middle of the scale is a whole number
    return site.render("requests.html", allowance=report.allowance, days=report.days, top=top)
