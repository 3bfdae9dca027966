"""Converts a request's fields to a type, and says in words what is wrong with one.

The description in a field's `Meta` ends the sentence "It should be …".
"""

import re
from collections.abc import Mapping
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Struct, inspect

from pixrelay_shared.errors import UsageError

T = TypeVar("T", bound=Struct)


def fields_of(kind: type[Struct]) -> dict[str, inspect.Field]:
    fields = cast(inspect.StructType, inspect.type_info(kind)).fields
    return {each.encode_name: each for each in fields}


def convert_fields(values: Mapping[str, Any], kind: type[T], *, strict: bool) -> T:
    try:
        return msgspec.convert(values, kind, strict=strict)
    except msgspec.ValidationError as error:
        # msgspec names the field only in its message, at the end and between backticks.
        if not (named := re.search(r"`(?:\$\.)?(\w+)(?:\[\d+\])?`$", str(error))):
            raise UsageError(str(error)) from None
        raise _unreadable(fields_of(kind)[named[1]], values) from None


def _unreadable(field: inspect.Field, values: Mapping[str, Any]) -> UsageError:
    name, wanted = field.encode_name, _description(field.type)
    if name not in values:
        problem = f"the field “{name}” is empty"
    else:
        value = values[name]
        shown = repr(value[:40]) if isinstance(value, str) else msgspec.json.encode(value).decode()
        problem = f"the field “{name}” cannot be {shown[:60]}"
    return UsageError(problem, remedy=f"It should be {wanted}." if wanted else "")


def _description(kind: inspect.Type) -> str:
    match kind:
        case inspect.UnionType():
            return "".join(map(_description, kind.types))
        case inspect.LiteralType():
            return f"one of {', '.join(map(str, kind.values))}"
        case inspect.Metadata(extra_json_schema={"description": str(text)}):
            return text
    return ""
