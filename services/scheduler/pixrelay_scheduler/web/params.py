"""Reads a request's query and JSON body into types. Unknown fields are ignored."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from pixrelay_shared.web.app import AnyRequest

T = TypeVar("T")

NOT_AN_OBJECT = "the body must be a JSON object"
NO_NUL = r"^[^\x00]*$"  # PostgreSQL refuses a NUL in text

Text = Annotated[str, Meta(pattern=NO_NUL)]


class BadRequest(Exception):
    """A parameter or the body is malformed. The message names the field and its fault."""


def read_params(request: AnyRequest, kind: type[T]) -> T:
    """Read the query string. An empty value, as a form sends it, counts as absent."""
    given = {name: value for name, value in request.query_params.items() if value}
    return as_type(given, kind, strict=False)


async def drop_empty_params(request: AnyRequest) -> None:
    """Make an empty value count as absent for the parameters that Litestar reads."""
    pairs = request.scope["query_string"].split(b"&")
    request.scope["query_string"] = b"&".join(pair for pair in pairs if pair.partition(b"=")[2])


def body_reader(read: Callable[[bytes], object]) -> type[AnyRequest]:
    """Return a request class that gives a handler `read(body)` as its `data`.

    Litestar's own reading would take "5" for a number, and would refuse a null for a default.
    """

    class Reader(AnyRequest):
        """A request whose body is decoded by `read`."""

        async def json(self) -> object:
            return read(await self.body())

    return Reader


def body_of(kind: type[Struct]) -> type[AnyRequest]:
    return body_reader(lambda body: as_type(read_object(body), kind))


def read_object(body: bytes) -> dict[str, Any]:
    """Decode a JSON object. A null counts as absent, as it does for PixivFlow."""
    try:
        document = _without_nulls(msgspec.json.decode(body))
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise BadRequest(NOT_AN_OBJECT)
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
