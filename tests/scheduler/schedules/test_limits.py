"""Notices, and what pauses, stops and delays a schedule."""

import asyncio

import pytest

from pixrelay.hosting.idle import until_idle
from pixrelay.simulator import Fault
from pixrelay_scheduler.schedules.decider import Pause, Resume
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.schedule import OccurrenceMissed
from pixrelay_shared.events.slot import SlotClaimed, SlotFinished, SlotOpened
from tests.support.api import api_client
from tests.support.receiver import error
from tests.support.world import target

SLOT = "daily@2026-01-05T1000"
DEAD_TOKEN = {"refreshToken": "a-revoked-token"}


def notice_keys(world):
    return [notice["idempotency_key"] for notice in world.receiver.notices]


async def refusal(world):
    schedule = world.runtime.config.schedule("daily")
    return getattr(
        await world.scheduler.triggers.fire(schedule, world.clock.now(), "cron"), "why", None
    )


async def tell(world, command):
    await ScheduleStatuses(world.log).execute("daily", command, Cause("daily"))


async def test_an_empty_day_is_told_only_where_it_is_asked_for(world):
    await world.start(target(id="quiet"), target(id="loud", noMatchPolicy={"notify": True}))

    await world.run()

    assert notice_keys(world) == [f"notification:{SLOT}:loud:no-candidate"]


async def test_a_failed_target_is_told_even_beside_a_submitted_one(world):
    world.add()
    world.pixiv.inject(Fault.status(500), query={"word": "猫"}, count=None)
    await world.start(target(), target(id="cats", tag="猫"))

    outcome = await world.run()

    assert not outcome.alertable
    assert notice_keys(world) == [f"notification:{SLOT}:cats:failed"]


async def test_a_dead_letter_is_told_once(world):
    world.add()
    world.receiver.answer(error(400, "invalid_tags"))
    await world.start()

    await world.run()

    assert notice_keys(world) == [f"notification:{SLOT}:art:delivery-dead"]


async def test_a_timeout_stops_the_run_and_is_told(world):
    world.add()
    gate = world.pixiv.hold(path="/img-original/")
    await world.start(schedule={"timeout": 5000})

    await world.time_out(gate, 5)

    assert world.outcome(SLOT).targets[0].failure.reason == "execution_timeout"
    assert notice_keys(world) == [
        f"notification:{SLOT}:bot:execution-timeout",
        "pixivflow:schedule-failure:daily:2026-01-05T02:00:00.000Z",
    ]
    gate.release()
    world.clock.advance(60)
    assert (await world.run()).status == "success"


async def test_a_dead_token_stops_the_schedule_loudly_and_a_new_one_resumes_it(world):
    work = world.add()
    limit = {"maxConsecutiveFailures": 5}
    await world.start(schedule=limit, pixiv=DEAD_TOKEN)
    for _ in range(5):
        await world.run()
    await world.restart()
    assert await refusal(world) == "stopped"
    assert "PIXIV_REFRESH_TOKEN" in world.receiver.notices[-1]["text"]
    assert "pixrelay schedules resume daily" in world.receiver.notices[-1]["text"]

    await world.start(schedule=limit)
    await world.run()

    assert world.reviewed == [work.id]


async def test_an_empty_day_is_no_failure_and_ends_a_run_of_them(world):
    await world.start(schedule={"maxConsecutiveFailures": 2}, network={"retries": 0})

    for is_broken in (True, False, True):
        world.pixiv.inject(
            Fault.status(500), count=None
        ) if is_broken else world.pixiv.clear_faults()
        await world.run()

    assert await refusal(world) is None


async def test_a_slot_that_is_handled_twice_counts_once(world):
    await world.start(schedule={"maxExecutions": 2, "maxConsecutiveFailures": 2}, pixiv=DEAD_TOKEN)
    await world.run()

    for record in list(world.log.records):
        if isinstance(record.event, SlotOpened | SlotFinished):
            await world.consumers.queues["pixrelay-slots"].handler(record)

    status = await ScheduleStatuses(world.log).load("daily")
    assert (status.executions, status.failures) == (1, 1)


@pytest.mark.parametrize("remedy", ["resume", "raise the limit"])
async def test_max_executions_stops_a_schedule(world, remedy):
    await world.start(schedule={"maxExecutions": 2})
    await world.run()
    await world.run()
    assert await refusal(world) == "stopped"
    assert len(world.receiver.notices) == 1

    await tell(world, Resume()) if remedy == "resume" else world.configure(
        schedule={"maxExecutions": 3}
    )

    assert await refusal(world) is None


async def test_fires_during_a_pause_are_recorded_as_missed(world):
    await world.start(schedule={"cron": "* * * * *"})
    await world.scheduler.ticker.tick()

    for command in (Pause(), Resume()):
        await tell(world, command)
        world.clock.advance(60)
        await world.scheduler.ticker.tick()

    assert [miss.why for miss in world.log.events(OccurrenceMissed)] == ["paused"]
    assert [slot.slot_id for slot in world.log.events(SlotOpened)] == ["daily@2026-01-05T1002"]


async def test_a_fire_that_comes_too_soon_is_skipped(world):
    await world.start(schedule={"minInterval": 600_000})
    await world.run()
    assert await refusal(world) == "min_interval"

    world.clock.advance(600)

    assert await refusal(world) is None


async def test_the_run_after_a_failure_waits(world):
    await world.start(schedule={"failureRetryDelay": 300_000}, pixiv=DEAD_TOKEN)
    failed = await world.run()

    await world.run()

    assert (world.log.events(SlotClaimed)[-1].at - failed.finished_at).total_seconds() == 300


async def test_a_host_exits_when_idle_but_not_while_a_delivery_waits(world):
    runtime = {
        "mode": "external",
        "exitWhenIdle": True,
        "idleGraceMs": 60_000,
        "maxLifetimeMs": 600_000,
    }
    world.add()
    world.receiver.ready = False
    await world.start(schedulerRuntime=runtime)
    await world.fire()
    await world.consumers.drain()
    assert "maxLifetimeMs" in await until_idle(world.runtime)

    world.receiver.ready = True
    await world.consumers.settle()

    assert "idleGraceMs" in await until_idle(world.runtime)


async def test_a_drain_waits_for_what_is_due_and_counts_it(world):
    world.add()
    world.receiver.ready = False
    await world.start(schedulerRuntime={"mode": "external"})
    await world.fire()
    await world.consumers.drain()
    world.receiver.ready = True
    world.clock.advance(30)
    head, asked = world.log.head, asyncio.Event()

    async def noticed_head():
        asked.set()
        return await head()

    world.log.head = noticed_head
    async with api_client(world, "trigger-token") as client:
        reply = asyncio.create_task(client.post("/internal/outbox/drain"))
        await asked.wait()
        await world.consumers.drain()

        assert (await reply).json()["result"] == {
            "processed": 2,
            "done": 2,
            "retried": 0,
            "dead": 0,
        }
