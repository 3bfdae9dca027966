"""A discord route's webhook, with its variables expanded."""

from importlib.metadata import version

import httpx

from pixrelay_delivery.senders import endpoints
from pixrelay_delivery.senders.transport import Setup
from pixrelay_shared.config.routes.discord import WEBHOOK_PATH, DiscordRoute
from pixrelay_shared.errors import PixrelayError

# The URL that Discord gives out names no version, and so gets one whose waits are in milliseconds.
_API_VERSION = "v10"
# Discord may block a client that does not name itself in this form.
HEADERS = {"User-Agent": f"DiscordBot (pixrelay, {version('pixrelay')})"}


class Webhook:
    """Its URLs hold the token. Raises a `PixrelayError` if the route's `url` is no webhook's."""

    def __init__(self, route: DiscordRoute, setup: Setup) -> None:
        given = endpoints.resolve_url("url", route.url, setup.env)
        self.url_remedy = endpoints.fix_hint("url", route.url)
        flaw, path = route.url_flaw(str(given)), WEBHOOK_PATH.fullmatch(given.path)
        if flaw or not path:
            raise PixrelayError(f"its url {flaw}", remedy=self.url_remedy)
        self.url = given.copy_with(
            path=f"{path['api']}/{_API_VERSION}{path['webhook']}", query=None, fragment=None
        )
        self.thread_id: str | None = route.thread_id or given.params.get("thread_id")
        self.redact = endpoints.redactor_for(route, setup)

    def posting_url(self, thread_id: str | None) -> httpx.URL:
        """Without `wait`, Discord answers 204 even for a message that it did not save."""
        thread = {"thread_id": thread_id} if thread_id else {}
        return self.url.copy_with(params={"wait": "true"} | thread)
