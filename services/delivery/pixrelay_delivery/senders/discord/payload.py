"""Builds the JSON of a message, and names its files."""

import re
from collections.abc import Callable, Sequence

from pixrelay_delivery.senders.discord.markdown import cut, escaped, one_line
from pixrelay_delivery.senders.discord.plan import is_hidden
from pixrelay_shared.config.routes.discord import DiscordRoute
from pixrelay_shared.config.templates import TEMPLATE_VARIABLES, render
from pixrelay_shared.events.request import DeliveryRequested

Json = dict[str, object]

# With the footer these stay under 6,000, which is the limit for all the text of a message's embeds.
_MAX_TITLE = _MAX_AUTHOR = 256
_MAX_DESCRIPTION = 4096
_MAX_THREAD_NAME = 100
_PIXIV_BLUE = 0x0096FA
_EXTENSION = re.compile(r"\.[a-z0-9]{1,5}\Z")
_EMBEDDABLE = (".jpg", ".jpeg", ".png", ".webp", ".gif")


def file_name(request: DeliveryRequested, index: int, stored_name: str) -> str:
    """Name an upload in plain ASCII, since an embed finds no file that Discord has renamed."""
    spoiler = "SPOILER_" if is_hidden(request) else ""
    page = f"_{index + 1}" if request.work.type == "illustration" else ""
    extension = "".join(_EXTENSION.findall(stored_name.lower()))
    return f"{spoiler}{request.work.id}{page}{extension}"


def files_only(request: DeliveryRequested, names: Sequence[str]) -> Json:
    """What every message has. The flag and the name's prefix are two ways to mark a spoiler."""
    spoiler = {"is_spoiler": True} if is_hidden(request) else {}
    return {
        "allowed_mentions": {"parse": []},
        "attachments": [{"id": id, "filename": name, **spoiler} for id, name in enumerate(names)],
    }


def with_embed(request: DeliveryRequested, route: DiscordRoute, names: Sequence[str]) -> Json:
    """An embed ignores a picture's spoiler, so the pictures of an R-18 work stay out of it."""
    head = embed(request, route)
    shown = [] if is_hidden(request) else [name for name in names if name.endswith(_EMBEDDABLE)]
    first, *others = [{"image": {"url": f"attachment://{name}"}} for name in shown] or [{}]
    link = {"url": head["url"]} if "url" in head else {}
    embeds = [head | first, *(link | picture for picture in others)]
    return files_only(request, names) | {"embeds": embeds}


def thread_name(request: DeliveryRequested, template: str) -> str:
    name = one_line(render(template, _variables(request, one_line)))
    return cut(name, _MAX_THREAD_NAME) or _untitled(request)


def embed(request: DeliveryRequested, route: DiscordRoute) -> Json:
    """The embed without its pictures."""
    work, plain = request.work, _variables(request, one_line)
    caption = render(route.caption, _variables(request, escaped)).strip()
    author = {"name": cut(plain["author"], _MAX_AUTHOR)}
    if work.author_id:
        author["url"] = f"https://www.pixiv.net/users/{work.author_id}"
    parts: Json = {
        "title": cut(escaped(plain["displayTitle"]), _MAX_TITLE) or _untitled(request),
        "url": plain["link"],
        "author": author if author["name"] else None,
        "description": cut(caption, _MAX_DESCRIPTION),
        "color": _PIXIV_BLUE,
        "footer": {"text": _footer(request)},
        "timestamp": work.created and work.created.isoformat(),
    }
    return {key: value for key, value in parts.items() if value}


def _variables(request: DeliveryRequested, as_text: Callable[[str], str]) -> dict[str, str]:
    work, given = request.work, request.parcel.variables
    title = given.get("title", work.title)
    known = {"title": title, "displayTitle": title, "author": work.author} | given
    known |= {"idempotencyKey": request.idempotency_key, "workTags": ", ".join(work.tags)}
    values = {name: as_text(known.get(name, "")) for name in TEMPLATE_VARIABLES}
    return values | {"link": known.get("link", "")}  # ours, and meant to be a link


def _footer(request: DeliveryRequested) -> str:
    pages = len(request.parcel.files) if request.work.type == "illustration" else 0
    rating = request.parcel.variables.get("xRestrictLabel") if is_hidden(request) else None
    return " · ".join(filter(None, ("Pixiv", rating, f"{pages}P" if pages > 1 else None)))


def _untitled(request: DeliveryRequested) -> str:
    return f"Pixiv {request.work.id}"
