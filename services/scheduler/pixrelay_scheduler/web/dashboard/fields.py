"""Reads a query string or a form into a type."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct

from pixrelay_scheduler.web.fields import convert_fields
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


def check_year(*days: date | None) -> None:
    """Refuse a day so far off that a step or a change of zone could leave the calendar."""
    if any(day and not 1000 <= day.year < 3000 for day in days):
        raise UsageError("the year is out of range", remedy="Write a date such as 2026-01-26.")


def read_query(request: AnyRequest, kind: type[T]) -> T:
    return _read(request.query_params.items(), kind)


async def read_form(request: AnyRequest, kind: type[T]) -> T:
    return _read((await request.form()).items(), kind)


def _read(given: Iterable[tuple[str, Any]], kind: type[T]) -> T:
    """Convert the fields. An empty one, as a form sends it, counts as absent."""
    return convert_fields({name: value for name, value in given if value}, kind, strict=False)
