"""The telegramChannel route, which posts through a bot with no review."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated, ClassVar, Self
from unicodedata import normalize

from msgspec.structs import replace

from pixrelay_shared.config import pasted
from pixrelay_shared.config.problems import Findings
from pixrelay_shared.config.routes.base import BaseRoute, Spoiler
from pixrelay_shared.config.section import SECRET, Shape, Url, Within
from pixrelay_shared.config.templates import check_templates
from pixrelay_shared.config.variables import UnsetVariable, expand, references

_USERNAME = r"[A-Za-z]\w{3,31}"
_SITE = r"(?i:(?:https?://)?(?:www\.)?t(?:elegram)?\.me)"
_PUBLIC_CHAT = re.compile(rf"(?:@|{_SITE}/(?:s/)?(?!joinchat))?({_USERNAME})(?:/\d+)*/?", re.ASCII)
_PRIVATE_CHAT = re.compile(rf"{_SITE}/c/(\d{{1,13}})(?:/\d+)*/?", re.ASCII)
_DASH = re.compile("^[\u2010-\u2015\u2212]")
_CHANNEL_IDS_START = -(10**12)


def _plain(text: str) -> str:
    return normalize("NFKC", pasted.unquoted(text))


def _token(text: str) -> str:
    return _plain(text).removeprefix("bot")  # as it stands in a URL


def _chat(text: str) -> str:
    """Read a chat's id, its username, or a link to it or to one of its messages."""
    text = _DASH.sub("-", _plain(text)).partition("?")[0]
    if private := _PRIVATE_CHAT.fullmatch(text):
        return str(_CHANNEL_IDS_START - int(private[1]))
    public = _PUBLIC_CHAT.fullmatch(text)
    return f"@{public[1].lower()}" if public else text


BOT_TOKEN = Shape(
    lambda text: references(text) or re.fullmatch(r"\d+:[\w-]{20,}", text, re.ASCII),
    "a bot's token from @BotFather, such as 123456:ABC…",
    _token,
)
CHAT = Shape(
    lambda text: references(text) or re.fullmatch(rf"-?[1-9]\d*|@{_USERNAME}", text, re.ASCII),
    "a chat's @name, its id, or the link of one of its posts, which an invite link is not",
    _chat,
)


class TelegramChannelRoute(BaseRoute, frozen=True, kw_only=True, tag="telegramChannel"):
    """A route that posts each work to a channel, a group or a person, through the Bot API."""

    shows_covers: ClassVar[bool] = True

    bot_token: Annotated[str, BOT_TOKEN, SECRET]
    chat_id: Annotated[str, CHAT, SECRET]  # no secret, but only those may hold a `${NAME}`
    thread_id: Annotated[int | None, Within(1)] = None
    caption: str = "{{displayTitle}}\n{{author}}\n{{workTags}}\n{{link}}"
    spoiler: Spoiler = "auto"
    originals: bool = False
    api_base_url: Url = "https://api.telegram.org"

    @property
    def address(self) -> str:
        # Without the token: a chat that gets another bot has still seen its works.
        return f"{self.api_base_url}/{self.chat_id}?thread={self.thread_id or ''}"

    def moved_to(self, chat: str) -> Self:
        return replace(self, chat_id=chat)

    def takes_archives(self, env: Mapping[str, str]) -> bool:
        return False

    def check(self, path: str, findings: Findings) -> None:
        super().check(path, findings)
        check_templates({"caption": self.caption}, path, findings)

    def misfits(self, env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        for key, template, shape in (
            ("botToken", self.bot_token, BOT_TOKEN),
            ("chatId", self.chat_id, CHAT),
        ):
            with suppress(UnsetVariable):
                if (text := expand(template, env)) and filled(text, shape) is None:
                    yield key, f"must be {shape.expected}"


def filled(text: str, shape: Shape) -> str | None:
    """Tidy the value of a key whose variables are filled in. None if it does not fit."""
    text = shape.tidy(text)
    return text if shape.fits(text) and not references(text) else None
