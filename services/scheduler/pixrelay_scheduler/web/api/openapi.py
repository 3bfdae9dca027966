"""Builds the OpenAPI document from the table of operations and the types that handlers use.

Handlers decode their own bodies, to answer as PixivFlow does, so Litestar cannot see those types.
"""

import re
from collections import defaultdict
from typing import Any

import msgspec
from litestar import Litestar, get
from litestar.handlers import HTTPRouteHandler
from litestar.routes import HTTPRoute
from msgspec import Struct

from pixrelay_scheduler.jobs import protocol
from pixrelay_scheduler.web.api import operations
from pixrelay_scheduler.web.api.auth import any_token_guard
from pixrelay_scheduler.web.api.operations import Answer, Operation, Scheme
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import AnyRequest
from pixrelay_shared.web.server import VERSION

Json = dict[str, Any]

_SCHEMES: dict[Scheme, tuple[str, str]] = {
    "triggerToken": ("bearer", "`trigger.token`, else SCHEDULER_TRIGGER_TOKEN."),
    "manualToken": ("bearer", "PIXIVFLOW_REFETCH_TOKEN."),
    "adminToken": ("bearer", "PIXRELAY_ADMIN_TOKEN."),
    "adminPassword": ("basic", "PIXRELAY_ADMIN_TOKEN as the password of any user."),
}


def openapi_route(runtime: Runtime) -> HTTPRouteHandler:
    @get("/openapi.json", guards=[any_token_guard(runtime)])
    async def openapi(request: AnyRequest) -> Json:
        return document(served(request.app))

    return openapi


def served(app: Litestar) -> set[str]:
    """Each route as `GET /jobs/{job_id}`."""
    return {
        f"{method} {route.path_format}"
        for route in app.routes
        if isinstance(route, HTTPRoute)
        for method in route.methods - {"OPTIONS"}
    }


def document(routes: set[str]) -> Json:
    schemas = _Schemas()
    paths: defaultdict[str, Json] = defaultdict(dict)
    for route, operation in operations.OPERATIONS.items():
        if route in routes:
            method, path = route.split()
            paths[path][method.lower()] = _operation(path, operation, schemas)
    if task := schemas.components.get("Task"):  # checked by hand, for error codes of their own
        task["properties"]["protocol_version"]["const"] = protocol.VERSION
        task["properties"]["job_type"]["const"] = protocol.JOB_TYPE
    return {
        "openapi": "3.1.0",
        "info": {"title": "pixrelay", "version": VERSION},
        "paths": paths,
        "components": {
            "schemas": schemas.components,
            "securitySchemes": {
                name: {"type": "http", "scheme": scheme, "description": description}
                for name, (scheme, description) in _SCHEMES.items()
            },
        },
    }


class _Schemas:
    def __init__(self) -> None:
        self.components: Json = {}

    def of(self, kind: object) -> Json:
        template = "#/components/schemas/{name}"
        [schema], components = msgspec.json.schema_components([kind], ref_template=template)
        for name, component in components.items():
            assert self.components.setdefault(name, component) == component, f"two types: {name}"
        return schema


def _operation(path: str, operation: Operation, schemas: _Schemas) -> Json:
    names = re.findall(r"\{(\w+)\}", path)
    in_path = {name: schemas.of(operations.PATH_PARAMETERS[name]) for name in names}
    parameters = [_parameter(name, "path", schema, True) for name, schema in in_path.items()]
    parameters += _parameters(operation.query, "query") + _parameters(operation.headers, "header")
    tables = [operation.answers, operations.ON_EVERY_ROUTE]
    tables += [operations.BEHIND_A_TOKEN] if operation.schemes else []
    tables += [operations.WITH_PATH_PARAMETERS] if names else []
    described: Json = {
        "operationId": operation.id,
        "summary": operation.summary,
        "security": [{scheme: []} for scheme in operation.schemes],
        "parameters": parameters,
        "responses": {
            str(status): _response([table[status] for table in tables if status in table], schemas)
            for status in sorted({status for table in tables for status in table})
        },
    }
    if body := operation.body:
        described["requestBody"] = {
            "required": any(field.required for field in msgspec.structs.fields(body)),
            "content": {"application/json": {"schema": schemas.of(body)}},
        }
    return described


def _parameters(kind: type[Struct] | None, place: str) -> list[Json]:
    if kind is None:
        return []
    struct = msgspec.json.schema(kind)["$defs"][kind.__name__]
    return [
        _parameter(name, place, _without_null(schema), name in struct["required"])
        for name, schema in struct["properties"].items()
    ]


def _parameter(name: str, place: str, schema: Json, required: bool) -> Json:
    return {"name": name, "in": place, "required": required, "schema": schema}


def _without_null(schema: Json) -> Json:
    """A parameter can be left out, but cannot be null."""
    choices: list[Json] = schema.get("anyOf", [schema])
    return next(each for each in choices if each.get("type") != "null")


def _response(answers: list[Answer], schemas: _Schemas) -> Json:
    """One status may have several meanings, and a body for each."""
    bodies = [schemas.of(body) for body in dict.fromkeys(each.body for each in answers) if body]
    content = {"schema": bodies[0] if len(bodies) == 1 else {"anyOf": bodies}} if bodies else {}
    return {
        "description": " Or: ".join(answer.meaning for answer in answers),
        "content": {answers[0].media_type: content},
    }
