"""The pages of works: the gallery, which is also the search, a work's story, and the blocks."""

from typing import Annotated

from litestar import Response, get
from litestar.response import Redirect
from msgspec import Meta, Struct, field, to_builtins

from pixrelay_scheduler.reports.blocks import list_blocks
from pixrelay_scheduler.reports.scope import unknown_names
from pixrelay_scheduler.reports.story import read_stories
from pixrelay_scheduler.reports.works import (
    VerdictOrPending,
    WorkFilter,
    list_works,
    named_work,
    read_thumbnail,
)
from pixrelay_scheduler.slots.variables import link as pixiv_link
from pixrelay_scheduler.web.dashboard.fields import Day, Id, Text, check_year, read_query
from pixrelay_scheduler.web.dashboard.rendering import Page, link
from pixrelay_scheduler.web.dashboard.site import CurrentSite
from pixrelay_shared.events.values import WorkType
from pixrelay_shared.web.app import AnyRequest, Refusal

WORKS_PER_PAGE = 60  # fills the last row, whether that has 2, 3, 4 or 5 columns

_Type = Annotated[WorkType, Meta(description="illustration or novel")]
_Verdict = Annotated[VerdictOrPending, Meta(description="a verdict, such as rejected")]
_THUMBNAIL_HEADERS = {
    "Cache-Control": "private, max-age=86400",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class GalleryParams(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The query string of the gallery. Both days are included."""

    q: Text | None = None
    first: Day | None = field(name="from", default=None)
    last: Day | None = field(name="to", default=None)
    target: Text | None = None
    artist: Text | None = None
    verdict: _Verdict | None = None
    before: Id | None = None

    def __post_init__(self) -> None:
        check_year(self.first, self.last)


@get("/works")
async def gallery(site: CurrentSite, request: AnyRequest) -> Page | Redirect:
    params = read_query(request, GalleryParams)
    since, until = site.period(params.first, params.last)
    wanted = WorkFilter(
        since=since,
        until=until,
        target=params.target,
        artist=params.artist,
        verdict=params.verdict,
        search=params.q,
    )
    found = await list_works(
        site.query, site.runtime.config, wanted, before=params.before, limit=WORKS_PER_PAGE
    )
    filters = to_builtins(params)
    named = named_work(params.q or "") if filters.keys() == {"q"} else None
    # A bare number may also be an artist's id or part of a title, and is then a search.
    if named and named[1] and all(each.work_id == named[1] for each in found.works):
        return Redirect(link("work", type=named[0], id=named[1]), status_code=303)
    has_newer = bool(filters.pop("before", None))
    return site.render(
        "works.html",
        found=found,
        filters=filters,
        has_newer=has_newer,
        unknown=unknown_names(site.runtime.config, target=params.target),
    )


class WorkParams(Struct, frozen=True, kw_only=True):
    """Names a work. An illustration and a novel may share an id."""

    id: Id
    type: _Type | None = None


@get("/work")
async def work(site: CurrentSite, request: AnyRequest) -> Page:
    params, log, config = read_query(request, WorkParams), site.runtime.log, site.runtime.config
    stories = await read_stories(log, site.query, config, params.type, params.id)
    address = params.type and pixiv_link(params.type, params.id)
    return site.render("work.html", stories=stories, asked=params, address=address)


@get("/thumbnail")
async def thumbnail(site: CurrentSite, request: AnyRequest) -> Response[bytes]:
    params = read_query(request, WorkParams)
    if jpeg := await read_thumbnail(site.query, params.type or "illustration", params.id):
        return Response(jpeg, media_type="image/jpeg", headers=_THUMBNAIL_HEADERS)
    raise Refusal(404, "this work has no thumbnail")


@get("/blocks")
async def blocks(site: CurrentSite) -> Page:
    return site.render("blocks.html", rows=await list_blocks(site.runtime.log, site.runtime.config))
