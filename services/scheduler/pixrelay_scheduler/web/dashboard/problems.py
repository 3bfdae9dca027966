"""Renders an error as a page: what went wrong, what to do next, and the menu."""

from typing import NamedTuple

import structlog
from litestar.exceptions import HTTPException

from pixrelay_scheduler.projection.database import DatabaseUnavailable
from pixrelay_scheduler.web.dashboard.rendering import ROOT, Page, render
from pixrelay_scheduler.web.params import BadRequest
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.web.app import MAX_BODY_BYTES, AnyRequest, Refusal
from pixrelay_shared.web.tokens import ADMIN_TOKEN

logger = structlog.get_logger()


class _Problem(NamedTuple):
    """What the page says."""

    status: int
    heading: str
    problem: str
    remedy: str = ""


def is_for_a_person(request: AnyRequest, error: Exception) -> bool:
    """Tell whether an error belongs on a page: under the console, or a browser's wrong address."""
    is_lost = isinstance(error, HTTPException) and error.status_code == 404
    is_browser = "text/html" in request.headers.get("accept", "")
    return f"{request.scope['path']}/".startswith(f"{ROOT}/") or (is_lost and is_browser)


def problem_page(request: AnyRequest, error: Exception) -> Page:
    """Render an error. It may be seen without a token, so it shows nothing of the config."""
    is_button = request.method == "POST"
    found = _explained(error, is_button)
    if found.status == 500:
        logger.error("a page failed", path=request.scope["path"], exc_info=error)
    # An outage passes, so its page asks again. A button's request is never repeated.
    refresh_s = 5 if found.status == 503 and not is_button else 0
    page = render(
        "problem.html", found.status, now=None, notice=None, refresh_s=refresh_s, **found._asdict()
    )
    if isinstance(error, Refusal | HTTPException):
        page.headers.update(error.headers or {})
    return page


def _explained(error: Exception, is_button: bool) -> _Problem:
    refused = "Nothing was done" if is_button else "This cannot be shown"
    match error:
        case Refusal():
            return _refusal(error.status, error.message, refused)
        case HTTPException(status_code=404):
            remedy = f"Choose one from the menu. Their addresses look like `{ROOT}/calendar`."
            return _Problem(404, "Nothing here", "there is no page at this address", remedy)
        case HTTPException() if error.status_code < 500:
            return _refusal(error.status_code, error.detail, refused)
        case BadRequest():
            return _Problem(400, refused, str(error))
        case UsageError():
            return _Problem(400, refused, error.problem, error.remedy)
        case DatabaseUnavailable():
            return _Problem(503, "PostgreSQL is away", error.problem, error.remedy)
        case LogUnavailable():
            return _Problem(503, "NATS is away", error.problem, error.remedy)
        case PixrelayError() if is_button:
            return _Problem(409, "This cannot be done now", error.problem, error.remedy)
        case PixrelayError():
            return _Problem(503, "The log cannot be shown", error.problem, error.remedy)
        case _:
            return _Problem(500, "This page failed", "the scheduler's log has the cause")


def _refusal(status: int, message: str, refused: str) -> _Problem:
    match status:
        case 401:
            remedy = f"Give your own name, and the value of {ADMIN_TOKEN} as the password."
            return _Problem(status, "Sign in", "the console needs a token", remedy)
        case 404:
            return _Problem(status, "Nothing here", message)
        case 405:
            problem = "a button's address cannot be opened as a page, nor a page's as a button"
            return _Problem(status, refused, problem, "Choose a page from the menu.")
        case 413:
            return _Problem(status, refused, f"a form may hold {MAX_BODY_BYTES:,} bytes")
        case 503:
            return _Problem(status, "The console is off", message)
        case _:
            return _Problem(status, refused, message)
