"""One message for all replicas, across crashes, restarts and an alert service that is down."""

import asyncio
from random import Random

import pytest
from structlog.testing import capture_logs

from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events.alert import AlertClaimed, AlertEvent, AlertFailed, AlertSent
from tests.cli.alerts.rig import ALERTS
from tests.support.receiver import Reply

POSTGRES, AWAY, BACK = "postgres:", "PostgreSQL is away", "PostgreSQL is back"
BEAT = "/beat/a-secret-key"


@pytest.fixture(autouse=True)
def configured(world):
    world.configure(alerts=ALERTS, schedules=[])


async def test_a_fault_is_over_only_when_no_replica_sees_it(rig):
    first, second, _ = rig.add(), rig.add(), rig.add()
    first.faults, second.faults = {POSTGRES}, {POSTGRES}
    await rig.run(400)

    first.faults = set()
    await rig.run(400)
    assert rig.titles == [AWAY]
    second.faults = set()
    await rig.run(400)

    assert rig.titles == [AWAY, BACK]


async def test_a_process_that_cannot_tell_does_not_end_a_fault(rig):
    scheduler, delivery = rig.add(), rig.add()
    scheduler.faults, delivery.unknown = {POSTGRES}, {"postgres"}
    await rig.run(400)

    rig.replicas.remove(scheduler)
    await rig.run(400)

    assert rig.titles == [AWAY]


async def test_a_restart_repeats_nothing_and_tells_the_end(rig):
    rig.add().faults = {POSTGRES}
    await rig.run(400)
    await rig.close()

    rig.add().faults = {POSTGRES}
    await rig.run(400)
    await rig.close()
    rig.add()
    await rig.run(60)

    assert rig.titles == [AWAY, BACK]


async def test_a_fault_that_lets_up_for_a_moment_is_not_over(rig):
    replica = rig.add()
    for faults, seconds in [({POSTGRES}, 400), (set(), 20)] * 3:
        replica.faults = faults
        await rig.run(seconds)

    assert rig.titles == [AWAY]


async def test_another_replica_sends_after_a_crash_between_the_claim_and_the_send(rig, world):
    rig.add().faults = {POSTGRES}
    append = world.log.append
    world.crash_after(AlertClaimed)
    with pytest.raises(SystemError):
        await rig.run(400)
    world.log.append = append
    await rig.close()

    rig.add().faults, rig.add().faults = {POSTGRES}, {POSTGRES}
    await rig.run(55)
    assert rig.titles == []
    await rig.run(600)

    assert rig.titles == [AWAY]


async def test_a_message_that_was_sent_as_nats_went_is_not_repeated(rig, world):
    async def refuse_results(subject, event, **options):
        if isinstance(event, AlertSent):
            raise LogUnavailable("NATS is away")
        return await append(subject, event, **options)

    sender, append = rig.add(), world.log.append
    sender.faults, world.log.append = {POSTGRES}, refuse_results
    while not rig.messages:
        await sender.round()
        await asyncio.sleep(0)
        world.clock.advance(5)
    other = rig.add()
    await other.round()
    other.has_nats = False
    await other.round()
    world.clock.advance(200)

    other.has_nats = True
    await other.round()
    world.log.append = append
    await rig.run(120)

    assert rig.titles == [AWAY]


async def test_what_gathers_while_the_alert_service_is_down_is_one_message(rig, world):
    replica, _ = rig.add(), rig.add()
    replica.faults, rig.down = {POSTGRES}, {0}
    await rig.run(600)
    replica.faults = {"reload:"}
    await rig.run(7200, step=10)

    rig.down = set()
    await rig.run(1800, step=10)

    assert rig.titles == ["2 new faults, 1 fault over"]
    assert rig.messages[0].body.splitlines()[:3] == [
        f"New: {AWAY}.",
        "New: a changed config was refused.",
        f"Over: {BACK}.",
    ]
    assert rig.attempts < 20
    assert {each.why for each in world.log.events(AlertFailed)} == {"it answered 503"}


async def test_a_url_that_is_down_neither_holds_up_nor_repeats_another(rig, world):
    world.configure(alerts={"urls": ["json://127.0.0.1/1", "json://127.0.0.1/2"]}, schedules=[])
    replica = rig.add()
    replica.faults, rig.down = {POSTGRES}, {1}
    await rig.run(900)
    replica.faults = set()
    await rig.run(60)
    assert (rig.titles, rig.inboxes[1]) == ([AWAY, BACK], [])

    rig.down = set()
    await rig.run(900)

    assert (len(rig.inboxes[0]), len(rig.inboxes[1])) == (2, 1)


async def test_a_replica_without_the_variable_leaves_the_message_to_one_that_has_it(rig, world):
    world.configure(alerts={"urls": ["${ALERT_URL}"]}, schedules=[])
    without, having = rig.add(), rig.add()
    having.runtime.env = {"ALERT_URL": "json://127.0.0.1/1"}
    without.faults = {POSTGRES}
    await rig.run(400)
    assert world.log.events(AlertEvent) == []

    having.faults = {POSTGRES}
    await rig.run(400)

    assert rig.titles == [AWAY]


async def test_each_process_tells_once_of_nats_and_needs_no_log(rig, world):
    replicas = rig.add(), rig.add()
    for has_nats, seconds in ((False, 3600), (True, 10), (False, 600), (True, 120)):
        for replica in replicas:
            replica.has_nats = has_nats
        await rig.run(seconds)

    assert [each.type for each in rig.messages] == ["failure", "failure", "success", "success"]
    assert world.log.records == []


