"""Reads JSON bodies. Null means absent, and unknown fields are ignored."""

from typing import Any, TypeVar

import msgspec

from pixrelay_shared.web.app import AnyRequest as AnyRequest

T = TypeVar("T")


class BadBody(Exception):
    """Its message names the field and what is wrong with it."""


async def read_object(request: AnyRequest) -> dict[str, Any]:
    try:
        document = _without_nulls(msgspec.json.decode(await request.body()))
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise BadBody("the body must be a JSON object")
    return document


def as_type(document: dict[str, Any], kind: type[T]) -> T:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        raise BadBody(str(error)) from None


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return value
