"""Gets a message's files ready: within Discord's size, and under names that it leaves alone."""

import re
from contextlib import AsyncExitStack

from msgspec.structs import replace

from pixrelay_delivery.senders import attachments, chats
from pixrelay_delivery.senders.base import Posting
from pixrelay_delivery.senders.discord.plan import MOST_FILE_BYTES, allowance
from pixrelay_delivery.senders.pictures.fitting import fitted_pages
from pixrelay_delivery.senders.pictures.limits import PictureLimits, Unfit
from pixrelay_delivery.senders.uploads import Upload, stored
from pixrelay_shared.config.routes.discord import DiscordRoute
from pixrelay_shared.deliveries.results import Rejected
from pixrelay_shared.eventlog.files import FileStore
from pixrelay_shared.events.values import Failure

_EXTENSION = re.compile(r"\.[a-z0-9]{1,5}\Z")


async def uploads(
    posting: Posting, route: DiscordRoute, store: FileStore, held: AsyncExitStack
) -> list[Upload] | Rejected:
    """The uploads can be read until `held` closes. Raises what `fitted_pages` raises."""
    request, parcel = posting.request, posting.request.parcel
    spoiler = "SPOILER_" if chats.is_hidden(request, route.spoiler) else ""

    def named(upload: Upload, ending: str) -> Upload:
        # In plain ASCII, since an embed does not find a file that Discord has renamed.
        extension = "".join(_EXTENSION.findall(upload.name.lower()))
        return replace(upload, name=f"{spoiler}{request.work.id}{ending}{extension}")

    ready, offered = [], attachments.of(request)
    if parcel.cover and parcel.cover.size <= MOST_FILE_BYTES:
        ready.append(named(stored(store, parcel.cover), "_cover"))
    for index in posting.message.files:
        each = offered[index]
        upload: Upload | Unfit = stored(store, each.file)
        if each.file.size > MOST_FILE_BYTES:
            limits = PictureLimits(max_bytes=allowance(each), animated=each.mime == "image/gif")
            [upload] = await held.enter_async_context(fitted_pages(store, parcel, [index], limits))
        if isinstance(upload, Unfit):
            detail = f"file {index + 1} is over Discord's 10 MiB and cannot be scaled: {upload}"
            return Rejected(
                Failure("delivery_failed", detail, "Discard the delivery, or retry it.")
            )
        ready.append(named(upload, f"_{index + 1}" if len(offered) > 1 else ""))
    return ready
