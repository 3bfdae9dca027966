"""The base of every config block, and the rules that its keys are annotated with.

The rules are not msgspec constraints. Only the loader applies them, so a target that was
valid when it was stored in an event stays readable after a rule has been tightened.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal, get_args, get_origin
from urllib.parse import urlsplit

from msgspec import Struct, structs

from pixrelay_shared.config import pasted
from pixrelay_shared.config.dates import tidy_zone
from pixrelay_shared.config.problems import Findings
from pixrelay_shared.config.variables import references


@dataclass(frozen=True)
class Within:
    """Bounds on a number, and what becomes of a value outside them.

    `error` refuses it. The others warn: `clamp` takes the nearest bound, and `keep` takes the
    value as it is, unless it is under `floor` (else `low`), where the default serves. They also
    round a fraction, and take the default for what is no number. `default` takes it in all cases.
    """

    low: float | None = None
    high: float | None = None
    outside: Literal["error", "clamp", "keep", "default"] = "error"
    floor: float | None = None


@dataclass(frozen=True)
class Shape:
    """A rule for text: `tidy` is applied first, and `expected` completes "must be ..."."""

    fits: Callable[[str], object]
    expected: str
    tidy: Callable[[str], str] = str
    only_warns: Callable[[str], object] = lambda _: False
    """Tells the misfits that are harmless, since they match nothing."""


def is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


SECRET = object()  # the value never shows in a repr or a message
NOT_EMPTY = object()  # the list may be left out, but not given as `[]`
NOT_BLANK = Shape(str.strip, "text that is not blank")
IDENTIFIER = Shape(
    re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}").fullmatch,
    "1 to 64 ASCII letters, digits, _ or -, starting with a letter or digit",
)
URL = Shape(
    lambda text: references(text) or is_http_url(text),
    "an http:// or https:// URL, or hold a ${VARIABLE}",
    pasted.unquoted,
)
ZONE = Shape(str.strip, "an IANA time zone", tidy_zone)

Text = Annotated[str, NOT_BLANK]
NonNegative = Annotated[int, Within(0)]
Positive = Annotated[int, Within(1)]
# PixivFlow loads any value for such a key, so a bad one only warns.
Delay = Annotated[int, Within(0, None, "keep")]
Timeout = Annotated[int, Within(1, None, "keep")]
Limit = Annotated[int | None, Within(0)]
Fraction = Annotated[float, Within(0, 1)]
# A URL can carry a credential in its path or query.
Url = Annotated[str, URL, SECRET]
OptionalUrl = Annotated[str | None, URL, SECRET]
Headers = Annotated[dict[str, str], SECRET]

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
HEADER_VALUE = re.compile(r"[\t -~]*")


def check_headers(headers: Mapping[str, str], path: str, findings: Findings) -> None:
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            # Not named: a whole "Authorization: Bearer …" line is easily pasted as the name.
            findings.error(path, "a header's name cannot hold spaces, colons or non-ASCII text")
        elif not HEADER_VALUE.fullmatch(value):
            hint = pasted.hint(value, pasted.first_flaw(value, pasted.HEADER_RULES[-1:]))
            findings.error(f"{path}.{name}", f"must be ASCII text on one line{hint}")


class Section(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """A block of the config file. Its repr hides the keys that are annotated with `SECRET`."""

    def urls(self) -> dict[str, str]:
        """The URLs that are set, unexpanded, by their keys in the file."""
        keys = _annotated(type(self), URL).items()
        return {key: url for name, key in keys if (url := getattr(self, name))}

    def secrets(self) -> Iterator[str]:
        """The values of the secret keys, unexpanded, with the URLs and headers among them."""
        for name in _annotated(type(self), SECRET):
            if value := getattr(self, name):
                several = value.values() if isinstance(value, dict) else value
                yield from [value] if isinstance(value, str) else several

    def secret_keys(self) -> dict[str, object]:
        """The secret keys that are set, with their unexpanded values."""
        keys = _annotated(type(self), SECRET).items()
        return {key: value for name, key in keys if (value := getattr(self, name))}

    def variables(self) -> list[str]:
        """The environment variables that the secret keys refer to. No other key is expanded."""
        return list(dict.fromkeys(name for text in self.secrets() for name in references(text)))

    def __rich_repr__(self) -> Iterator[tuple[str, object]]:  # type: ignore[override]
        secrets = _annotated(type(self), SECRET)
        for name in self.__struct_fields__:
            value = getattr(self, name)
            yield name, "***" if value and name in secrets else value

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.__rich_repr__())
        return f"{type(self).__name__}({shown})"


@cache
def _annotated(section: type[Section], rule: object) -> dict[str, str]:
    """The attributes that have this rule, each with its key in the file."""
    return {
        field.name: field.encode_name
        for field in structs.fields(section)
        if get_origin(field.type) is Annotated and rule in get_args(field.type)
    }
