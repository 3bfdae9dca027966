"""Signs a post as Standard Webhooks specifies, with symmetric `v1` signatures."""

import hmac
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from urllib.parse import quote

from pixrelay_delivery.senders.endpoints import fix_hint
from pixrelay_shared.config import expand
from pixrelay_shared.config.subscriptions import SECRET_FORM, signing_key, split_secrets
from pixrelay_shared.errors import PixrelayError


def signing_keys(templates: Sequence[str], env: Mapping[str, str]) -> list[bytes]:
    """Expand and decode the secrets. An empty variable adds none, as after a rotation."""
    keys = []
    for template in templates:
        for secret in split_secrets(expand(template, env)):
            if (key := signing_key(secret)) is None:
                problem = f"its secret is not {SECRET_FORM}"
                raise PixrelayError(problem, remedy=fix_hint("secret", template))
            keys.append(key)
    if not keys:
        raise PixrelayError("its secret is empty", remedy=fix_hint("secret", " ".join(templates)))
    return keys


def signed_headers(id: str, now: datetime, body: bytes, keys: Iterable[bytes]) -> dict[str, str]:
    """Return the three headers. There is one signature for each key, and any of them suffices."""
    id, timestamp = quote(id, safe=""), int(now.timestamp())
    content = f"{id}.{timestamp}.".encode() + body
    signatures = (b64encode(hmac.digest(key, content, "sha256")).decode() for key in keys)
    return {
        "webhook-id": id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": " ".join(f"v1,{each}" for each in signatures),
    }
