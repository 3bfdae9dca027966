"""Real services tell of outages through the real Apprise."""

import os
import signal
from contextlib import ExitStack

from pixrelay.servers import open_servers
from pixrelay_shared.events.alert import AlertSent
from tests.support.receiver import Reply
from tests.support.relay import Relay
from tests.support.task_faults import with_code
from tests.support.waiting import wait_until

ALERTS, HEARTBEAT = "/alerts/secret-of-the-alerts", "/beat/secret-of-the-heartbeat"
THE_CLOCK_HANGS_ON_SIGUSR1 = """
    import asyncio, atexit, signal, sys

    if "scheduler" in sys.orig_argv:  # and not Apprise's process
        from pixrelay_scheduler.schedules.ticker import Ticker
        from pixrelay_shared import background

        async def tick(_):
            if background.LONGEST_STEP_S == 1:
                await asyncio.Event().wait()
            return 0.1

        def hang(*_):
            background.LONGEST_STEP_S = 1

        Ticker.tick = tick
        signal.signal(signal.SIGUSR1, hang)
        atexit.register(lambda: print("has loaded Apprise:", "apprise" in sys.modules))
"""


def test_outages_of_telepost_and_nats_are_told_once(
    deployment, telepost, receiver, pixiv, tmp_path
):
    def told(words=""):
        messages = [request.json for request in receiver.to(ALERTS)]
        return [each for each in messages if words in each["title"]]

    def wait_for_a_beat():
        before = len(receiver.to(HEARTBEAT))
        wait_until(lambda: len(receiver.to(HEARTBEAT)) > before)

    def start_nats():
        env = {"PATH": os.environ["PATH"]}
        return nats.enter_context(open_servers(tmp_path / "nats", env, database=False)).nats_url

    pixiv.add_illust()
    receiver.always(Reply(200, {}), ALERTS), receiver.always(Reply(200, {}), HEARTBEAT)
    alerts = {"urls": ["${ALERT_URL}"], "afterMs": 2000, "heartbeatUrl": "${HEARTBEAT_URL}"}
    deployment.configure(telepost.route(), alerts=alerts)
    with ExitStack() as nats:
        deployment.env |= {
            "PIXRELAY_NATS_URL": start_nats(),
            "ALERT_URL": f"json://127.0.0.1:{receiver.port}{ALERTS}",
            "HEARTBEAT_URL": receiver.base_url + HEARTBEAT,
        }
        services = deployment.start_all("up", "up")
        wait_for_a_beat()

        telepost.stop()
        slot = deployment.trigger()
        [paused] = wait_until(told)
        telepost.start()
        wait_until(lambda: told("is resumed"))
        assert deployment.outcome(slot).status == "success"
        wait_until(lambda: len(deployment.events(AlertSent)) == 2)
        wait_for_a_beat()

        nats.close()
        wait_until(lambda: len(told("cannot use NATS")) >= 2)
        assert start_nats() == deployment.nats_url
        wait_until(lambda: len(told("can use NATS again")) >= 2)
        wait_for_a_beat()
        assert [service.stop() for service in services] == [0, 0]
        log = b"".join(record.raw for record in deployment.records()).decode()

    assert "Start the receiver" in paused["message"]
    names = [f"scheduler and delivery on {os.uname().nodename}:{s.process.pid}" for s in services]
    expected = ['route "telepost" is paused', 'route "telepost" is resumed']
    expected += [f"{n} {what}" for n in names for what in ("cannot use NATS", "can use NATS again")]
    assert sorted(each["title"].partition(": ")[2] for each in told()) == sorted(expected)
    assert [each["type"] for each in told("route")] == ["failure", "success"]
    assert len(telepost.cards()) == 1
    assert "secret-of-the" not in "".join([log, *(service.output for service in services)])


def test_a_scheduler_alone_tells_of_postgres_a_refused_reload_and_a_hung_loop(
    deployment, receiver, tmp_path
):
    def has_told(*phrases):
        text = "\n".join(f"{r.json['title']}\n{r.json['message']}" for r in receiver.to(ALERTS))
        return all(phrase in text for phrase in phrases)

    receiver.always(Reply(200, {}), ALERTS), receiver.always(Reply(200, {}), HEARTBEAT)
    url, heartbeat = f"json://127.0.0.1:{receiver.port}{ALERTS}", receiver.base_url + HEARTBEAT
    deployment.configure(
        receiver.route(), alerts={"urls": url, "afterMs": 500, "heartbeatUrl": heartbeat}
    )
    good = deployment.config_file.read_text()
    with Relay(deployment.database_url) as postgres:
        env = with_code(tmp_path, THE_CLOCK_HANGS_ON_SIGUSR1)
        scheduler = deployment.start("scheduler", env=env | {"PIXRELAY_DATABASE_URL": postgres.url})
        wait_until(lambda: receiver.to(HEARTBEAT))

        postgres.down()
        deployment.config_file.write_text("{")
        scheduler.send_signal(signal.SIGUSR1)
        wait_until(
            lambda: has_told("cannot use PostgreSQL", "runs on its old config", "tick hangs")
        )
        beats = len(receiver.to(HEARTBEAT))
        postgres.up()
        deployment.config_file.write_text(good)
        wait_until(lambda: has_told("PostgreSQL is back", "no config is refused any more"))

        assert len(receiver.to(HEARTBEAT)) == beats
        assert scheduler.stop() == 0
    assert "has loaded Apprise: False" in scheduler.output
