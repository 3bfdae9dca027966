"""The `alerts` block: where to report faults, on a way that does not need TelePost."""

import re
from typing import Annotated

from msgspec import field

from pixrelay_shared.config.section import SECRET, NonNegative, OptionalUrl, Section, Shape
from pixrelay_shared.config.variables import references

# Only Apprise knows the rest, and loading it is left to `config check` and `doctor`.
_APPRISE_URL = Shape(
    lambda text: references(text) or re.match(r"[A-Za-z0-9]+://", text),
    "an Apprise URL, such as ntfy://TOPIC, or hold a ${VARIABLE}",
    str.strip,
)


class Alerts(Section, frozen=True, kw_only=True):
    """The alert services and the heartbeat."""

    apprise_urls: Annotated[tuple[Annotated[str, _APPRISE_URL, SECRET], ...], SECRET] = field(
        default=(), name="urls"
    )
    after_ms: NonNegative = 300_000
    heartbeat_url: OptionalUrl = None

    @property
    def is_on(self) -> bool:
        return bool(self.apprise_urls or self.heartbeat_url)
