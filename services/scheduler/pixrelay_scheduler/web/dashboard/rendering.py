"""Renders a template as a page, with the menu and the headers that every page has."""

from base64 import b64encode
from datetime import timedelta
from functools import cache
from hashlib import sha256
from importlib.resources import files
from secrets import token_hex
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from litestar import MediaType, Response

from pixrelay_scheduler.web.dashboard import words
from pixrelay_shared.events import words as codes
from pixrelay_shared.events.descriptions import describe
from pixrelay_shared.text import count

if TYPE_CHECKING:
    from jinja2 import Environment

Page = Response[str]

ROOT = "/dashboard"
_MENU = {
    "Overview": "",
    "Works": "works",
    "Calendar": "calendar",
    "Schedules": "schedules",
    "Supply": "supply",
    "Requests": "requests",
    "Acceptance": "acceptance",
    "Taste": "taste",
    "Backtest": "backtest",
    "Blocks": "blocks",
}
_SHARED = ("base.html", "parts.html", "forms.html", "tiles.html", "backlogs.html")

# Inline and allowed by their hashes, so a page is one request and a refusal is styled too.
_STYLE = (files(__package__) / "style.css").read_text("utf-8")
_SCRIPT = (files(__package__) / "script.js").read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src {_hash(_STYLE)}; "
    f"script-src {_hash(_SCRIPT)}; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    # With `no-referrer` our own forms would send `Origin: null`, as another site's can.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


def link(page: str = "", /, **parameters: object) -> str:
    """Return a page's URL. Ids go in the query: in a path, a browser would act on `..`."""
    given = urlencode({k: v for k, v in parameters.items() if v}, quote_via=quote, safe="@:")
    return f"{ROOT}/{page}".rstrip("/") + (f"?{given}" if given else "")


def render(template: str, status: int = 200, /, **values: object) -> Page:
    html = _templates().get_template(template).render(values)
    return Response(html, status_code=status, media_type=MediaType.HTML, headers=dict(_HEADERS))


def compile_shared_templates() -> None:
    """Compile what every page needs, which would cost the first one a fifth of a second."""
    for name in _SHARED:
        _templates().get_template(name)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # only with a token

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals |= {"menu": _MENU, "style": _STYLE, "script": _SCRIPT, "words": words}
    templates.globals |= {"link": link, "count": count, "describe": describe, "codes": codes}
    templates.globals |= {"timedelta": timedelta, "new_key": token_hex}
    return templates