async def test_the_return_of_nats_is_told_by_the_processes_that_were_restarted_meanwhile(rig):
    rig.add().has_nats = rig.add().has_nats = False
    await rig.run(400)

    for _ in range(2):
        await rig.close()
        rig.add(), rig.add(), rig.add()
        await rig.run(60)

    lost, back = rig.titles[:2], rig.titles[2:]
    assert len(set(lost)) == 2
    assert back == [each.replace("cannot use NATS", "can use NATS again") for each in lost]


async def test_the_return_of_nats_is_told_after_a_stop_amid_either_message(rig):
    rig.down = {0}
    for has_nats in (False, True):
        rig.add().has_nats = has_nats
        await rig.run(400)
        await rig.close()

    rig.down = set()
    rig.add()
    await rig.run(60)

    assert [each.type for each in rig.messages] == ["success"]


@pytest.mark.parametrize("spoilt", ["alerts", "alerts/pixrelay.0.0.json"])
async def test_nats_is_told_of_whatever_the_data_directory_holds(rig, spoilt):
    (rig.data_dir / spoilt).parent.mkdir(parents=True)
    (rig.data_dir / spoilt).write_text('{"standing": {"na')
    replica = rig.add()

    for replica.has_nats in (False, True):
        await rig.run(400)

    assert [each.type for each in rig.messages] == ["failure", "success"]


async def test_a_process_that_may_not_append_an_alert_says_so_by_itself(rig, world):
    async def deny(*_, **__):
        raise LogUnavailable("NATS denies pixrelay.alert.0")

    rig.add().faults, world.log.append = {POSTGRES}, deny

    await rig.run(3600)

    [message] = rig.messages
    assert "NATS denies pixrelay.alert.0" in message.body


async def test_a_failed_message_is_tried_at_once_after_a_restart(rig):
    rig.add().faults, rig.down = {POSTGRES}, {0}
    await rig.run(1800)
    await rig.close()

    rig.add().faults, rig.down = {POSTGRES}, set()
    await rig.run(5)

    assert rig.titles == [AWAY]


async def test_an_event_of_a_newer_version_hides_no_other_fault(rig, world):
    world.configure(alerts=ALERTS)
    world.log.append_raw("schedule.daily", b"{}")
    rig.add().faults = {POSTGRES}

    await rig.run(400)

    assert rig.titles == [AWAY]


@pytest.mark.parametrize("seed", range(3))
async def test_starts_and_ends_alternate_whatever_the_replicas_go_through(rig, world, seed):
    world.configure(alerts=ALERTS | {"afterMs": 10_000}, schedules=[])
    random, keys = Random(seed), [f"disk:{name}" for name in "abc"]
    rig.add(), rig.add(), rig.add()
    for _ in range(150):
        if random.random() < 0.2:
            await rig.replicas.pop(random.randrange(3)).watcher.close()
            rig.add()
        random.choice(rig.replicas).faults = set(random.sample(keys, random.choice([0, 0, 1, 2])))
        await rig.run(random.choice([5, 10, 20]))
    for replica in rig.replicas:
        replica.faults = set()
    await rig.run(60)

    sent = [each.news for each in world.log.events(AlertClaimed)]
    assert len(sent) == len(rig.messages) > 20
    for key in keys:
        story = "".join(
            "(" * any(each.key == key for each in news.started) + ")" * (key in news.ended)
            for news in sent
        )
        assert story == "()" * (len(story) // 2)


async def test_nothing_is_looked_at_until_a_reload_brings_alerts(rig, world):
    world.configure(schedules=[])
    replica = rig.add()
    replica.faults = {POSTGRES}
    await rig.run(400)
    assert (replica.watcher.keys, world.log.records) == ((), [])

    world.configure(alerts=ALERTS, schedules=[])
    await rig.run(400)

    assert rig.titles == [AWAY]


@pytest.fixture
def beats(rig, world):
    """Run for some seconds, and count the calls of the heartbeat."""

    async def during(seconds):
        before = len(world.receiver.to(BEAT))
        await rig.run(seconds)
        return len(world.receiver.to(BEAT)) - before

    world.receiver.always(Reply(200, b"OK"), BEAT)
    world.configure(alerts=ALERTS | {"heartbeatUrl": world.receiver.base_url + BEAT}, schedules=[])
    return during


@pytest.mark.parametrize(
    ("name", "bad"), [("faults", {POSTGRES}), ("has_nats", False), ("is_consuming", False)]
)
async def test_the_heartbeat_is_called_each_minute_while_all_is_well(rig, beats, name, bad):
    replica = rig.add()
    good = getattr(replica, name)
    assert await beats(180) == 3

    setattr(replica, name, bad)
    assert await beats(180) == 0
    setattr(replica, name, good)

    assert await beats(180) == 3


async def test_a_healthy_replica_does_not_beat_over_anothers_fault(rig, beats):
    rig.add().faults = {POSTGRES}
    rig.add()

    assert await beats(180) == 0


async def test_the_heartbeat_stops_with_the_watcher(rig, world, beats):
    replica = rig.add()
    await beats(5)

    for _ in range(5):
        world.clock.advance(60)
        await replica.watcher.heartbeat.beat()

    assert len(world.receiver.to(BEAT)) == 1


async def test_the_heartbeat_stops_while_an_alert_cannot_be_sent(rig, beats):
    replica = rig.add()
    replica.faults, rig.down = {POSTGRES}, {0}
    await beats(400)

    replica.faults = set()

    assert await beats(400) <= 1


async def test_a_failing_heartbeat_is_logged_once_without_its_url(rig, world, beats):
    rig.add()
    world.receiver.always(Reply(404, {}), BEAT)

    with capture_logs() as lines:
        assert await beats(180) == 3

    assert [line["event"] for line in lines] == ["cannot call alerts.heartbeatUrl: it answered 404"]
