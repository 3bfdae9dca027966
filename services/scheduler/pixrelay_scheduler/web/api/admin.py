"""The operator's endpoints: the system errors and the log files."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated

from litestar import Router, get, post
from litestar.di import NamedDependency, Provide
from litestar.params import FromPath, FromQuery, QueryParameter
from litestar.response import Stream
from msgspec import Struct

from pixrelay_scheduler.admin.errors import resolve_errors
from pixrelay_scheduler.reports import log_files
from pixrelay_scheduler.reports.errors import ErrorFilter, SystemErrorRow, list_errors
from pixrelay_scheduler.reports.log_files import LineFilter, LogFile
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_scheduler.web.context import Admin
from pixrelay_scheduler.web.params import NO_NUL, BadRequest, drop_empty_params
from pixrelay_shared.config import LogLevel
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.events.error import ErrorStage, ErrorType
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import Refusal, answer
from pixrelay_shared.web.tokens import ADMIN_SECURITY, admin_guard

_CATCH_UP_S = 20
_BAD_FILTER = answer("A filter is malformed.")
_AWAY = answer("PostgreSQL is away, or cannot catch up with the log.")
_UNKNOWN = answer("No system error has this id.")
_MOMENT = "An ISO 8601 date or time; UTC if it has no offset."
_Since = Annotated[str | None, QueryParameter(name="from", description=_MOMENT)]
_Until = Annotated[str | None, QueryParameter(name="to", description=_MOMENT)]
_Period = tuple[datetime | None, datetime | None]


class SystemErrors(Struct, frozen=True):
    """The system errors that pass the filters, newest first."""

    errors: list[SystemErrorRow]


class Resolved(Struct, frozen=True):
    """When a system error was first marked as resolved."""

    id: int
    resolved_at: datetime


class LogFiles(Struct, frozen=True):
    """The log files, by name."""

    files: list[LogFile]


def admin_endpoints(runtime: Runtime, admin: Admin) -> Router:
    @get("/system-errors", responses={400: _BAD_FILTER, 503: _AWAY})
    async def list_system_errors(
        period: NamedDependency[_Period],
        error_type: FromQuery[ErrorType | None] = None,
        bot_id: Annotated[str | None, QueryParameter(pattern=NO_NUL)] = None,
        stage: FromQuery[ErrorStage | None] = None,
        resolved: FromQuery[bool | None] = None,
        limit: Annotated[int, QueryParameter(ge=1, le=500)] = 50,
    ) -> SystemErrors:
        """List the system errors, newest first."""
        since, until = period
        wanted = ErrorFilter(
            error_type=error_type,
            bot_id=bot_id,
            stage=stage,
            resolved=resolved,
            since=since,
            until=until,
            limit=limit,
        )
        try:
            async with asyncio.timeout(_CATCH_UP_S):
                return SystemErrors(await list_errors(admin.query, wanted))
        except TimeoutError:
            raise Refusal(503, "PostgreSQL is still catching up with the log") from None
        except PixrelayError as error:
            raise Refusal(503, error.problem) from None

    @post("/system-errors/{id:int}/resolve", status_code=200, responses={404: _UNKNOWN})
    async def resolve_system_error(id: FromPath[int]) -> Resolved:
        """Mark a system error as dealt with. This is safe to repeat."""
        try:
            return Resolved(id, (await resolve_errors(runtime.log, id))[id])
        except UsageError:
            raise Refusal(404, "no system error has this id") from None

    @get("/logs", sync_to_thread=True)
    def list_logs() -> LogFiles:
        """List the log files."""
        return LogFiles(log_files.list_files(admin.log_directory))

    @get(
        "/logs/download",
        sync_to_thread=True,
        media_type="application/gzip",
        responses={400: _BAD_FILTER, 404: answer("No log file has this name.")},
    )
    def download_logs(
        period: NamedDependency[_Period],
        service: FromQuery[str | None] = None,
        bot_id: FromQuery[str | None] = None,
        level: FromQuery[LogLevel | None] = None,
        stage: FromQuery[str | None] = None,
        file: FromQuery[str | None] = None,
    ) -> Stream:
        """Download the log lines that pass every filter."""
        since, until = period
        wanted = LineFilter(
            service=service, bot_id=bot_id, level=level, stage=stage, since=since, until=until
        )
        # The name is compared with the listing and never joined to a path.
        files = [f for f in log_files.list_files(admin.log_directory) if file in (None, f.name)]
        if file and not files:
            raise Refusal(404, "no log file has this name; /admin/logs lists them")
        headers = {"Content-Disposition": 'attachment; filename="pixrelay.log.gz"'}
        return Stream(log_files.gzipped(admin.log_directory, files, wanted), headers=headers)

    return Router(
        "/admin",
        route_handlers=[list_system_errors, resolve_system_error, list_logs, download_logs],
        guards=[admin_guard(runtime)],
        security=ADMIN_SECURITY,
        before_request=drop_empty_params,
        dependencies={"period": Provide(_read_period)},
    )


async def _read_period(since: _Since = None, until: _Until = None) -> _Period:
    try:
        return parse_moment(since, name="from", zone=UTC), parse_moment(until, name="to", zone=UTC)
    except UsageError as error:
        raise BadRequest(f"{error.problem}. {error.remedy}") from None
