from itertools import pairwise

import pytest
from structlog.testing import capture_logs

from pixrelay_shared.deliveries import actions
from pixrelay_shared.events.delivery import RouteEvent, RoutePaused, RouteResumed
from tests.support.receiver import SUBMISSIONS, Reply, error, ok

HOUR = 3600


def route_events(bench):
    return [type(event) for event in bench.log.events(RouteEvent)]


@pytest.mark.parametrize("readiness", [{}, {"readinessUrl": None}])
async def test_an_outage_pauses_once_and_the_works_then_go_in_order(start, receiver, readiness):
    bench = await start(receiver.route(**readiness))
    receiver.stop()
    deliveries = [await bench.work() for _ in range(4)]
    with capture_logs() as lines:
        await bench.run(10)
        stored = len(bench.log.records)
        await bench.run(600)
    assert len(bench.log.records) == stored
    assert [line["log_level"] for line in lines] == ["error"]
    assert not (await bench.state(deliveries[0])).may_have_arrived

    receiver.start()
    await bench.run(31)

    assert [sent.fields["work_id"] for sent in receiver.submissions] == ["101", "102", "103", "104"]
    assert route_events(bench) == [RoutePaused, RouteResumed]
    assert (await bench.state(deliveries[0])).spent == 1


async def test_probes_slow_from_1_to_30_seconds_and_carry_no_token(bench, receiver):
    times = []
    receiver.always(lambda _: times.append(bench.clock.now()) or Reply(503), path="/ready")
    for _ in range(3):
        await bench.work()

    await bench.run(100)

    assert [round((b - a).total_seconds()) for a, b in pairwise(times)] == [1, 2, 4, 8, 16, 30, 30]
    assert not any("authorization" in request.headers for request in receiver.requests)


async def test_a_corrected_token_drains_the_route_within_seconds_of_a_restart(start, receiver):
    route = receiver.route(headers={"Authorization": "Bearer ${BOT_TOKEN}"})
    bench = await start(route, env={"BOT_TOKEN": "revoked"})
    deliveries = [await bench.work() for _ in range(3)]
    await bench.run(125)
    assert "BOT_TOKEN" in (await bench.pause()).remedy
    assert len(receiver.submissions) == 1

    bench.runtime.env = {"BOT_TOKEN": f"{receiver.token}\n"}
    await bench.restart()
    await bench.run(5)

    assert {await bench.status(delivery) for delivery in deliveries} == {"confirmed"}
    assert route_events(bench) == [RoutePaused, RouteResumed]


async def test_the_hourly_limit_holds_back_works_and_no_notice(bench, receiver):
    receiver.limit = 10
    for _ in range(15):
        await bench.work()
    await bench.run(300)
    notice = await bench.notice()
    await bench.run()
    assert (len(receiver.reviews), len(receiver.submissions)) == (10, 11)
    assert await bench.status(notice) == "confirmed"
    assert await bench.pause("notice") is None

    receiver.used = 0
    await bench.run(31)

    assert [review["key"] for review in receiver.reviews] == [f"key-{n}" for n in range(101, 116)]


@pytest.mark.parametrize("reply", [error(403, "blocked"), error(409, "review_chat_not_configured")])
async def test_a_fault_that_no_probe_sees_is_tried_ever_less_often(bench, receiver, reply):
    receiver.always(reply)
    deliveries = [await bench.work() for _ in range(3)]
    await bench.run(HOUR)
    assert len(receiver.submissions) == 20
    assert route_events(bench) == [RoutePaused]

    receiver.always(None)
    await bench.run(301)

    assert {await bench.status(delivery) for delivery in deliveries} == {"confirmed"}
    assert await bench.pause() is None


async def test_another_kind_of_receiver_is_probed_without_an_attempt(start, receiver):
    bench = await start(receiver.route(url=f"{receiver.base_url}/upload", readinessUrl=None))
    receiver.always(ok(review_id=1), path="/upload")
    receiver.stop()
    delivery = await bench.work()
    await bench.run(300)

    receiver.start()
    await bench.run(31)

    assert [request.method for request in receiver.requests] == ["HEAD", "POST"]
    assert (await bench.state(delivery)).attempt == 2


