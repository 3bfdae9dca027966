"""The trigger token and the manual token, and how the OpenAPI document names every token."""

from collections.abc import Mapping
from functools import partial

from litestar.openapi.spec import Reference, SecurityRequirement, SecurityScheme

from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import Refusal
from pixrelay_shared.web.tokens import (
    ADMIN_TOKEN,
    CHALLENGE,
    READ_TOKEN,
    require_read_token,
    require_token,
)

_TRIGGER_TOKEN = "SCHEDULER_TRIGGER_TOKEN"
_MANUAL_TOKEN = "PIXIVFLOW_REFETCH_TOKEN"

TRIGGER_SECURITY: list[SecurityRequirement] = [{"triggerToken": []}]
MANUAL_SECURITY: list[SecurityRequirement] = [{"manualToken": []}]
_scheme = partial(SecurityScheme, "http", scheme="bearer")
SECURITY_SCHEMES: dict[str, SecurityScheme | Reference] = {
    "triggerToken": _scheme(f"`trigger.token`, else {_TRIGGER_TOKEN}."),
    "manualToken": _scheme(f"{_MANUAL_TOKEN}."),
    "adminToken": _scheme(f"{ADMIN_TOKEN}."),
    "adminPassword": _scheme(f"{ADMIN_TOKEN} as the password of any user.", scheme="basic"),
    "readToken": _scheme(f"{READ_TOKEN}."),
    "readPassword": _scheme(f"{READ_TOKEN} as the password of any user.", scheme="basic"),
}


def require_trigger_token(headers: Mapping[str, str], runtime: Runtime) -> None:
    runtime.reread_secrets()
    require_token(headers, runtime.config.scheduler_runtime.trigger.token, setting=_TRIGGER_TOKEN)


def require_manual_token(headers: Mapping[str, str], runtime: Runtime) -> None:
    runtime.reread_secrets()
    require_token(headers, runtime.env.get(_MANUAL_TOKEN), setting=_MANUAL_TOKEN)


def require_any_token(headers: Mapping[str, str], runtime: Runtime) -> None:
    statuses = set()
    for require in (require_trigger_token, require_manual_token, require_read_token):
        try:
            return require(headers, runtime)
        except Refusal as refusal:
            statuses.add(refusal.status)
    if statuses == {503}:
        raise Refusal(503, "this route is off until one of the tokens is set")
    raise Refusal(401, "send any of the tokens as Authorization: Bearer <token>", CHALLENGE)
