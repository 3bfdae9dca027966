import inspect

import pytest

from pixrelay_delivery.senders.base import BaseSender, sender_class
from pixrelay_shared.config.routes import ROUTE_TYPES


@pytest.mark.parametrize("route_type", ROUTE_TYPES.values())
def test_every_type_of_route_has_a_complete_sender(route_type):
    sender = sender_class(route_type)

    assert issubclass(sender, BaseSender)
    assert not inspect.isabstract(sender)