@pytest.mark.parametrize(
    ("changes", "env", "named"),
    [
        ({"headers": {"Authorization": "Bearer ${BOT_TOKEN}"}}, {}, "Set BOT_TOKEN"),
        ({"headers": {"Authorization": "${BOT_TOKEN}"}}, {"BOT_TOKEN": "a\nb"}, "BOT_TOKEN"),
        ({"url": "${BASE}" + SUBMISSIONS}, {"BASE": ""}, "Correct BASE"),
        ({"url": "${BASE}" + SUBMISSIONS}, {"BASE": "http://127.0.0.1:99999"}, "Correct BASE"),
    ],
)
async def test_a_bad_variable_pauses_the_route_and_is_named(start, receiver, changes, env, named):
    bench = await start(receiver.route(**changes), env=env)
    delivery = await bench.work()

    await bench.run(60)

    assert named in (await bench.pause()).remedy
    assert (await bench.story(delivery), receiver.requests) == ([], [])


async def test_a_route_that_left_the_config_waits_for_its_return(bench, receiver):
    bench.reload(None)
    await bench.restart()
    delivery = await bench.work()
    await bench.run(100)
    assert "no such route" in (await bench.pause()).problem
    keys = ("botId", "botToken", "chatId", "publishChatId", "controlPlaneToken")
    url = receiver.route()["url"]
    bench.reload({"type": "telegram", "controlPlaneUrl": url} | dict.fromkeys(keys, "1"))
    await bench.restart()
    await bench.run(5)
    assert "cannot send to a telegram route" in (await bench.pause()).problem

    bench.reload(receiver.route())
    await bench.restart()
    await bench.run(5)

    assert await bench.status(delivery) == "confirmed"


async def test_a_route_added_by_a_reload_is_served(start, receiver):
    bench = await start(None)
    delivery = await bench.work()

    bench.reload(receiver.route())
    await bench.service.sync_routes()
    await bench.run()

    assert await bench.status(delivery) == "confirmed"


async def test_72_hours_of_waiting_make_a_dead_letter_and_a_retry_starts_them_anew(bench, receiver):
    receiver.ready = False
    delivery = await bench.work()
    for _ in range(2):
        await bench.run()
        bench.clock.advance(72 * HOUR - 10)
        await bench.run()
        assert await bench.status(delivery) == "waiting"

        await bench.run(15)

        dead = await bench.last(delivery)
        assert (dead.failure.reason, dead.may_have_arrived) == ("delivery_abandoned", False)
        assert "readinessUrl answers 503" in dead.failure.detail
        await actions.retry(bench.log, delivery)


async def paused_with_nothing_waiting(bench, request):
    delivery = await request
    await bench.run(5)
    assert await bench.pause(delivery.lane)
    await actions.discard(bench.log, delivery, "not wanted", bench.clock.now())
    await bench.run(30)
    bench.clock.advance(30)


@pytest.mark.parametrize("lane", ["work", "notice"])
async def test_an_idle_paused_lane_resumes_only_once_it_is_healthy(bench, receiver, lane):
    token, receiver.token = receiver.token, "another"
    await paused_with_nothing_waiting(bench, bench.work() if lane == "work" else bench.notice())
    await bench.service.sync_routes()
    assert route_events(bench) == [RoutePaused]

    receiver.token = token
    await bench.service.sync_routes()
    asked = len(receiver.requests)
    await bench.service.sync_routes()

    assert route_events(bench) == [RoutePaused, RouteResumed]
    assert len(receiver.requests) == asked, "an open lane is not probed"


async def test_an_idle_paused_webhook_resumes_once_it_answers(start, receiver):
    bench = await start(receiver.webhook())
    receiver.stop()
    await paused_with_nothing_waiting(bench, bench.work())
    await bench.service.sync_routes()
    assert await bench.pause()

    receiver.start()
    await bench.service.sync_routes()

    assert (await bench.pause(), receiver.hooks) == (None, [])


async def test_a_route_that_left_the_config_is_no_fault_once_nothing_waits(start):
    bench = await start({"type": "webhook", "url": "${UNSET}"})
    await paused_with_nothing_waiting(bench, bench.work())
    await bench.service.sync_routes()
    assert "UNSET" in (await bench.pause()).problem

    bench.reload(None)
    await bench.service.sync_routes()

    assert await bench.pause() is None


async def test_a_lane_with_works_waiting_is_not_resumed_by_a_probe_that_sees_nothing(
    bench, receiver
):
    receiver.always(error(403, "blocked"))
    await bench.work()

    for _ in range(20):
        await bench.run(30)
        await bench.service.sync_routes()
    await bench.restart()
    await bench.service.sync_routes()

    assert route_events(bench) == [RoutePaused]
