"""A notificationUrl that is not TelePost's."""

import pytest

from pixrelay.doctor.routes import check_routes
from pixrelay.hosting.settings import Settings
from pixrelay_shared.config import load_config
from pixrelay_shared.config.advice import blind_spots
from tests.delivery.bench import config_with
from tests.support.receiver import Receiver, Reply

NOTIFY = "/notify/a-secret-key"


@pytest.fixture
def notifier():
    with Receiver() as running:
        running.always(Reply(200, {}), NOTIFY)
        yield running


def posts(notifier):
    return [request for request in notifier.to(NOTIFY) if request.method == "POST"]


@pytest.mark.parametrize("outcome_urls", [{}, {"scheduleOutcomeUrl": None}])
async def test_a_notice_does_not_wait_for_telepost(start, receiver, notifier, outcome_urls):
    route = receiver.route(notificationUrl=notifier.base_url + NOTIFY, refetchOutcomeUrl=None)
    bench = await start(route | outcome_urls)
    receiver.stop()
    await bench.work(), await bench.notice("summary")
    await bench.run(60)

    notice = await bench.notice()
    await bench.run()

    assert await bench.pause("work")
    assert await bench.status(notice) == "confirmed"
    assert len(posts(notifier)) == 1


async def test_outcomes_do_not_wait_for_the_notifier(start, receiver, notifier):
    bench = await start(receiver.route(notificationUrl=notifier.base_url + NOTIFY))
    notifier.stop(), receiver.stop()
    notice, summary = await bench.notice(), await bench.notice("summary")
    await bench.run(60)

    receiver.start()
    await bench.run(60)
    assert (await bench.status(summary), await bench.status(notice)) == ("confirmed", "waiting")
    assert await bench.pause("notice") is None

    notifier.start()
    await bench.run(3600)
    assert await bench.status(notice) == "confirmed"


@pytest.mark.parametrize(
    ("own", "sent"),
    [(None, "Bearer tp_receiver-token"), ({}, None), ({"Authorization": "Key ${KEY}"}, "Key k-1")],
)
async def test_its_own_headers_replace_the_routes(start, receiver, notifier, own, sent):
    route = receiver.route(notificationUrl=notifier.base_url + NOTIFY, notificationHeaders=own)
    bench = await start(route, {"KEY": "k-1"})
    await bench.notice(), await bench.notice("summary")

    await bench.run()

    assert [post.headers.get("authorization") for post in posts(notifier)] == [sent]
    assert len(receiver.outcomes) == 1


async def test_a_refusal_names_its_variable_and_hides_its_value(start, receiver, notifier):
    notifier.always(Reply(401, {"error": "no such key: the-secret-value"}), NOTIFY)
    urls = {"url": receiver.base_url, "notificationUrl": notifier.base_url + NOTIFY}
    route = {"type": "httpMultipart", **urls, "notificationHeaders": {"X-Key": "${KEY}"}}
    bench = await start(route, {"KEY": "the-secret-value"})
    await bench.notice()

    await bench.run()

    assert "KEY" in (await bench.pause("notice")).remedy
    assert not any(b"the-secret-value" in record.raw for record in bench.log.records)


@pytest.mark.parametrize(
    ("keys", "is_warned"),
    [
        ({"notificationUrl": "https://notifier.invalid/notify"}, True),
        ({"notificationUrl": "https://telepost.invalid:8000/notify"}, True),
        ({"notificationUrl": "http://telepost.invalid/notify"}, True),
        ({"notificationUrl": "${NOTIFIER}/notify"}, True),
        ({"notificationUrl": "https://notifier.invalid/${UNSET}"}, True),
        ({"notificationUrl": "https://TelePost.invalid:443/api/v1/notifications"}, False),
        ({"notificationUrl": "${UNSET}/notify"}, False),
        ({"notificationUrl": "${NOTIFIER}/notify", "notificationHeaders": {}}, False),
        ({"notificationUrl": "${NOTIFIER}/notify", "headers": {}}, False),
    ],
)
def test_the_check_warns_while_another_origin_gets_the_token(keys, is_warned):
    route = {"type": "httpMultipart", "url": "https://telepost.invalid/api/v1/submissions"}
    config = config_with(route | {"headers": {"Authorization": "Bearer tp_token"}} | keys)

    problems = blind_spots(config, {"NOTIFIER": "https://notifier.invalid"})

    assert any("notificationHeaders" in each.message for each in problems) == is_warned


async def test_the_doctor_tries_the_notifier_without_posting(deployment, receiver, notifier):
    async def faults():
        [section] = await check_routes(settings)
        return [each.message for each in section.findings if each.status != "ok"]

    own = {"notificationUrl": notifier.base_url + NOTIFY, "notificationHeaders": {}}
    deployment.configure(receiver.route(**own))
    loaded = load_config(deployment.config_file, deployment.env)
    settings = Settings(loaded=loaded, env={}, data_dir=deployment.data_dir)
    assert await faults() == []
    assert [(r.method, "authorization" in r.headers) for r in notifier.requests] == [
        ("HEAD", False)
    ]

    notifier.stop()

    [fault] = await faults()
    assert fault.startswith("its notificationUrl: the receiver does not answer")
