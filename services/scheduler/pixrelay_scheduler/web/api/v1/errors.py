"""Lists system errors, and resolves one."""

from typing import Annotated

from litestar import get, post
from litestar.di import NamedDependency
from litestar.params import FromPath
from msgspec import Meta

from pixrelay_scheduler.admin.errors import resolve_errors
from pixrelay_scheduler.reports import errors
from pixrelay_scheduler.reports.errors import ErrorFilter, SystemErrorRow
from pixrelay_scheduler.web.api.admin import Resolved
from pixrelay_scheduler.web.api.v1.context import Api, Page, cut
from pixrelay_scheduler.web.api.v1.inputs import Period, text
from pixrelay_scheduler.web.api.v1.problems import INVALID, ROOT, UNKNOWN, NotFound
from pixrelay_shared.errors import UsageError
from pixrelay_shared.events.error import ErrorStage, ErrorType


class ErrorQuery(Period, frozen=True, kw_only=True):
    """Which errors to list."""

    resolved: Annotated[bool, Meta(description="true or false")] | None = None
    error_type: ErrorType | None = None
    stage: ErrorStage | None = None
    bot_id: Annotated[str, text("the `bot_id` of an error, such as bot1")] | None = None


class ErrorPage(Page, frozen=True):
    """System errors, newest first."""

    errors: list[SystemErrorRow]


@get("/errors", responses=INVALID)
async def list_errors(api: Api, given: NamedDependency[ErrorQuery]) -> ErrorPage:
    """List the system errors, newest first."""
    since, until = given.inclusive_bounds()
    wanted = ErrorFilter(
        error_type=given.error_type,
        bot_id=given.bot_id,
        stage=given.stage,
        resolved=given.resolved,
        since=since,
        until=until,
        before=given.cursor,
        limit=given.limit + 1,
    )
    rows = await errors.list_errors(api.query, wanted)
    return ErrorPage(*cut(rows, given.limit, lambda row: row.id))


@post("/errors/{id:int}/resolve", status_code=200, responses=UNKNOWN)
async def resolve_error(api: Api, id: FromPath[int]) -> Resolved:
    """Mark a system error as dealt with. A repeat keeps the first time."""
    try:
        return Resolved(id, (await resolve_errors(api.runtime.log, id))[id])
    except UsageError as error:
        raise NotFound(error.problem, remedy=f"{ROOT}/errors lists them.") from None


HANDLERS = (list_errors, resolve_error)
