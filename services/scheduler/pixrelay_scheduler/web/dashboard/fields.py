"""Reads a query string or a form into a type, and says in words what is wrong with a field."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Annotated, Any, TypeVar, cast

import msgspec
from msgspec import Meta, Struct
from msgspec.inspect import Field, Metadata, StructType, Type, UnionType, type_info

from pixrelay_scheduler.web.params import NO_NUL
from pixrelay_shared.errors import UsageError
from pixrelay_shared.web.app import AnyRequest

T = TypeVar("T", bound=Struct)

# A description ends the sentence "It should be …".
Text = Annotated[str, Meta(pattern=NO_NUL, description="plain text")]
Id = Annotated[int, Meta(ge=1, le=2**63 - 1, description="a number from a list, such as 42")]
PageNumber = Annotated[int, Meta(ge=1, le=10_000, description="a number from 1 to 10000")]
Month = Annotated[
    str, Meta(pattern=r"^[12][0-9]{3}-(0[1-9]|1[0-2])\Z", description="a month, such as 2026-01")
]
Day = Annotated[date, Meta(description="a date, such as 2026-01-26")]


def read_query(request: AnyRequest, kind: type[T]) -> T:
    return _read(request.query_params.items(), kind)


async def read_form(request: AnyRequest, kind: type[T]) -> T:
    return _read((await request.form()).items(), kind)


def _read(given: Iterable[tuple[str, Any]], kind: type[T]) -> T:
    """Convert the fields. An empty one, as a form sends it, counts as absent."""
    values = {name: value for name, value in given if value}
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        # msgspec names the field only in its message, at the end and between backticks.
        named = re.search(r"`(?:\$\.)?(\w+)`$", str(error))
        fields = {each.encode_name: each for each in cast(StructType, type_info(kind)).fields}
        raise _unreadable(fields[named[1]], values) if named else UsageError(str(error)) from None


def _unreadable(field: Field, values: dict[str, Any]) -> UsageError:
    name, wanted = field.encode_name, _description(field.type)
    if name not in values:
        problem = f"the field “{name}” is empty"
    else:
        problem = f"the field “{name}” cannot be {str(values[name])[:40]!r}"
    return UsageError(problem, remedy=f"It should be {wanted}." if wanted else "")


def _description(kind: Type) -> str:
    if isinstance(kind, UnionType):
        return "".join(map(_description, kind.types))
    schema = kind.extra_json_schema if isinstance(kind, Metadata) else None
    return str(schema["description"]) if schema else ""
