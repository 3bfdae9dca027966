"""Expands the `${NAME}` references in a route's URLs and headers. The results hold secrets."""

import string
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote

import httpx

from pixrelay_delivery.senders.transport import Setup
from pixrelay_shared.config import Route, expand
from pixrelay_shared.config.secrets import Redactor
from pixrelay_shared.config.section import HEADER_NAME, HEADER_VALUE
from pixrelay_shared.config.variables import references
from pixrelay_shared.errors import PixrelayError

# These describe the body, so the sender sets them.
_OWN_HEADERS = ("content-type", "content-length", "transfer-encoding")
_WHERE_VARIABLES_ARE = "in .env or its secret file, or in the environment and restart the service"


@lru_cache(maxsize=256)  # parsing is a tenth of the cost of a small delivery
def http_url(text: str) -> httpx.URL | None:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65536:
            return url
    return None


def resolve_url(key: str, template: str, env: Mapping[str, str]) -> httpx.URL:
    """Expand a URL. An error names the key and its variables, never the value."""
    if url := http_url(expand(template, env)):
        return url
    raise PixrelayError(f"its {key} is no http:// or https:// URL", remedy=fix_hint(key, template))


def resolve_headers(templates: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    headers = {}
    for name, template in templates.items():
        value = expand(template, env).strip()
        if not (HEADER_NAME.fullmatch(name) and HEADER_VALUE.fullmatch(value)):
            raise PixrelayError(
                f"its header {name!r} holds a character that HTTP does not allow",
                remedy=fix_hint("headers", template),
            )
        if name.lower() not in _OWN_HEADERS:
            headers[name] = value
    return headers


def redactor_for(route: Route, setup: Setup, *, also: Iterable[str] = ()) -> Redactor:
    urls = [*route.urls().values(), setup.config.network.proxy.url]
    return Redactor(setup.env, urls=urls, headers=[*route.secrets(), *also])


def delivery_headers(name: str, key: str) -> dict[str, str]:
    """The headers of a keyed JSON post. What a header cannot hold is percent-encoded."""
    return {
        "Content-Type": "application/json",
        "X-PixivFlow-Delivery": quote(name, safe=string.punctuation),
        "X-Idempotency-Key": quote(key, safe=string.punctuation),
    }


def merged(*layers: Mapping[str, str]) -> httpx.Headers:
    """A later layer replaces a header of the same name, in whichever case it is spelt."""
    headers = httpx.Headers()
    for layer in layers:
        headers.update(layer)
    return headers


def token_remedy(templates: Iterable[str]) -> str:
    """Tell the operator where a new token goes."""
    if names := _variables_in(templates):
        return f"Set the new token as {names} {_WHERE_VARIABLES_ARE}."
    return "Put the new token in the route's config."


def _variables_in(templates: Iterable[str]) -> str:
    """Such as `TOKEN and SECRET`, or nothing."""
    return " and ".join(dict.fromkeys(name for text in templates for name in references(text)))


def fix_hint(key: str, template: str) -> str:
    """Tell the operator where to correct a key's value."""
    if names := _variables_in([template]):
        return f"Correct {names} {_WHERE_VARIABLES_ARE}."
    return f"Correct the route's {key} in the config."
