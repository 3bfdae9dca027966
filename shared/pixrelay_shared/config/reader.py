"""Builds the model from a parsed file, following the model's annotations.

It is written by hand because `msgspec.convert` stops at the first mistake and cannot warn. This
reports every mistake, and always returns a whole model, with stand-ins for refused values.
"""

import math
import re
from decimal import Decimal
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, TypeVar, Union, get_args, get_origin
from unicodedata import normalize

from msgspec import structs

from pixrelay_shared.config import pasted
from pixrelay_shared.config.formats import Bare, Block, as_text
from pixrelay_shared.config.model import Download
from pixrelay_shared.config.problems import Findings, did_you_mean, quoted
from pixrelay_shared.config.routes import ROUTE_TYPES, Route
from pixrelay_shared.config.routes.base import BaseRoute
from pixrelay_shared.config.section import NOT_BLANK, NOT_EMPTY, SECRET, URL, Section, Shape, Within
from pixrelay_shared.config.targets import Target
from pixrelay_shared.config.variables import references
from pixrelay_shared.events.values import FieldValue

S = TypeVar("S", bound=Section)
Rules = tuple[object, ...]

# As milliseconds, 317 years: any date that far from now can still be represented.
LARGEST_NUMBER = 10**13

_NUMBER = re.compile(r"[-+]?(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?")
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
_DIRECT_IDS = ("illustId", "novelId", "seriesId", "userId")
_NO_EFFECT: dict[str, type[Section]] = {
    "novelExport": Section,
    "pairingUrl": BaseRoute,
    "pairingAllowRedirects": BaseRoute,
    "success": BaseRoute,
    "restrict": Target,
    "maxConcurrency": Download,
}


@cache
def keys_of(section: type[Section]) -> dict[str, structs.FieldInfo]:
    return {field.encode_name: field for field in structs.fields(section)}


def unwrap(annotation: object) -> tuple[object, Rules, bool]:
    """Return the type inside an annotation, its rules, and whether it allows None."""
    rules: list[object] = []
    if get_origin(annotation) is Annotated:
        annotation, *rules = get_args(annotation)
    optional = get_origin(annotation) in (Union, UnionType) and NoneType in get_args(annotation)
    return get_args(annotation)[0] if optional else annotation, tuple(rules), optional


def _plain(raw: object) -> str:
    """A scalar's text without full-width forms and invisible characters."""
    return normalize("NFKC", pasted.visible(as_text(raw) or "")).strip()


def _leaves_the_default(field: structs.FieldInfo, raw: object) -> bool:
    """Whether `raw` is blank where that can mean nothing else. Forms write "" for "unset"."""
    kind, rules, optional = unwrap(field.type)
    if optional or field.required or not isinstance(raw, str) or raw.strip():
        return False
    has_shape = any(isinstance(rule, Shape) and rule is not NOT_BLANK for rule in rules)
    return has_shape or get_origin(kind) is Literal


