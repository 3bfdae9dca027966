"""Mends values that were copied from a chat, a web page or a shell, or points at the flaw.

Only what can never be meant is mended. A message gives a flaw's place, and shows the character
only if it is no ASCII letter or digit, since the value may be a secret.
"""

import re
import unicodedata
from collections.abc import Iterable

# Soft hyphen, zero-width space, marks of direction, word joiner and byte order mark.
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_STRAIGHT_QUOTES = ('""', "''", "``", "<>")
_CURLY_QUOTES = ("\u201c\u201d", "\u2018\u2019", "\u201d\u201d", "\u300c\u300d")
_NEEDS_NO_QUOTES = re.compile(r"\w+://\S+|(?:Bearer )?tp_[\w-]+|whsec_[\w+/=]+", re.ASCII)
_NAMES = {"\n": "a line break", "\r": "a line break", "\t": "a tab", " ": "a space"}

Rules = Iterable[tuple[str, str]]
"""Patterns whose match starts at a flaw, each with the end of its message."""

_REFERENCE_RULES = [
    (r"\$(?=\{)", "starts a reference that is not expanded; write ${NAME}, in the config only"),
    (r"\$(?=[A-Z]+_[A-Z_0-9]+\b)|%(?=[A-Z]+_[A-Z_0-9]+%)", "starts no reference; write ${NAME}"),
    (r"\{(?=\{?[A-Z]+_[A-Z_0-9]+\})", "starts no reference; write ${NAME}"),
]
_ENDS = (r"""^["'`<]|["'`>,;]\Z""", "is taken as part of the value")
_COMMENT = (r"(?<=\s)#", "starts no comment here; put the comment on a line of its own")
TOKEN_RULES = [
    _COMMENT,
    *_REFERENCE_RULES,
    (r"(?i)(?<=token)[:=]", "ends a label; keep only the token"),
    _ENDS,
    (r"[^!-~]", "cannot be part of a token"),
]
HEADER_RULES = [_COMMENT, *_REFERENCE_RULES, (r"[^\t -~]", "cannot be sent in a header")]
SECRET_RULES = [(r"^\s|\s\Z", "is taken as part of the value"), _ENDS, *_REFERENCE_RULES]
# An item of a list, such as an alert's URL, whose own grammar may use `#`, `,` and spaces.
ITEM_RULES = [
    *_REFERENCE_RULES,
    (r"""^["'`<]""", _ENDS[1]),
    (r"[\xa0\u2018-\u201d\u2026\u3000\uff1a]", "is not the plain character that was meant"),
]
URL_RULES = [
    _COMMENT,
    *_REFERENCE_RULES,
    (r"[\0- \x7f-\xa0\"<>\\`\u2018-\u201d\u3000-\u3002\uff00-\uff5e]", "cannot be part of a URL"),
    (r"(?i)^(?!https?://).", "does not start http:// or https://"),
    (r"(?i)(?<=//)(?=https?://).", "starts a second http:// or https://"),
    (r"#", "cuts the URL short; in a password, write %23"),
    (r"(?<!:)/(?=/)", "is doubled"),
    (r"[,;']\Z", "is taken as part of the URL"),
]


def visible(text: str) -> str:
    return _INVISIBLE.sub("", text)


def unquoted(text: str, quotes: Iterable[str] = (*_STRAIGHT_QUOTES, *_CURLY_QUOTES)) -> str:
    """Drop invisible characters, the space around the text, and a pair of quotes."""
    text = visible(text).strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] + text[-1] in quotes else text


def mended(name: str, value: str, *, may_have_quotes: bool) -> str:
    """Mend a variable's value.

    `docker run --env-file` and Windows's `set` keep quotes. They stay in a secret of unknown
    form, since the other side may have been given them too.
    """
    text = unquoted(visible(value).strip().removeprefix(f"{name}="), _CURLY_QUOTES)
    if not may_have_quotes or _NEEDS_NO_QUOTES.fullmatch(unquoted(text)):
        text = unquoted(text)
    return value if text == value.strip(" \t\r\n") else text


def first_flaw(text: str, rules: Rules) -> tuple[int, str] | None:
    """The index of the character that breaks the first broken rule, and what is wrong with it."""
    for pattern, problem in rules:
        if match := re.search(pattern, text):
            return match.start(), problem
    return None


def url_flaw(url: str) -> tuple[int, str] | None:
    if flaw := first_flaw(url, URL_RULES):
        return flaw
    port = re.match(r"\w+://(?:[^/?]*@)?+(?:\[[^]]*\]|[^:/?]*+):(\d*+)([^/?])?", url)
    if port and port[2]:
        return port.start(2), "cannot be part of a port"
    if port and port[1] and not (len(port[1]) <= 5 and 0 < int(port[1]) < 2**16):
        return port.start(1), "starts a port that is not from 1 to 65535"
    return None


def pointer(text: str, index: int) -> str:
    """Name a character and its place, as in `character 22 ('/')`."""
    character = text[index]
    place = f"character {index + 1}"
    if character.isascii() and character.isalnum():
        return place
    if character in _NAMES:
        shown = _NAMES[character]
    elif character.isascii() and character.isprintable():
        shown = repr(character)
    else:
        shown = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
    return f"{place} ({shown})"


def hint(text: str, flaw: tuple[int, str] | None) -> str:
    """The end of an error's message that points at the flaw, or "" if there is none."""
    return f"; {pointer(text, flaw[0])} {flaw[1]}" if flaw else ""
