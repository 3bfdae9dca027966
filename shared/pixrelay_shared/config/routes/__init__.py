"""The types of route. A route is a place that works are delivered to.

To add a type, write its module here, add it to `Route`, and give the delivery service a folder
of the module's name under `senders/`. Other code asks a route through the methods of `BaseRoute`.
"""

from collections.abc import Iterable
from typing import get_args

from pixrelay_shared.config.routes.base import BaseRoute, UploadLimits
from pixrelay_shared.config.routes.discord import DiscordRoute
from pixrelay_shared.config.routes.multipart import MultipartRoute
from pixrelay_shared.config.routes.telegram import TelegramRoute
from pixrelay_shared.config.routes.telegram_channel import TelegramChannelRoute
from pixrelay_shared.config.routes.webhook import WebhookRoute

Route = MultipartRoute | WebhookRoute | TelegramRoute | TelegramChannelRoute | DiscordRoute

ROUTE_TYPES: dict[str, type[BaseRoute]] = {each.type_name(): each for each in get_args(Route)}


def upload_limits(type_names: Iterable[str]) -> UploadLimits | None:
    """Return the strictest limits among these types of route, or None if they have none."""
    names = set(type_names)
    limits = [each for name, t in ROUTE_TYPES.items() if name in names and (each := t.limits)]
    if not limits:
        return None
    return UploadLimits(
        receiver=" or ".join(each.receiver for each in limits),
        max_files=min(each.max_files for each in limits),
        max_file_bytes=min(each.max_file_bytes for each in limits),
        max_total_bytes=min(each.max_total_bytes for each in limits),
    )
