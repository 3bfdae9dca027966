"""Serves the OpenAPI document, which Litestar generates from the handlers.

A handler's name gives its operation id, and its docstring the summary and the description.
"""

import re
from collections.abc import Sequence
from functools import cache

from litestar import Litestar, get
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components
from litestar.routes import HTTPRoute
from litestar.types import ControllerRouterHandler

from pixrelay_scheduler.web.actors import ACTOR_HEADER, REASON_HEADER
from pixrelay_scheduler.web.api import auth
from pixrelay_scheduler.web.api.v1.document import Json, describe_input
from pixrelay_scheduler.web.api.v1.inputs import input_type
from pixrelay_shared.eventlog.actors import LONGEST_NAME, LONGEST_REASON
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.version import VERSION
from pixrelay_shared.web.app import MAX_BODY_BYTES
from pixrelay_shared.web.tokens import ADMIN_SECURITY, READ_SECURITY, guard

_ERROR_BODY = {"$ref": "#/components/schemas/ErrorBody"}
_BEHIND_A_TOKEN = {
    "401": "The token is wrong or missing.",
    "500": "The request failed, and is safe to repeat.",
    "503": "The token is not configured, so the endpoint is off.",
}
_ACTOR_HEADERS = (
    (ACTOR_HEADER, LONGEST_NAME, "Who acts. Else it is the Basic user, or the caller's address."),
    (REASON_HEADER, LONGEST_REASON, "Why. The events of this request record both."),
)


def openapi_endpoint(runtime: Runtime, api: Sequence[ControllerRouterHandler]) -> HTTPRouteHandler:
    @get(
        "/openapi.json",
        guards=[guard(auth.require_any_token, runtime)],
        security=auth.TRIGGER_SECURITY + auth.MANUAL_SECURITY + ADMIN_SECURITY,
        sync_to_thread=True,
    )
    def openapi() -> Json:
        """Describe the endpoints that this process serves."""
        return generated()

    generated = cache(lambda: _generate([*api, openapi]))
    return openapi


def _operation_id(handler: HTTPRouteHandler, *_: object) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), handler.handler_name)


def _generate(api: Sequence[ControllerRouterHandler]) -> Json:
    config = OpenAPIConfig(
        "pixrelay",
        VERSION,
        components=Components(security_schemes=auth.SECURITY_SCHEMES),
        use_handler_docstrings=True,
        operation_id_creator=_operation_id,
    )
    # This app is never served, because with a config Litestar adds open pages under /schema.
    app = Litestar(api, openapi_config=config, logging_config=None)
    document = app.openapi_schema.to_schema()
    inputs = {
        _operation_id(handler): input_type(handler)
        for route in app.routes
        if isinstance(route, HTTPRoute)
        for handler in route.route_handlers
    }
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if kind := inputs[operation["operationId"]]:
                describe_input(operation, method, kind)
            _complete(path, operation)
            if ADMIN_SECURITY[0] in operation["security"]:
                _describe_access(method, operation)
    return document


def _describe_access(method: str, operation: Json) -> None:
    """Open an operator's read to the read token, as `admin_guard` does, or name who may write."""
    if method == "get":
        operation["security"] += READ_SECURITY
        return
    operation["responses"]["403"] = _error_answer("It is the read token, or another site sent it.")
    operation["responses"].setdefault(
        "400", _error_answer("A header is too long, or input is unwanted.")
    )
    for name, longest, meaning in _ACTOR_HEADERS:
        header = {"name": name, "in": "header", "description": meaning}
        schema = {"type": "string", "maxLength": longest}
        operation.setdefault("parameters", []).append(header | {"schema": schema})


def _error_answer(meaning: str, schema: Json = _ERROR_BODY) -> Json:
    return {"description": meaning, "content": {"application/json": {"schema": schema}}}


def _complete(path: str, operation: Json) -> None:
    """Add the answers that endpoints share, which Litestar cannot declare on a router."""
    operation["summary"], _, operation["description"] = operation["description"].partition("\n\n")
    responses = operation["responses"]
    # Litestar assumes a 400, with a body of its own, wherever there is a parameter.
    if "status_code" in str(responses.get("400")):
        del responses["400"]
    if body := operation.get("requestBody"):
        body["required"] = body.get("required", True) and "400" in responses
    shared = {"413": f"The body exceeds {MAX_BODY_BYTES} bytes."}
    shared |= _BEHIND_A_TOKEN if operation.setdefault("security", []) else {}
    shared |= {"404": "The path names no endpoint."} if "{" in path else {}
    for status, meaning in shared.items():
        schema: Json = _ERROR_BODY
        if own := responses.get(status):
            meaning = f"{own['description']} Or: {meaning}"
            if (own_schema := own["content"]["application/json"]["schema"]) != schema:
                schema = {"anyOf": [own_schema, schema]}
        responses[status] = _error_answer(meaning, schema)
