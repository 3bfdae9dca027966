"""Reads JSON, YAML or TOML into one kind of tree, leaving the types of scalars to the model."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from datetime import date, time
from itertools import count
from pathlib import Path

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 50_000

_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"
TOO_MANY = f"holds more than {MAX_VALUES:,} values"
# Up to a line's value. Text pasted from a web page brings no-break spaces here.
_LINE_START = re.compile(r"^[^\S\n]*+(?:-[^\S\n]++)?(?:\w++[^\S\n]*+[:=][^\S\n]*)?", re.MULTILINE)


class BadFile(Exception):
    """The file breaks its format. The message never quotes the line, which may hold a secret."""


class Bare(str):
    """An unquoted scalar, as it was typed.

    Only its key can tell whether `no`, `1.10` or `10:00` is text, so no parser gets to guess.
    """

    __slots__ = ()


class Block(dict[str, object]):
    """A mapping that remembers which keys were given twice. The last value stands."""

    def __init__(self, pairs: Iterable[tuple[str, object]] = ()) -> None:
        super().__init__()
        self.repeated: list[str] = []
        for key, value in pairs:
            if key in self:
                self.repeated.append(key)
            self[key] = value


def read_text(path: Path) -> str:
    """Read UTF-8, UTF-16 or UTF-32, with or without a byte order mark, and any line ending."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadFile(f"is larger than {MAX_BYTES // 2**20} MiB")
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding, "replace")
        raise BadFile(f"{position(before)}: not UTF-8; save the file as UTF-8") from None
    return re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff"))


def parse(text: str, suffix: str) -> dict[str, object]:
    """Parse by the file's suffix. One that names neither YAML nor TOML means JSON."""
    if not text.strip():
        raise BadFile("is empty")
    text = _LINE_START.sub(lambda match: re.sub(r"[\xa0\u3000]", " ", match[0]), text)
    parsers = {".yaml": _parse_yaml, ".yml": _parse_yaml, ".toml": _parse_toml}
    try:
        document = parsers.get(suffix.lower(), _parse_json)(text)
    except RecursionError:
        raise BadFile(_TOO_DEEP) from None
    if not isinstance(document, dict):
        raise BadFile("must hold one block of keys, such as `targets`")
    check_size(document, 1, count(1))
    return document


def as_text(value: object) -> str | None:
    """A scalar as text, or None for anything else."""
    match value:
        case bool():
            return "true" if value else "false"
        case str() | int():
            return str(value)
        case date() | time():
            return value.isoformat()
        case _:
            return None


def position(text_before: str) -> str:
    lines = text_before.split("\n")
    return f"line {len(lines)}, column {len(lines[-1]) + 1}"


def check_size(value: object, depth: int, values: Iterator[int]) -> None:
    if depth > MAX_DEPTH:
        raise BadFile(_TOO_DEEP)
    if next(values) > MAX_VALUES:
        raise BadFile(TOO_MANY)
    if isinstance(value, int) and value.bit_length() > 64:
        raise BadFile("holds a number of more than 64 bits")
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            check_size(child, depth + 1, values)


_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT_OR_SPACE = re.compile(rf"{_STRING}|//.*|#.*|/\*[\s\S]*?(?:\*/|\Z)|[^\S\n ]")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")
_JSON_HINTS = {
    "Invalid \\": r"a backslash in text is written \\",
    "Invalid control": "a closing quote is missing, or a line break is not written \\n",
    "Expecting property": "a key goes in straight double quotes",
    "Expecting value": "text goes in straight double quotes",
}


def _parse_json(text: str) -> object:
    # Blanked rather than removed, so that an error keeps its line and column.
    for extra in (_COMMENT_OR_SPACE, _TRAILING_COMMA):
        text = extra.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)
    try:
        return json.loads(
            text, object_pairs_hook=Block, parse_int=Bare, parse_float=Bare, parse_constant=Bare
        )
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")
        hints = [hint for start, hint in _JSON_HINTS.items() if problem.startswith(start)]
        if error.pos >= len(text.rstrip()):
            problem, hints = "the file ends early", []
        where = position(text[: error.pos])
        raise BadFile("; ".join([f"{where}: not valid JSON: {problem}", *hints])) from None


_TOML_KEY = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_TOML_KEY = re.compile(rf"(?m)(?:^|[{{,\[])(?:[ \t]*+{_TOML_KEY}[ \t]*+\.){{{MAX_DEPTH}}}")


def _parse_toml(text: str) -> object:
    if _DEEP_TOML_KEY.search(text):  # tomllib's time and memory grow with the square of its dots
        raise BadFile(_TOO_DEEP)
    try:
        return tomllib.loads(text, parse_float=Bare)
    except ValueError as error:
        problem = str(error).replace("end of document", position(text))
        if match := re.fullmatch(r"(.*) \(at (line \d+, column \d+)\)", problem):
            raise BadFile(f"{match[2]}: not valid TOML: {match[1]}") from None
        raise BadFile(f"not valid TOML: {problem}") from None


def _parse_yaml(text: str) -> object:
    from pixrelay_shared.config.yaml_format import parse_yaml  # PyYAML slows every start

    return parse_yaml(text)
