"""Serves the OpenAPI document, which Litestar generates from the handlers.

A handler's name gives its operation id, and its docstring the summary and the description.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from litestar import Litestar, get
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components
from litestar.types import ControllerRouterHandler

from pixrelay_scheduler.web.api import auth
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import MAX_BODY_BYTES
from pixrelay_shared.web.server import VERSION
from pixrelay_shared.web.tokens import ADMIN_SECURITY, READ_SECURITY, guard

Json = dict[str, Any]

_ERROR_BODY = {"$ref": "#/components/schemas/ErrorBody"}
_BEHIND_A_TOKEN = {
    "401": "The token is wrong or missing.",
    "500": "The request failed, and is safe to repeat.",
    "503": "The token is not configured, so the endpoint is off.",
}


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
    document = Litestar(api, openapi_config=config, logging_config=None).openapi_schema.to_schema()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            _describe_access(method, operation)
            _complete(path, operation)
    return document


def _describe_access(method: str, operation: Json) -> None:
    """Say what the read token gets where the admin token is asked for, as `admin_guard` decides."""
    if ADMIN_SECURITY[0] not in operation.get("security", []):
        return
    if method == "get":
        operation["security"] += READ_SECURITY
    else:
        operation["responses"]["403"] = _error_answer("The read token opens no write.")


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
        body["required"] = "400" in responses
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
