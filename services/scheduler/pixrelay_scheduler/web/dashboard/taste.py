"""The page of what has been learnt from verdicts."""

from litestar import get
from msgspec import Struct

from pixrelay_scheduler.reports import taste_words
from pixrelay_scheduler.reports.taste import read_taste
from pixrelay_scheduler.web.dashboard.fields import Text, read_query
from pixrelay_scheduler.web.dashboard.rendering import Page
from pixrelay_scheduler.web.dashboard.site import CurrentSite
from pixrelay_scheduler.web.long_work import Unfinished
from pixrelay_shared.web.app import AnyRequest


class TasteParams(Struct, frozen=True, kw_only=True):
    """The query string of the page."""

    target: Text | None = None
    route: Text | None = None


@get("/taste")
async def taste(site: CurrentSite, request: AnyRequest) -> Page:
    params, config, clock = (
        read_query(request, TasteParams),
        site.runtime.config,
        site.runtime.clock,
    )
    try:
        await site.first_reading.ensure_done(site.runtime.log)
    except Unfinished as unfinished:
        return site.render("taste.html", progress=unfinished.progress, asked=params)
    report = await read_taste(site.history, config, clock, target=params.target, route=params.route)
    return site.render("taste.html", progress=None, report=report, asked=params, say=taste_words)
