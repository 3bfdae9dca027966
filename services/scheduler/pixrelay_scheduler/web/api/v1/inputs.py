"""Reads the query string of a GET, or the JSON body of a POST, into the type of `given`."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, ClassVar, cast

from litestar.handlers import BaseRouteHandler
from msgspec import Meta, Struct, inspect

from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_scheduler.web.actors import REASON_HEADER
from pixrelay_scheduler.web.fields import convert_fields, fields_of
from pixrelay_scheduler.web.params import NO_NUL, BadRequest, read_object
from pixrelay_shared.config.problems import did_you_mean, quoted
from pixrelay_shared.errors import UsageError
from pixrelay_shared.web.app import AnyRequest

MOST_ROWS = 200

_TICK = timedelta(microseconds=1)


def text(description: str) -> Meta:
    return Meta(min_length=1, max_length=2000, pattern=NO_NUL, description=description)


ScheduleId = Annotated[str, text("a schedule's id, such as daily")]
TargetId = Annotated[str, text("a target's id, such as landscape")]
RouteName = Annotated[str, text("a route's name, such as telepost")]
SlotId = Annotated[str, text("a slot's id, such as daily@2026-01-05T1000")]
Wait = Annotated[bool, Meta(description="true, or false to get 202 while the answer takes long")]
_MOMENT = "as 2026-03-01, 2026-03-01T10:00:00Z, or 7d for seven days ago"
_Since = Annotated[str, text(f"the period's start, which is included, such {_MOMENT}")]
_Until = Annotated[str, text(f"the period's end, which is left out, such {_MOMENT}")]
_Limit = Annotated[int, Meta(ge=1, le=MOST_ROWS, description=f"a number from 1 to {MOST_ROWS}")]
_Cursor = Annotated[
    int, Meta(ge=0, le=2**63 - 1, description="the `next_cursor` of the last page, such as 1042")
]


class Input(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a request may give. A misspelt `dry_run` must not pass for none."""

    example: ClassVar[str] = ""
    """A whole body, for the document and for a caller whose body is no JSON object."""
    is_optional: ClassVar[bool] = False
    """Whether the body may be left out."""


class Paged(Input, frozen=True, kw_only=True):
    """Which page of a list to read."""

    limit: _Limit = 50
    cursor: _Cursor | None = None


class Period(Paged, frozen=True, kw_only=True):
    """Which page of which period to read."""

    since: _Since | None = None
    until: _Until | None = None

    def bounds(self) -> tuple[datetime | None, datetime | None]:
        since, until = moment(self.since, "“since”"), moment(self.until, "“until”")
        if since and until and since > until:
            raise UsageError("“since” is later than “until”", remedy="Swap them.")
        return since, until

    def inclusive_bounds(self) -> tuple[datetime | None, datetime | None]:
        since, until = self.bounds()
        return since, until and max(until, datetime.min.replace(tzinfo=UTC) + _TICK) - _TICK


def input_type(handler: BaseRouteHandler) -> type[Input] | None:
    parameter = handler.parsed_fn_signature.parameters.get("given")
    return cast(type[Input], parameter.annotation) if parameter else None


async def read_input(request: AnyRequest) -> Any:
    kind = input_type(request.route_handler)
    assert kind, "only a handler that takes it gets here"
    if request.method == "GET":
        return _convert(_query(request, kind), kind, strict=False)
    if request.query_params:
        raise UsageError("an action takes no query string", remedy=_give_a_body(kind))
    body = await request.body()
    if kind.is_optional and not body.strip():
        return kind()
    try:
        return _convert(read_object(body), kind, strict=True)
    except BadRequest as error:
        raise UsageError(str(error), remedy=_give_a_body(kind)) from None


async def refuse_stray_input(request: AnyRequest) -> None:
    """Refuse what is given to an action that reads nothing, since the caller counts on it."""
    if request.method != "POST" or input_type(request.route_handler):
        return
    if request.query_params or (await request.body()).strip() not in (b"", b"{}"):
        raise UsageError(
            "this action takes neither a query string nor a body",
            remedy=f"Leave them out. A reason goes in a header, such as {REASON_HEADER}: on leave.",
        )


def _give_a_body(kind: type[Input]) -> str:
    return f"Send a body such as {kind.example}."


def _query(request: AnyRequest, kind: type[Input]) -> dict[str, Any]:
    """Gather the parameters. An empty one counts as absent, and only a list may be repeated."""
    lists = {name for name, field in fields_of(kind).items() if _is_list(field.type)}
    values: dict[str, Any] = {}
    for name, value in request.query_params.multi_items():
        if value and name in lists:
            values.setdefault(name, []).append(value)
        elif value and values.setdefault(name, value) != value:
            remedy = "Give it once, or make a request for each value."
            raise UsageError(f"the field {quoted(name)} has several values", remedy=remedy)
    return values


def _is_list(kind: inspect.Type) -> bool:
    inner = kind.type if isinstance(kind, inspect.Metadata) else kind
    return isinstance(inner, inspect.CollectionType)


def _convert(values: dict[str, Any], kind: type[Input], *, strict: bool) -> Input:
    known = fields_of(kind)
    if unknown := [name for name in values if name not in known]:
        raise UsageError(
            f"there is no field {quoted(unknown[0])}{did_you_mean(unknown[0], known)}",
            remedy=f"The fields are {', '.join(known)}.",
        )
    return convert_fields(values, kind, strict=strict)


def moment(given: str | None, name: str) -> datetime | None:
    # In a query string, the plus sign of an offset arrives as a space unless it is encoded.
    mended = given and re.sub(r"(:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$", r"\1+\2", given.strip())
    return parse_moment(mended, name=name, zone=UTC)
