"""Fixtures and options for every test. They are written in tests/support."""

import gc

from tests.support.deployment import deployment, embedded_deployment, pixiv
from tests.support.discord import discord
from tests.support.isolation import isolated
from tests.support.pgbouncer import start_pgbouncer
from tests.support.receiver import receiver
from tests.support.rules import pytest_addoption, pytest_configure, pytest_runtest_setup
from tests.support.secured_nats import start_nats
from tests.support.servers import database_url, namespace, nats_url, old_nats
from tests.support.telegram import telegram
from tests.support.telepost import telepost
from tests.support.world import world

gc.set_threshold(20_000)  # as the command does

__all__ = [
    "database_url",
    "deployment",
    "discord",
    "embedded_deployment",
    "isolated",
    "namespace",
    "nats_url",
    "old_nats",
    "pixiv",
    "pytest_addoption",
    "pytest_configure",
    "pytest_runtest_setup",
    "receiver",
    "start_nats",
    "start_pgbouncer",
    "telegram",
    "telepost",
    "world",
]
