"""Fixtures for every test. They are written in tests/support."""

from tests.support.isolation import isolated
from tests.support.receiver import receiver
from tests.support.servers import database_url, namespace, nats_url
from tests.support.telepost import telepost

__all__ = ["database_url", "isolated", "namespace", "nats_url", "receiver", "telepost"]
