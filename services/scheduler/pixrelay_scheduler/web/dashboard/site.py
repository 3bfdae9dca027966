"""Gives every page its query, time zone and templates, and renders errors."""

import asyncio
from base64 import b64encode
from collections.abc import Mapping
from datetime import datetime
from hashlib import sha256
from importlib.resources import files
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo

import structlog
from jinja2 import Environment, PackageLoader, StrictUndefined
from litestar import MediaType, Response
from psycopg.rows import DictRow

from pixrelay_scheduler.projection.database import DatabaseUnavailable
from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_scheduler.web.dashboard import words
from pixrelay_scheduler.web.params import BadRequest
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events.descriptions import describe
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.text import count
from pixrelay_shared.web.app import AnyRequest, Refusal
from pixrelay_shared.web.tokens import ADMIN_TOKEN

logger = structlog.get_logger()

Page = Response[str]

ROOT = "/dashboard"
_NAV = {"Overview": "", "Calendar": "calendar", "Supply": "supply", "Acceptance": "acceptance"}
_CATCH_UP_S = 10

# Inline and allowed by its hash, so a page is one request and a refusal is styled too.
_STYLE = (files(__package__) / "style.css").read_text("utf-8")
_STYLE_HASH = b64encode(sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


def link(page: str = "", /, **parameters: object) -> str:
    """Return a page's URL. Ids go in the query: in a path, a browser would act on `..`."""
    given = urlencode({k: v for k, v in parameters.items() if v}, quote_via=quote, safe="@:")
    return f"{ROOT}/{page}".rstrip("/") + (f"?{given}" if given else "")


class Site:
    """What the pages read from and render with."""

    def __init__(self, runtime: Runtime, query: Query, history: SelectionHistory) -> None:
        self.runtime = runtime
        self.history = history
        self._query = query
        self._templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        functions = {"link": link, "count": count, "describe": describe, "zone_of": self.zone_of}
        self._templates.globals |= {"nav": _NAV, "style": _STYLE, "words": words, **functions}

    async def query(self, name: str, /, **parameters: object) -> list[DictRow]:
        """Run a statement, unless the projection takes longer to catch up than a page may."""
        try:
            async with asyncio.timeout(_CATCH_UP_S):
                return await self._query(name, **parameters)
        except TimeoutError:
            raise DatabaseUnavailable(
                f"PostgreSQL did not catch up with the log in {_CATCH_UP_S} s",
                remedy="After a rebuild or an outage this passes. Slots run and deliver meanwhile.",
            ) from None

    def zone_of(self, schedule_id: str | None = None) -> ZoneInfo:
        """Return a schedule's zone or, if the config lacks it, that of the first schedule."""
        schedules = self.runtime.config.schedules
        named = [each for each in schedules if each.id == schedule_id]
        return ZoneInfo(next((each.timezone for each in (*named, *schedules)), "UTC"))

    def now(self, schedule_id: str | None = None) -> datetime:
        return self.runtime.clock.now().astimezone(self.zone_of(schedule_id))

    def render(self, template: str, /, *, schedule: str | None = None, **values: object) -> Page:
        """Render a page, with its times in the zone of `schedule`."""
        return self._page(template, 200, {}, schedule=schedule, now=self.now(schedule), **values)

    def render_error(self, request: AnyRequest, error: Exception) -> Page:
        """Render an error. It may be seen without the token, so it shows nothing of the config."""
        status, heading, problem, remedy = _explained(error)
        if status == 500:
            logger.error("a page failed", path=request.scope["path"], exc_info=error)
        headers = error.headers if isinstance(error, Refusal) else None
        text = {"heading": heading, "problem": problem, "remedy": remedy}
        return self._page("problem.html", status, headers or {}, now=None, **text)

    def _page(
        self, template: str, status: int, headers: Mapping[str, str], /, **values: object
    ) -> Page:
        return Response(
            self._templates.get_template(template).render(values),
            status_code=status,
            media_type=MediaType.HTML,
            headers={**_HEADERS, **headers},
        )


def _explained(error: Exception) -> tuple[int, str, str, str]:
    """Return the status code, heading, problem and remedy."""
    match error:
        case Refusal(status=401):
            remedy = f"Give any user name, and the value of {ADMIN_TOKEN} as the password."
            return 401, "Sign in", "the dashboard needs the admin token", remedy
        case Refusal(status=503):
            return 503, "The dashboard is off", error.message, ""
        case Refusal():
            return error.status, "Nothing here", error.message, ""
        case BadRequest():
            return 400, "This address is malformed", str(error), "Follow a link above instead."
        case DatabaseUnavailable():
            return 503, "PostgreSQL is away", error.problem, error.remedy
        case LogUnavailable():
            return 503, "NATS is away", error.problem, error.remedy
        case PixrelayError():
            return 503, "The log cannot be shown", error.problem, error.remedy
        case _:
            return 500, "This page failed", "the scheduler's log has the cause", ""
