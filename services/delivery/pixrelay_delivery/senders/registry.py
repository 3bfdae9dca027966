"""Finds the sender of a type of route by its name, so that there is no list to keep."""

from importlib import import_module
from typing import Any

from pixrelay_delivery.senders.base import Sender
from pixrelay_shared.config.routes.base import BaseRoute


def sender_class(route_type: type[BaseRoute]) -> type[Sender[Any]]:
    """`WebhookRoute` in `routes/webhook.py` has `WebhookSender` in `senders/webhook/sender.py`."""
    folder = route_type.__module__.rpartition(".")[2]
    module = import_module(f"{__package__}.{folder}.sender")
    found: type[Sender[Any]] = getattr(module, f"{route_type.__name__.removesuffix('Route')}Sender")
    return found
