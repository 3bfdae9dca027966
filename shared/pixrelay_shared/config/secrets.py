"""Keeps credentials out of messages."""

import re
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from urllib.parse import quote, quote_plus, unquote, urlsplit

from pixrelay_shared.config.telepost_limits import API_PATH
from pixrelay_shared.config.variables import expand, references

_CONTROL = re.compile(r"[\x00-\x1f\x7f]+")
_TELEPOST_TOKEN = r"\btp_[\w-]{8,}"
_TELEPOST_PATH = re.compile(r".*/api/(?:[^/]+/)?v1/me")
_PLAIN_WORD = re.compile(
    r"|api|v\d+|bot\d\d?|(?:ready|health|live)z?|(?:web)?hooks?|notify|submissions"
    r"|get(?:Me|Chat|ChatMember)"
)
_SHORTEST_SECRET = 4
_SHORTEST_KEY = 8
_LONGEST_TEXT = 300


def without_credentials(url: str) -> str:
    """Strip any user, password and query from a URL, or a comma-separated list of them."""
    if "://" not in url and "=" in url:  # libpq's `host=… password=…` form
        return " ".join(re.findall(r"\b(?:host|port|dbname)=\S+", url))
    return ",".join(
        re.sub(r"^(\w[\w+.-]*://)?(?:.*@)?([^?]*).*$", r"\1\2", part.strip(), flags=re.DOTALL)
        for part in re.split(r",(?=\s*\w+://)", url)
    )


def shown_url(url: str) -> str:
    """Show a URL without its login and query, and without the parts of a path that may be keys."""
    parts = urlsplit(url)
    origin, path = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", parts.path
    if not _TELEPOST_PATH.fullmatch(path):
        path = "/".join(part if _PLAIN_WORD.fullmatch(part) else "***" for part in path.split("/"))
    return f"{origin}{path}"


class Redactor:
    """Makes a receiver's or a library's text fit to store: short, on one line, with no secret.

    A secret is found in any case, and also percent-encoded, in hex or inside base64.
    """

    def __init__(
        self,
        env: Mapping[str, str],
        *,
        urls: Iterable[str | None] = (),
        headers: Iterable[str] = (),
    ) -> None:
        """`urls` and `headers` may hold `${NAME}` references. Include the proxy's URL."""
        self._urls, self._headers = tuple(filter(None, urls)), tuple(headers)
        # Read now: an answer may echo a token that is replaced while the request is under way.
        names = (name for text in (*self._urls, *self._headers) for name in references(text))
        self._values = {name: env.get(name, "").strip() for name in names}

    def __call__(self, text: str) -> str:
        # Before the cut, or part of a secret would stay.
        return text and _CONTROL.sub(" ", self.mask(text))[:_LONGEST_TEXT]

    def mask(self, text: str) -> str:
        """Replace the secrets, and change nothing else."""
        return self._any_secret.sub("***", text)

    @cached_property
    def _any_secret(self) -> re.Pattern[str]:
        return _pattern(frozenset(self._secrets()))

    def _secrets(self) -> set[str]:
        values = self._values
        found = {line for value in values.values() for line in (value, *value.splitlines())}
        for template in self._headers:
            value = expand(template, values).strip()
            scheme, _, credential = value.partition(" ")
            found |= {value, credential}
            if scheme.lower() == "basic":
                with suppress(ValueError):
                    found |= {login := b64decode(credential).decode(), login.partition(":")[2]}
        for template in self._urls:
            url = expand(template, values).strip()
            found |= {url, *re.findall(r"[?&][^=&]*=([^&#]+)", url)}
            for login, path in re.findall(r"^\w+://(?:([^/]*)@)?[^/]*([^?#]*)", url):
                found |= {login, *login.split(":"), path}
                if not API_PATH.fullmatch(path):  # such as Apprise's /notify/KEY
                    found |= {part for part in path.split("/") if len(part) >= _SHORTEST_KEY}
        found |= {unquote(text) for text in found}
        return {text for text in found if len(text) >= _SHORTEST_SECRET}


@lru_cache(maxsize=64)
def _pattern(secrets: frozenset[str]) -> re.Pattern[str]:
    forms = {form for secret in secrets for form in _encodings(secret)}
    # The longest first, or part of a secret would stay.
    patterns = map(re.escape, sorted(forms, key=len, reverse=True))
    return re.compile("|".join([*patterns, _TELEPOST_TOKEN]), re.IGNORECASE)


def _encodings(secret: str) -> Iterator[str]:
    raw = secret.encode(errors="surrogateescape")
    yield from (secret, quote(raw, safe=""), quote_plus(raw), raw.hex())
    for encode in (b64encode, urlsafe_b64encode):
        yield encode(raw).decode()
        # Inside a longer text it starts at any of three offsets, and shares its edge characters.
        for offset in range(3):
            first, end = -(-offset * 4 // 3), (offset + len(raw)) * 4 // 3
            yield encode(bytes(offset) + raw)[first:end].decode()
