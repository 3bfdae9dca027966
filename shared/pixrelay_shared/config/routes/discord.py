"""The discord route, and the advice for a route of another type that points at Discord."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated, ClassVar
from urllib.parse import parse_qs, urlsplit

from pixrelay_shared.config.problems import Findings
from pixrelay_shared.config.routes.base import BaseRoute, Spoiler
from pixrelay_shared.config.section import Shape, Url
from pixrelay_shared.config.templates import check_templates
from pixrelay_shared.config.variables import UnsetVariable, expand, references

# The host is left open, since a webhook may be reached through a relay.
WEBHOOK_PATH = re.compile(
    r"(?P<api>.*/api)(?:/v\d+)?(?P<webhook>/webhooks/\d+/(?P<token>[\w.-]+))/?", re.ASCII
)
COPY_THE_URL = "Edit Channel > Integrations > Webhooks > Copy Webhook URL"

_DISCORD_HOST = re.compile(r"(?:\w+\.)?discord(?:app)?\.com")
_THREAD_LINK = re.compile(r"https://[\w.]+/channels/\d+/(?:\d+/threads/)?(\d+)/?", re.ASCII)


def _thread_id(text: str) -> str:
    link = _THREAD_LINK.fullmatch(text.strip())
    return link[1] if link else text.strip()


_THREAD = Shape(
    re.compile(r"[1-9]\d{16,19}", re.ASCII).fullmatch,
    "a thread's id of 17 to 20 digits, or its link",
    _thread_id,
)


class DiscordRoute(BaseRoute, frozen=True, kw_only=True, tag="discord"):
    """A route that posts each work as an embed, through a channel's webhook."""

    shows_covers: ClassVar[bool] = True

    url: Url
    thread_id: Annotated[str | None, _THREAD] = None
    thread_name: str | None = None
    caption: str = "{{workTags}}"
    spoiler: Spoiler = "auto"

    @property
    def address(self) -> str:
        # Two threads are two destinations, though one webhook posts to both.
        return f"{self.url}?thread_id={self.thread_id}" if self.thread_id else self.url

    def takes_archives(self, env: Mapping[str, str]) -> bool:
        return False

    def check(self, path: str, findings: Findings) -> None:
        super().check(path, findings)
        templates = {"caption": self.caption, "threadName": self.thread_name or ""}
        check_templates(templates, path, findings)
        if self.thread_id and self.thread_name:
            findings.error(
                f"{path}.threadName",
                "opens a new thread for each work, which contradicts threadId; keep one of them",
            )
        if not references(self.url) and (flaw := self.url_flaw(self.url)):
            findings.error(f"{path}.url", flaw)

    def misfits(self, env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        with suppress(UnsetVariable):
            if flaw := self.url_flaw(expand(self.url, env)):
                yield "url", flaw

    def url_flaw(self, url: str) -> str | None:
        """Say why the route cannot post to `url`, which is its own with the variables filled in."""
        try:
            parts = urlsplit(url.strip())
        except ValueError:
            return None  # what is no URL at all is reported for every type of route
        if not parts.hostname:
            return None
        if not WEBHOOK_PATH.fullmatch(parts.path):
            return f"does not end in /api/webhooks/ID/TOKEN; in Discord, use {COPY_THE_URL}"
        named = parse_qs(parts.query).get("thread_id")
        if named and (self.thread_name or self.thread_id not in (None, *named)):
            key = "threadName" if self.thread_name else "threadId"
            return f"has a thread_id, which contradicts {key}; keep one of them"
        return None


def advise_on_discord(
    route: BaseRoute, env: Mapping[str, str], path: str, findings: Findings
) -> None:
    """Warn about a route of another type whose `url` is a Discord webhook."""
    with suppress(UnsetVariable, ValueError):
        url = urlsplit(expand(route.urls().get("url", ""), env).strip())
        is_webhook = _DISCORD_HOST.fullmatch(url.hostname or "") and WEBHOOK_PATH.match(url.path)
        if is_webhook and not isinstance(route, DiscordRoute):
            findings.warn(
                f"{path}.type",
                f"is {route.type_name()}, but the url is a Discord webhook, which takes only "
                'messages of its own form; use "type": "discord"',
            )