class Reader:
    """Reads blocks. A private method returns None for "use the default", having reported why."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    def section(self, section: type[S], raw: object, path: str) -> S:
        keys = keys_of(section)
        values: dict[str, object] = {}
        for key, value in self._block(raw, path).items():
            where = f"{path}.{key}" if path else key
            if key not in keys:
                self._unknown_key(section, key, where)
            elif section is Target and key in _DIRECT_IDS and as_text(value) == "0":
                self.findings.warn(where, "is 0, and so is ignored")
            elif _leaves_the_default(keys[key], value):
                self.findings.warn(where, "is empty; the default is used")
            elif (read := self._value(keys[key].type, value, where)) is not None:
                values[keys[key].name] = read
        for key, field in keys.items():
            if field.required and field.name not in values:
                self.findings.error(f"{path}.{key}" if path else key, "is required")
                values[field.name] = ""
        return section(**values)

    def _block(self, raw: object, path: str) -> dict[str, object]:
        if not isinstance(raw, dict):
            self._refuse(path, "a block of keys", raw, (SECRET,))
            return {}
        for key in raw.repeated if isinstance(raw, Block) else ():
            if not key.startswith("_"):
                where = f"{path}.{key}" if path else key
                self.findings.warn(where, "is given more than once; the last value is used")
        # A key that starts with `_` is a comment.
        return {key: value for key, value in raw.items() if key[:1] != "_" and value is not None}

    def _unknown_key(self, section: type[Section], key: str, path: str) -> None:
        if issubclass(section, _NO_EFFECT.get(key, ())):
            self.findings.warn(path, "is a PixivFlow key that has no effect here")
        elif key != "$schema" and (key != "type" or not issubclass(section, BaseRoute)):
            self.findings.warn(path, f"unknown key, ignored{did_you_mean(key, keys_of(section))}")

    def _value(self, annotation: object, raw: object, path: str, outer: Rules = ()) -> object:
        kind, rules, optional = unwrap(annotation)
        rules += outer
        if optional and isinstance(raw, str) and not raw.strip():
            return None
        if kind == Route:
            return self._route(raw, path)
        if kind == FieldValue:
            return self._field_value(raw, path)
        if isinstance(kind, type) and issubclass(kind, Section):
            return self.section(kind, raw, path)
        if get_origin(kind) is tuple:
            return self._list(get_args(kind)[0], raw, path, rules)
        if get_origin(kind) is dict:
            return self._map(get_args(kind)[1], raw, path, rules)
        if get_origin(kind) is Literal:
            return self._choice(get_args(kind), raw, path)
        if kind is bool:
            return self._boolean(raw, path)
        if kind in (int, float):
            return self._number(raw, path, rules, whole=kind is int)
        # Not in a field, where an invisible character may be meant to break a link.
        raw = pasted.visible(raw) if isinstance(raw, str) else raw
        text = self._text(raw, path, rules)
        return (Path(text) if text and text.strip() else None) if kind is Path else text

    def _route(self, raw: object, path: str) -> Section:
        """Read a route by its `type`. If that is unknown, nothing else is reported."""
        if not isinstance(raw, dict):
            self._block(raw, path)
        elif raw.get("type") is None:
            self.findings.error(f"{path}.type", f"is required: {', '.join(ROUTE_TYPES)}")
        elif name := self._choice(tuple(ROUTE_TYPES), raw["type"], f"{path}.type"):
            return self.section(ROUTE_TYPES[name], raw, path)
        return BaseRoute()

    def _field_value(self, raw: object, path: str) -> object:
        if isinstance(raw, list):
            return self._list(str, raw, path, ())
        if isinstance(raw, Bare) and raw.lower() in ("true", "false"):
            return raw.lower() == "true"
        if isinstance(raw, Bare) and re.fullmatch(r"-?[1-9]\d{0,14}|0", raw, re.ASCII):
            return int(raw)
        if isinstance(raw, Bare) and _NUMBER.fullmatch(raw) and repr(float(raw)) == raw:
            return float(raw)
        return raw if isinstance(raw, int) else self._text(raw, path, ())

    def _list(self, item: object, raw: object, path: str, rules: Rules) -> object:
        of_blocks = isinstance(item, type) and issubclass(item, Section)
        if not of_blocks and as_text(raw) is not None:
            raw = [raw]
        if not isinstance(raw, list):
            return self._refuse(path, "a list", raw, (SECRET,))
        if not raw and NOT_EMPTY in rules:
            self.findings.error(path, "must not be empty")
        # A refused item keeps its place, so that later checks name the right index.
        items = (self._value(item, value, f"{path}[{n}]", rules) for n, value in enumerate(raw))
        return tuple(each or "" for each in items)

    def _map(self, item: object, raw: object, path: str, rules: Rules) -> dict[str, object]:
        values = {}
        for key, value in self._block(raw, path).items():
            if not key.strip() or re.search(r"[\0-\x1f\ud800-\udfff]", key):
                self.findings.error(f"{path}.{key}", "a name must be printable and not blank")
            elif (read := self._value(item, value, f"{path}.{key}", rules)) is not None:
                values[key] = read
        return values

    def _choice(self, choices: tuple[str, ...], raw: object, path: str) -> str | None:
        text = _plain(raw).lower()
        for choice in choices:
            if choice.lower() == text:
                return choice
        hint = did_you_mean(text, choices)
        self._refuse(path, f"one of {', '.join(choices)}", raw, hint=hint)
        return None

    def _boolean(self, raw: object, path: str) -> object:
        value = _BOOLEANS.get(_plain(raw).lower())
        return self._refuse(path, "true or false", raw) if value is None else value

    def _number(self, raw: object, path: str, rules: Rules, *, whole: bool) -> object:
        bounds = [rule for rule in rules if isinstance(rule, Within)]
        text = pasted.visible(as_text(raw) or "").strip()
        for rule in rules:
            if isinstance(rule, Shape) and not rule.fits(text := rule.tidy(text)):
                return self._refuse(path, rule.expected, raw)
        exact = Decimal(text) if _NUMBER.fullmatch(text) else None
        if expected := _expected(exact, whole=whole):
            modes = {rule.outside for rule in bounds}
            is_fraction = exact is not None and exact.copy_abs() <= LARGEST_NUMBER
            is_strict = modes <= {"error"} or ("error" in modes and not is_fraction)
            if is_strict or as_text(raw) is None:  # a list is no mere typo
                return self._refuse(path, expected, raw)
            problem = f"should be {expected}{_found(raw, rules)}"
            if exact is None or "default" in modes:
                self.findings.warn(path, f"{problem}; the default is used")
                return None
            # Up, since 0 often switches something off.
            exact = Decimal(math.ceil(min(abs(exact), Decimal(LARGEST_NUMBER)).copy_sign(exact)))
            self.findings.warn(path, f"{problem}; it is read as {exact}")
        assert exact is not None
        number: float | None = int(exact) if whole else float(exact)
        for rule in bounds:
            if number is not None:
                number = self._bounded(number, rule, path)
        return number

    def _bounded(self, number: float, bounds: Within, path: str) -> float | None:
        low, high = bounds.low, bounds.high
        if low is not None and number < low:
            nearest = low
        elif high is not None and number > high:
            nearest = high
        else:
            return number
        if low is None or high is None:
            expected = f"at most {high}" if low is None else f"at least {low}"
        else:
            expected = f"from {low} to {high}"
        if bounds.outside == "error":
            self.findings.error(path, f"must be {expected}, not {number}")
            return None
        problem = f"should be {expected}, not {number}"
        if bounds.outside == "clamp":
            self.findings.warn(path, f"{problem}; {nearest} is used")
            return nearest
        floor = low if bounds.floor is None else bounds.floor
        if bounds.outside == "default" or (floor is not None and number < floor):
            self.findings.warn(path, f"{problem}; the default is used")
            return None
        self.findings.warn(path, problem)
        return number

    def _text(self, raw: object, path: str, rules: Rules) -> str | None:
        text = as_text(raw)
        if text is None:
            self._refuse(path, "text", raw, rules)
            return None
        # Postgres cannot store the first, and UTF-8 cannot encode the second.
        if re.search(r"[\0\ud800-\udfff]", text):
            self.findings.error(path, "holds a NUL character or half of a surrogate pair")
            return None
        for rule in rules:
            if not isinstance(rule, Shape) or rule.fits(text := rule.tidy(text)):
                continue
            if rule.only_warns(text):
                problem = f"should be {rule.expected}{_found(raw, rules)}"
                self.findings.warn(path, f"{problem}; it has no effect")
            else:
                hint = pasted.hint(text, pasted.url_flaw(text)) if rule is URL else ""
                self._refuse(path, rule.expected, raw, rules, hint)
        if SECRET not in rules and (names := references(text)):
            self.findings.warn(path, f"${{{names[0]}}} is not expanded here and stays as it is")
        return text

    def _refuse(
        self, path: str, expected: str, raw: object, rules: Rules = (), hint: str = ""
    ) -> object:
        self.findings.error(path, f"must be {expected}{_found(raw, rules)}{hint}")
        return None


def _expected(number: Decimal | None, *, whole: bool) -> str:
    """Complete "must be ..." for what is no usable number, or return ""."""
    if number is not None and number.copy_abs() > LARGEST_NUMBER:
        return f"at most {LARGEST_NUMBER:,} in size"
    if number is None or (whole and number != int(number)):
        return "a whole number" if whole else "a number"
    return ""


def _found(raw: object, rules: Rules) -> str:
    if (text := as_text(raw)) is None:
        return {list: ", not a list", NoneType: ", not null"}.get(type(raw), ", not a block")
    return "" if SECRET in rules else f", not {quoted(text)}"
