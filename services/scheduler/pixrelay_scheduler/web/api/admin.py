"""The operator's routes: the ledger of system errors and the log files."""

import asyncio
import re
from datetime import datetime
from pathlib import Path
from typing import Annotated

from litestar import Router, get, post
from litestar.params import FromPath
from litestar.response import Stream
from msgspec import Meta, Struct

from pixrelay_scheduler.reports import errors, log_files
from pixrelay_scheduler.reports.errors import ErrorFilter, SystemErrorRow
from pixrelay_scheduler.reports.log_files import LineFilter, LogFile
from pixrelay_scheduler.web.context import Admin
from pixrelay_scheduler.web.params import Period
from pixrelay_scheduler.web.params import Text as Text
from pixrelay_scheduler.web.params import read_params as read_params
from pixrelay_shared.config import LogLevel
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.events.error import ErrorStage, ErrorType
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import AnyRequest, Refusal
from pixrelay_shared.web.tokens import admin_guard

_CATCH_UP_S = 20


class ErrorParams(Period, frozen=True, kw_only=True):
    error_type: ErrorType | None = None
    bot_id: Text | None = None
    stage: ErrorStage | None = None
    resolved: bool | None = None
    limit: Annotated[int, Meta(ge=1, le=500)] = 50


class LogParams(Period, frozen=True, kw_only=True):
    service: str | None = None
    bot_id: str | None = None
    level: LogLevel | None = None
    stage: str | None = None
    file: str | None = None


class SystemErrors(Struct, frozen=True):
    errors: list[SystemErrorRow]


class Resolved(Struct, frozen=True):
    id: int
    resolved_at: datetime


class LogFiles(Struct, frozen=True):
    files: list[LogFile]


def admin_routes(runtime: Runtime, admin: Admin) -> Router:
    return Router(
        "/admin",
        route_handlers=[_error_routes(runtime, admin), _log_routes(admin.log_directory)],
        guards=[admin_guard(runtime)],
    )


def _error_routes(runtime: Runtime, admin: Admin) -> Router:
    @get("/")
    async def list_errors(request: AnyRequest) -> SystemErrors:
        params = read_params(request, ErrorParams)
        since, until = params.bounds()
        wanted = ErrorFilter(
            error_type=params.error_type,
            bot_id=params.bot_id,
            stage=params.stage,
            resolved=params.resolved,
            since=since,
            until=until,
            limit=params.limit,
        )
        try:
            async with asyncio.timeout(_CATCH_UP_S):
                return SystemErrors(await errors.newest(admin.query, wanted))
        except TimeoutError:
            raise Refusal(503, "PostgreSQL is still catching up with the log") from None
        except PixrelayError as error:
            raise Refusal(503, error.problem) from None

    @post("/{id:str}/resolve", status_code=200)
    async def resolve_error(id: FromPath[str]) -> Resolved:
        entry = await errors.find(runtime.log, int(id) if re.fullmatch("[0-9]{1,19}", id) else 0)
        if entry is None:
            raise Refusal(404, "no system error has this id")
        return Resolved(entry.seq, await errors.resolve(runtime.log, entry))

    return Router("/system-errors", route_handlers=[list_errors, resolve_error])


def _log_routes(directory: Path) -> Router:
    @get("/", sync_to_thread=True)
    def list_logs() -> LogFiles:
        return LogFiles(log_files.list_files(directory))

    @get("/download", sync_to_thread=True)
    def download_logs(request: AnyRequest) -> Stream:
        params = read_params(request, LogParams)
        since, until = params.bounds()
        wanted = LineFilter(
            service=params.service,
            bot_id=params.bot_id,
            level=params.level,
            stage=params.stage,
            since=since,
            until=until,
        )
        # The name is compared with the listing and never joined to a path.
        files = [
            each for each in log_files.list_files(directory) if params.file in (None, each.name)
        ]
        if params.file and not files:
            raise Refusal(404, "no log file has this name; /admin/logs lists them")
        return Stream(
            log_files.gzipped(directory, files, wanted),
            media_type="application/gzip",
            headers={"Content-Disposition": 'attachment; filename="pixrelay.log.gz"'},
        )

    return Router("/logs", route_handlers=[list_logs, download_logs])
