"""Fixtures for every test. They are written in tests/support."""

from tests.support.deployment import deployment, embedded_deployment, pixiv
from tests.support.isolation import isolated
from tests.support.receiver import receiver
from tests.support.servers import database_url, namespace, nats_url
from tests.support.telepost import telepost
from tests.support.world import world

__all__ = [
    "database_url",
    "deployment",
    "embedded_deployment",
    "isolated",
    "namespace",
    "nats_url",
    "pixiv",
    "receiver",
    "telepost",
    "world",
]
