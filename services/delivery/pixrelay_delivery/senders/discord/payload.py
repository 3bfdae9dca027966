"""Builds the JSON of a message. No I/O."""

from collections.abc import Callable, Sequence

from pixrelay_delivery.senders.base import Posting
from pixrelay_delivery.senders.chats import files_of, is_hidden, one_line, reminder
from pixrelay_delivery.senders.discord import plan
from pixrelay_delivery.senders.discord.markdown import cut, escaped
from pixrelay_shared.config.routes.discord import DiscordRoute
from pixrelay_shared.config.templates import TEMPLATE_VARIABLES, render
from pixrelay_shared.events.request import DeliveryRequested

Json = dict[str, object]

# With the footer these stay under 6,000, which is the limit for all the text of a message's embeds.
_LONGEST_TITLE = _LONGEST_AUTHOR = 256
_LONGEST_DESCRIPTION = 4096
_LONGEST_CONTENT = 2000
_LONGEST_THREAD_NAME = 100
_PIXIV_BLUE = 0x0096FA
_SUPPRESS_EMBEDS = 4
_EMBEDDABLE = (".jpg", ".jpeg", ".png", ".webp", ".gif")


def payload(posting: Posting, route: DiscordRoute, names: Sequence[str]) -> Json:
    """`names` are those of the message's uploads, in order."""
    request, hidden = posting.request, is_hidden(posting.request, route.spoiler)
    spoiler = {"is_spoiler": True} if hidden else {}  # the name's prefix is the older way
    message: Json = {
        "allowed_mentions": {"parse": []},
        "attachments": [{"id": id, "filename": name, **spoiler} for id, name in enumerate(names)],
    }
    if route.thread_name and not own_thread(posting, route):
        message["thread_name"] = thread_name(request, route.thread_name)
    if posting.message.kind == plan.PAGES:
        content = render(reminder(posting), _variables(request, escaped))
        return message | {"content": cut(content, _LONGEST_CONTENT), "flags": _SUPPRESS_EMBEDS}
    # An embed shows its picture even if that is marked as a spoiler.
    shown = [] if hidden else [name for name in names if name.endswith(_EMBEDDABLE)]
    pictures = [{"image": {"url": f"attachment://{n}"}} for n in shown[: plan.MOST_IN_AN_EMBED]]
    head, (first, *others) = embed(request, route), pictures or [{}]
    return message | {"embeds": [head | first, *({"url": head["url"]} | each for each in others)]}


def embed(request: DeliveryRequested, route: DiscordRoute) -> Json:
    """The embed without its pictures. Discord reads Markdown only in its title and description."""
    work, plain = request.work, _variables(request, one_line)
    caption = render(route.caption, _variables(request, escaped)).strip()
    author = {"name": cut(plain["author"], _LONGEST_AUTHOR)}
    if work.author_id:
        author["url"] = f"https://www.pixiv.net/users/{work.author_id}"
    parts: Json = {
        "title": cut(escaped(plain["displayTitle"]), _LONGEST_TITLE) or _untitled(request),
        "url": plain["link"],
        "author": author if author["name"] else None,
        "description": cut(caption, _LONGEST_DESCRIPTION),
        "color": _PIXIV_BLUE,
        "footer": {"text": _footer(request)},
        "timestamp": work.created and work.created.isoformat(),
    }
    return {key: value for key, value in parts.items() if value}


def thread_name(request: DeliveryRequested, template: str) -> str:
    name = one_line(render(template, _variables(request, one_line)))
    return cut(name, _LONGEST_THREAD_NAME) or _untitled(request)


def own_thread(posting: Posting, route: DiscordRoute) -> str | None:
    """The forum's post that the work has opened, which has the id of its first message.

    If that message's answer was lost, the next one opens a post for the rest.
    """
    return next((ids[0] for ids in posting.earlier if ids), None) if route.thread_name else None


def _variables(request: DeliveryRequested, as_text: Callable[[str], str]) -> dict[str, str]:
    own = {"idempotencyKey": request.idempotency_key, "workTags": ", ".join(request.work.tags)}
    known = request.parcel.variables | own
    values = {name: as_text(known.get(name, "")) for name in TEMPLATE_VARIABLES}
    return values | {"link": known["link"]}  # ours, and meant to be a link


def _footer(request: DeliveryRequested) -> str:
    pages, variables = len(files_of(request)), request.parcel.variables
    rating = variables.get("xRestrictLabel") if is_hidden(request, "auto") else None
    return " · ".join(filter(None, ("Pixiv", rating, f"{pages}P" if pages > 1 else None)))


def _untitled(request: DeliveryRequested) -> str:
    return f"Pixiv {request.work.id}"
