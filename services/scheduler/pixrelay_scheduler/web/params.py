"""Reads a request's query and JSON body into types. Unknown fields are ignored."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_shared.errors import UsageError
from pixrelay_shared.web.app import AnyRequest

T = TypeVar("T")

# PostgreSQL refuses a NUL in text.
Text = Annotated[str, Meta(pattern=r"^[^\x00]*$")]
Moment = Annotated[str, Meta(description="An ISO 8601 date or time; UTC if it has no offset.")]


class BadRequest(Exception):
    """A parameter or the body is malformed. The message names the field and its fault."""


class Period(Struct, frozen=True, kw_only=True):
    """The query parameters `from` and `to`."""

    since: Moment | None = field(default=None, name="from")
    until: Moment | None = field(default=None, name="to")

    def bounds(self) -> tuple[datetime | None, datetime | None]:
        try:
            since = parse_moment(self.since, name="from", zone=UTC)
            return since, parse_moment(self.until, name="to", zone=UTC)
        except UsageError as error:
            raise BadRequest(f"{error.problem}. {error.remedy}") from None


def read_params(request: AnyRequest, kind: type[T]) -> T:
    """Read the query string. An empty value, as a form sends it, counts as absent."""
    given = {name: value for name, value in request.query_params.items() if value}
    return as_type(given, kind, strict=False)


async def read_object(request: AnyRequest) -> dict[str, Any]:
    """Read the body as a JSON object. A null counts as absent, as it does for PixivFlow."""
    try:
        document = _without_nulls(msgspec.json.decode(await request.body()))
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise BadRequest("the body must be a JSON object")
    return document


def as_type(document: dict[str, Any], kind: type[T], *, strict: bool = True) -> T:
    try:
        return msgspec.convert(document, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise BadRequest(str(error)) from None


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return value
