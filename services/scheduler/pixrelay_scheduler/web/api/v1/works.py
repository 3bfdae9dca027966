"""Lists the works that were sent, tells one's story, and sends some by hand."""

from typing import Annotated

from litestar import Response, get, post
from litestar.di import NamedDependency
from litestar.params import FromPath, PathParameter
from msgspec import Meta

from pixrelay_scheduler.admin.send import MOST_WORKS, Sending, send
from pixrelay_scheduler.reports import works
from pixrelay_scheduler.reports.scope import unknown_names
from pixrelay_scheduler.reports.story import Story, read_stories
from pixrelay_scheduler.reports.works import SentWork, VerdictOrPending, WorkFilter
from pixrelay_scheduler.web.api.v1.context import Api, Page
from pixrelay_scheduler.web.api.v1.inputs import Input, Period, RouteName, TargetId, text
from pixrelay_scheduler.web.api.v1.problems import INVALID, ROOT, UNKNOWN, NotFound, Problem
from pixrelay_shared.events.values import WorkType
from pixrelay_shared.web.app import answer

_WorkId = Annotated[int, PathParameter(ge=1, le=2**63 - 1)]
_Artist = Annotated[str, text("an artist's id or address, or a part of the name, such as 101")]
_Search = Annotated[str, text("an id, an address, or words of a title or a name, such as 夕焼け")]
_WORKS = f'a list of 1 to {MOST_WORKS} ids or addresses, such as [123, "pixiv.net/artworks/456"]'
_Works = Annotated[list[int | str], Meta(min_length=1, max_length=MOST_WORKS, description=_WORKS)]
_Again = Annotated[bool, Meta(description="true, to send a work that was sent before, or false")]
_Key = Annotated[str, text("a text that makes the request safe to repeat, such as a UUID")]
_SENDING = INVALID | {
    200: answer("The slot that this key has opened before.", Sending),
    409: answer("`sent_before`, or `refused` if a work is blocked or on its way.", Problem),
}


class WorkQuery(Period, frozen=True, kw_only=True):
    """Which works to list."""

    target: TargetId | None = None
    route: RouteName | None = None
    artist: _Artist | None = None
    verdict: VerdictOrPending | None = None
    search: _Search | None = None


class WorkPage(Page, frozen=True):
    """Works, each once for every route that it was sent on, newest first."""

    works: list[SentWork]
    warnings: list[str]
    """One for each name in the filters that the config lacks, since it may be a typo."""


class SendBody(Input, frozen=True, kw_only=True):
    """Which works to send, and through which target."""

    example = '{"works": ["https://www.pixiv.net/artworks/123"], "target": "landscape"}'
    works: _Works
    target: TargetId
    again: _Again = False
    idempotency_key: _Key | None = None


@get("/works", responses=INVALID)
async def list_works(api: Api, given: NamedDependency[WorkQuery]) -> WorkPage:
    """List the works that were sent or are on their way, newest first."""
    since, until = given.bounds()
    wanted = WorkFilter(
        since=since,
        until=until,
        target=given.target,
        route=given.route,
        artist=given.artist,
        verdict=given.verdict,
        search=given.search,
    )
    config = api.runtime.config
    page = await works.list_works(api.query, config, wanted, before=given.cursor, limit=given.limit)
    warnings = unknown_names(config, target=given.target, route=given.route)
    return WorkPage(page.next, page.works, warnings)


@get("/works/{work_type:str}/{work_id:int}", responses=UNKNOWN)
async def get_work(api: Api, work_type: FromPath[WorkType], work_id: _WorkId) -> Story:
    """Tell a work's story: whether it was sent, why or why not, and its verdicts."""
    log, config = api.runtime.log, api.runtime.config
    if stories := await read_stories(log, api.query, config, work_type, work_id):
        return stories[0]
    raise NotFound(
        f"no slot has listed the {work_type} {work_id}, and it was never sent",
        remedy=f"{ROOT}/works?search={work_id} looks among both types of work.",
    )


@get("/works/{work_type:str}/{work_id:int}/thumbnail", media_type="image/jpeg", responses=UNKNOWN)
async def get_thumbnail(api: Api, work_type: FromPath[WorkType], work_id: _WorkId) -> bytes:
    """Read a work's thumbnail. That of an R-18 work is not blurred."""
    if jpeg := await works.read_thumbnail(api.query, work_type, work_id):
        return jpeg
    raise NotFound(
        f"the {work_type} {work_id} has no thumbnail",
        remedy=f"In {ROOT}/works, `has_thumbnail` tells which have one.",
    )


@post("/works/send", status_code=202, responses=_SENDING)
async def send_works(api: Api, given: NamedDependency[SendBody]) -> Response[Sending]:
    """Open a slot that sends these works now, or refuse all of them.

    It obeys blocks and the R-18 rule, and skips the other filters. It does not wait for the slot.
    """
    runtime = api.runtime
    sending = await send(
        runtime.log,
        runtime.config,
        runtime.env,
        runtime.clock.now(),
        list(map(str, given.works)),
        given.target,
        again=given.again,
        key=given.idempotency_key,
    )
    return Response(sending, status_code=202 if sending.is_new else 200)


HANDLERS = (list_works, get_work, get_thumbnail, send_works)
