"""What the senders to chat services do alike, so that a work reads the same in each."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TypeVar

from pixrelay_delivery.senders import attachments
from pixrelay_delivery.senders.attachments import Attachment
from pixrelay_delivery.senders.base import Posting
from pixrelay_delivery.senders.pictures.fitting import CannotScale
from pixrelay_shared.config.routes.base import Spoiler
from pixrelay_shared.deliveries.results import Blocked, Failed, misconfigured
from pixrelay_shared.events.delivery import Answer
from pixrelay_shared.events.request import DeliveryRequested

T = TypeVar("T")

UPLOAD_TIMEOUT_S = 180
PROBE_TIMEOUT_S = 10
_SCALING_TIMEOUT_S = 110  # with the upload, under the 5 minutes that a message has
_NOT_FOR_A_LINE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")


def is_hidden(request: DeliveryRequested, spoiler: Spoiler) -> bool:
    is_restricted = request.parcel.variables.get("spoiler") == "true"
    return spoiler == "always" or (spoiler == "auto" and is_restricted)


def files_of(request: DeliveryRequested) -> list[Attachment]:
    """The files that are posted. What follows a novel's text is there for another route."""
    return attachments.of(request)[: 1 if request.work.type == "novel" else None]


def groups(
    files: Sequence[Attachment], fits: Callable[[list[Attachment]], bool]
) -> Iterator[list[Attachment]]:
    """Split the files, in order, into the longest runs that fit. One file alone always does."""
    group: list[Attachment] = []
    for each in files:
        if group and not fits([*group, each]):
            yield group
            group = []
        group.append(each)
    if group:
        yield group


def pages_label(group: Sequence[Attachment]) -> str:
    first, last = group[0].index + 1, group[-1].index + 1
    return f"page {first}" if first == last else f"pages {first} to {last}"


def reminder(posting: Posting) -> str:
    """Return a template that names the work in a later message, since others may post between."""
    total, pages = len(posting.request.parcel.files), posting.message.files
    if posting.request.work.type == "novel" or total == 1:
        return "{{displayTitle}}"
    span = "–".join(dict.fromkeys(str(page + 1) for page in (pages[0], pages[-1])))
    return f"{{{{displayTitle}}}} ({span}/{total})"


def one_line(text: str) -> str:
    """Drop from Pixiv's text what would break the line, or reverse the text after it."""
    return _NOT_FOR_A_LINE.sub(" ", text).strip()


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def utf16_start(text: str, units: int) -> str:
    return text.encode("utf-16-le")[: 2 * max(units, 0)].decode("utf-16-le", errors="ignore")


async def scaled_in_time(scaling: Awaitable[T]) -> T | Blocked | Failed:
    """Await a message's pictures. If this machine cannot scale them, that is the result."""
    try:
        async with asyncio.timeout(_SCALING_TIMEOUT_S):
            return await scaling
    except CannotScale as error:
        return misconfigured(error)
    except TimeoutError:
        slow = f"the pictures were not ready in {_SCALING_TIMEOUT_S} s"
        return Failed(Answer(code="timeout", message=slow), may_have_arrived=False)
