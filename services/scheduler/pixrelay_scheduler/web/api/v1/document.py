"""Describes a handler's input for the OpenAPI document, from the type that reads it."""

from typing import Any

import msgspec

from pixrelay_scheduler.web.api.v1.inputs import Input

Json = dict[str, Any]


def describe_input(operation: Json, method: str, kind: type[Input]) -> None:
    _, schemas = msgspec.json.schema_components([kind])
    schema = schemas[kind.__name__]
    if method == "get":
        parameters = (_parameter(name, field) for name, field in schema["properties"].items())
        operation.setdefault("parameters", []).extend(parameters)
    else:
        content = {"schema": schema, "example": msgspec.json.decode(kind.example)}
        operation["requestBody"] = {"content": {"application/json": content}}
        operation["requestBody"]["required"] = not kind.is_optional


def _parameter(name: str, field: Json) -> Json:
    """Describe a field as a query parameter, which may be absent but never null."""
    [schema] = [each for each in field.get("anyOf", [field]) if each != {"type": "null"}]
    if "enum" in schema:
        schema["type"] = "string"
    described = {"description": schema.pop("description")} if "description" in schema else {}
    return {"name": name, "in": "query", "schema": schema, **described}
