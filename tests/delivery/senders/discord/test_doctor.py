"""What `pixrelay doctor` says of a discord route."""

import msgspec
import pytest

from pixrelay_delivery.senders.checkup import Checkup
from pixrelay_delivery.senders.discord.sender import DiscordSender
from pixrelay_delivery.senders.transport import Transport
from pixrelay_shared.config.routes.discord import DiscordRoute
from tests.delivery.bench import config_with
from tests.support.discord import CHANNEL_ID, THREAD_ID, TOKEN
from tests.support.memory import memory_runtime
from tests.support.receiver import Reply


@pytest.mark.parametrize(
    ("keys", "state", "statuses", "words"),
    [
        ({}, {}, ["ok"], f'its webhook "Pictures", of the channel {CHANNEL_ID}'),
        ({}, {"is_deleted": True}, ["failure"], "Copy Webhook URL"),
        ({}, {"token": "another"}, ["failure"], "refused its webhook's token"),
        ({}, {"answer_to": lambda _: Reply(200, b"<html>")}, ["failure"], "does not answer as"),
        ({"threadId": THREAD_ID}, {}, ["ok", "unknown"], "its thread is open"),
        ({"threadId": THREAD_ID}, {"threads": {}}, ["ok", "failure"], "Copy Link"),
        ({"threadId": CHANNEL_ID}, {}, ["ok", "failure"], "not of a thread"),
        ({"threadName": "{{title}}"}, {}, ["ok", "unknown"], "is a forum"),
    ],
)
async def test_it_only_reads_and_shows_no_token(discord, keys, state, statuses, words):
    route = msgspec.convert(discord.route(**keys), DiscordRoute)
    vars(discord).update(state)
    setup, findings = memory_runtime(config_with(None)), []
    transport = Transport(setup)
    checkup = Checkup("bot", setup, transport, lambda *finding: findings.append(finding))

    await DiscordSender.examine(route, checkup)
    await transport.close()

    assert [status for status, _, _ in findings] == statuses
    assert words in " ".join(findings[-1])
    assert {method for method, _ in discord.requests} == {"GET"}
    assert TOKEN not in str(findings)
