"""What `pixrelay doctor` says of a telegramChannel route."""

import pytest

from pixrelay_delivery.senders.checkup import Checkup
from pixrelay_delivery.senders.telegram_channel.sender import TelegramChannelSender
from pixrelay_delivery.senders.transport import Transport
from tests.delivery.bench import config_with
from tests.support.memory import memory_runtime
from tests.support.telegram import GROUP_ID, PERSON_ID, SUPERGROUP_ID, TOKEN

GROUP = {"chatId": str(GROUP_ID)}
MEMBER = {"status": "member"}


@pytest.mark.parametrize(
    ("keys", "state", "statuses", "words"),
    [
        ({}, {}, "ok ok ok", "@rig_bot"),
        ({"chatId": str(PERSON_ID)}, {}, "ok ok ok", "may post"),
        (GROUP, MEMBER, "ok ok ok", "may post"),
        (GROUP, {"forbidden": {"can_send_photos"}}, "ok ok ok", "may post"),
        ({}, {"token": "1000:another"}, "failure", "@BotFather"),
        ({"chatId": "@nobody"}, {}, "ok failure", "chatId"),
        ({}, MEMBER, "ok ok failure", "administrator"),
        ({}, {"forbidden": {"can_post_messages"}}, "ok ok failure", "administrator"),
        (GROUP, {"status": "left"}, "ok ok failure", "its status there is left"),
        (GROUP, MEMBER | {"forbidden": {"can_send_photos"}}, "ok ok failure", "send photos"),
        (GROUP, MEMBER | {"forbidden": {"can_send_documents"}}, "ok ok ok warning", "a novel"),
        (GROUP, {"is_moved": True}, "ok warning ok ok", str(SUPERGROUP_ID)),
        ({"threadId": 7}, {}, "ok ok failure", "no topics"),
        ({"chatId": str(SUPERGROUP_ID), "threadId": 7}, {}, "ok ok ok unknown", "threadId"),
    ],
)
async def test_it_checks_the_token_the_chat_and_the_right_and_posts_nothing(
    telegram, keys, state, statuses, words
):
    setup, findings = memory_runtime(config_with(telegram.route(**keys))), []
    transport = Transport(setup)
    checkup = Checkup("bot", setup, transport, lambda *finding: findings.append(finding))
    vars(telegram).update(state)

    await TelegramChannelSender.examine(setup.config.delivery.targets["bot"], checkup)
    await transport.close()

    assert [status for status, _, _ in findings] == statuses.split()
    assert words in str(findings)
    assert TOKEN.partition(":")[2] not in str(findings)
    assert all(method.startswith("get") for method, _ in telegram.calls)
