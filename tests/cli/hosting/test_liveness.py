"""A service whose tasks die mends them, fails its liveness probe, or exits with an error."""

import signal
import socket
from contextlib import suppress
from uuid import uuid4

import httpx
import pytest
from nats.js.api import DiscardPolicy

from tests.support.task_faults import with_code
from tests.support.waiting import LIMIT_S, wait_until

CANCEL_ON_SIGUSR1 = """
    import asyncio, signal

    def cancel(*_):
        next(t for t in asyncio.all_tasks() if t.get_coro().__qualname__.endswith({!r})).cancel()

    signal.signal(signal.SIGUSR1, cancel)
"""
NO_PULL_LOOP_SURVIVES = """
    import asyncio, pixrelay.hosting.host
    from nats.js import JetStreamContext
    from pixrelay_shared.jetstream import consumers

    async def die(*_):
        raise asyncio.CancelledError

    JetStreamContext.PullSubscription.fetch = die
    pixrelay.hosting.host.HEAL_S, consumers._ROUNDS_TO_HEAL = 0.2, 3
"""
A_STEP_HANGS = """
    import asyncio
    from pixrelay_delivery.service import DeliveryService
    from pixrelay_shared import background

    async def sync_routes(_):
        await asyncio.Event().wait()

    DeliveryService.sync_routes, background.LONGEST_STEP_S = sync_routes, 2
"""


def failing_health(service):
    answer = httpx.get(f"{service.url}/health", trust_env=False, verify=False, timeout=LIMIT_S)
    return answer.status_code == 503 and answer.json()


@pytest.mark.parametrize(
    ("coroutine", "named"), [("Server.serve", "the HTTP server"), ("repeat", "the loop")]
)
def test_a_service_exits_with_an_error_when_a_task_dies(
    deployment, receiver, tmp_path, coroutine, named
):
    deployment.configure(receiver.route())
    env = with_code(tmp_path, CANCEL_ON_SIGUSR1.format(coroutine))
    delivery = deployment.start("delivery", env=env)

    delivery.send_signal(signal.SIGUSR1)

    assert delivery.wait() == 1
    assert f"error: {named}" in delivery.output


def test_a_consumer_that_cannot_be_healed_fails_liveness(deployment, receiver, tmp_path):
    deployment.configure(receiver.route())
    env = with_code(tmp_path, NO_PULL_LOOP_SURVIVES)
    services = [deployment.spawn(name, env=env) for name in ("scheduler", "delivery")]
    wait_until(lambda: all("pixrelay is ready" in service.output for service in services), 90)

    for service, consumer in zip(services, ("pixrelay-slots", "pixrelay-work-"), strict=True):
        health = wait_until(lambda service=service: failing_health(service))
        assert health["status"] == "failing"
        assert any(consumer in fault for fault in health["faults"])


def test_a_hung_step_fails_liveness_and_starves_the_watchdog_of_systemd(
    deployment, receiver, tmp_path
):
    def unread():
        with suppress(BlockingIOError):
            return [systemd.recv(100, socket.MSG_DONTWAIT), *unread()]
        return []

    deployment.configure(receiver.route())
    name = f"pixrelay-test-{uuid4()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        env = {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "400000"}
        delivery = deployment.spawn("delivery", env=env | with_code(tmp_path, A_STEP_HANGS))
        wait_until(lambda: "systemd will restart the service" in delivery.output)

        assert "the loop sync_routes hangs" in failing_health(delivery)["faults"]
        assert unread()[:2] == [b"READY=1", b"WATCHDOG=1"]
        lines = len(delivery.output.splitlines())
        wait_until(lambda: len(delivery.output.splitlines()) > lines + 1)
        assert unread() == []


def test_a_scheduler_warns_while_no_delivery_service_runs(deployment, receiver, tmp_path):
    deployment.configure(receiver.route())
    env = with_code(tmp_path, "from pixrelay.hosting import delivery_watch as w; w.CHECK_S = 0.05")

    scheduler = deployment.start("scheduler", env=env)
    wait_until(lambda: "no delivery service is running" in scheduler.output)
    deployment.start("delivery")
    wait_until(lambda: "a delivery service is running" in scheduler.output)

    assert scheduler.output.count("Start `pixrelay delivery` too, or run `pixrelay up`") == 1


def test_the_delivery_service_starts_no_postgres(embedded_deployment, receiver):
    embedded_deployment.configure(receiver.route())

    embedded_deployment.start("delivery")

    assert embedded_deployment.server_pid("nats")
    assert embedded_deployment.server_pid("postgres") is None


def test_a_server_that_reads_but_takes_no_appends_fails_readiness_and_doctor(
    deployment, pixiv, receiver
):
    async def limit_the_log(js, most):
        config = (await js.stream_info(deployment.namespace)).config
        await js.update_stream(config, max_msgs=most, discard=DiscardPolicy.NEW)

    def readiness():
        return httpx.get(f"{up.url}/ready", trust_env=False).status_code

    pixiv.add_illust()
    deployment.configure(receiver.route())
    up, stored = deployment.start("up"), len(deployment.records())
    deployment.on_jetstream(lambda js: limit_the_log(js, stored))
    with pytest.raises(AssertionError, match="safe to repeat"):
        deployment.trigger()

    assert readiness() == 503
    assert "did not take its latest append" in deployment.cli("doctor").stdout
    deployment.on_jetstream(lambda js: limit_the_log(js, -1))
    deployment.outcome(deployment.trigger())
    assert readiness() == 200
