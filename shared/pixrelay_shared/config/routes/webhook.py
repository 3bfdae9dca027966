from typing import Annotated, Literal

from msgspec import field

from pixrelay_shared.config.routes.base import BaseRoute, Capabilities
from pixrelay_shared.config.section import SECRET, Headers, Limit, Positive, Url


class WebhookRoute(BaseRoute, frozen=True, kw_only=True, tag="webhook"):
    """A route that posts each work as one JSON message."""

    url: Url
    token: Annotated[str | None, SECRET] = None
    headers: Headers = field(default_factory=dict)
    signing_secret: Annotated[str | None, SECRET] = None
    media_transport: Literal["reference", "base64"] = "reference"
    max_inline_bytes: Limit = None
    timeout_ms: Positive = 30_000
    deduplicates: bool = True
    capabilities: Capabilities = Capabilities()

    @property
    def address(self) -> str:
        return self.url
