"""A telegramChannel route's bot and chat, with its variables expanded."""

from collections.abc import Mapping

import httpx

from pixrelay_delivery.senders.endpoints import fix_hint, redactor_for, resolve_url
from pixrelay_delivery.senders.transport import Setup
from pixrelay_shared.config import expand
from pixrelay_shared.config.routes.telegram_channel import (
    BOT_TOKEN,
    CHAT,
    TelegramChannelRoute,
    filled,
)
from pixrelay_shared.config.section import Shape
from pixrelay_shared.errors import PixrelayError


class Bot:
    """Its URLs hold the token. Raises a `PixrelayError` if a key's value cannot be right."""

    def __init__(self, route: TelegramChannelRoute, setup: Setup) -> None:
        self.route = route
        self.server = resolve_url("apiBaseUrl", route.api_base_url, setup.env)
        self._token = _resolve("botToken", route.bot_token, BOT_TOKEN, setup.env)
        self.chat = _resolve("chatId", route.chat_id, CHAT, setup.env)
        self.id, _, secret = self._token.partition(":")
        self.redact = redactor_for(route, setup, also=[secret])

    def url(self, method: str, **query: str) -> httpx.URL:
        # Other clients' settings end in `/bot`.
        base = self.server.path.rstrip("/").removesuffix("/bot")
        return self.server.copy_with(path=f"{base}/bot{self._token}/{method}", params=query or None)


def _resolve(key: str, template: str, shape: Shape, env: Mapping[str, str]) -> str:
    if value := filled(expand(template, env), shape):
        return value
    raise PixrelayError(f"its {key} must be {shape.expected}", remedy=fix_hint(key, template))
