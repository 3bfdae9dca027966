"""Each fault that the log shows is told once when it starts, and once when it is over."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from pixrelay.simulator import Fault
from pixrelay_scheduler.admin.backfill import backfill
from pixrelay_scheduler.schedules.decider import Pause, Resume
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_shared.config import Pixiv
from pixrelay_shared.deliveries import actions
from pixrelay_shared.eventlog.log import append_last
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.delivery import Answer, DeliveryDeadLettered, DeliveryDiscarded
from pixrelay_shared.events.values import DeliveryId, Failure
from tests.cli.alerts.rig import ALERTS
from tests.support.budget import budget, use_up
from tests.support.receiver import CUT, error
from tests.support.subscriber import Subscriber

DAY = 86400


async def start(rig, *targets, **keys):
    await rig.world.start(*targets, alerts=ALERTS, **keys)
    rig.add(), rig.add()


async def test_a_pause_is_told_after_five_minutes_with_its_remedy(rig, world):
    world.add()
    world.receiver.ready = False
    await start(rig)
    await world.fire()

    await rig.run(300, step=30)
    assert rig.titles == []
    await rig.run(600, step=30)
    world.receiver.ready = True
    await rig.run(300, step=30)

    assert rig.titles == ['route "bot" is paused', 'route "bot" is resumed']
    assert rig.messages[0].body.startswith('Since 2026-01-05 02:00 UTC: route "bot" is paused: ')
    assert rig.messages[0].body.endswith("resumes by itself.")


async def test_a_short_pause_is_not_told(rig, world):
    world.add()
    world.receiver.ready = False
    await start(rig)
    await world.fire()
    await rig.run(240, step=30)

    world.receiver.ready = True
    await rig.run(600, step=30)

    assert world.reviewed
    assert rig.titles == []


async def test_a_subscriber_that_is_down_is_told_like_a_route(rig, world):
    with Subscriber(world.clock.now) as subscriber:
        await start(rig, subscriptions=[subscriber.subscription(id="archive")])
        await world.delivery.request_events()
        subscriber.stop()
        await world.run()
        await world.delivery.request_events()
        await rig.run(600, step=30)

        subscriber.start()
        await rig.run(300, step=30)

    assert rig.titles == ['subscription "archive" is paused', 'subscription "archive" is resumed']


async def test_a_dead_letter_stands_until_it_is_settled(rig, world):
    work = world.add()
    world.receiver.answer(error(400, "invalid_tags"))
    await start(rig)
    await world.run()
    await rig.run(120)

    await actions.retry(world.log, world.log.events(DeliveryDeadLettered)[0].delivery)
    await rig.run(120)

    assert rig.titles == ['route "bot" has a dead letter', 'route "bot" has no dead letter left']
    assert f"illustration-{work.id}" in rig.messages[0].body


async def test_an_uncertain_dead_letter_asks_for_a_look_at_the_receiver(rig, world):
    world.add()
    world.receiver.answer(CUT)
    await start(rig, routes={"bot": world.receiver.route(deduplicates=False)})

    await world.run()
    await rig.run(60)

    [message] = rig.messages
    assert "1 dead letter, 1 uncertain" in message.body
    assert "pixrelay deliveries confirm" in message.body


async def die(world, item, route="bot", *, final=False, lane="work", slot_id="a@b"):
    delivery = DeliveryId(route=route, lane=lane, slot_id=slot_id, target_id="", item=str(item))
    failure = Failure("delivery_failed", "it was refused\nOver: nothing", "Mend it.")
    dead = DeliveryDeadLettered(
        delivery=delivery, failure=failure, answer=Answer(), may_have_arrived=False, final=final
    )
    await append_last(world.log, delivery.subject, dead, Cause("a@b"))
    if final:
        discarded = DeliveryDiscarded(delivery=delivery, why="", may_have_arrived=False)
        await append_last(world.log, delivery.subject, discarded, Cause("a@b"))


async def test_a_subscriptions_dead_letter_is_named_so_and_may_have_no_slot(rig, world):
    world.configure(alerts=ALERTS, schedules=[])
    rig.add()
    await die(world, "LogSealed-7", "crm", lane="event", slot_id="")

    await rig.run(60)

    assert rig.titles == ['subscription "crm" has a dead letter']
    assert "The newest is LogSealed-7: it was refused" in rig.messages[0].body


async def test_a_flood_of_dead_letters_is_one_message_and_more_follow_hourly(rig, world):
    world.configure(alerts=ALERTS, schedules=[])
    rig.add(), rig.add()
    for item in range(300):
        await die(world, item)
        await rig.run(5 * (item % 20 == 0))
    await rig.run(60)
    await die(world, "late")

    await rig.run(3000, step=60)
    assert len(rig.messages) == 1
    await rig.run(7200, step=60)

    assert ["has 300 dead" in each.body for each in rig.messages] == [True, False]
    assert "has 301 dead letters. The newest is late" in rig.messages[1].body


async def test_faults_on_many_routes_are_one_digest_that_any_service_takes(rig, world):
    world.configure(alerts=ALERTS, schedules=[])
    rig.add()
    for route in range(200):
        await die(world, 1, route=f"路线-{route}")

    await rig.run(120)

    [digest] = rig.messages
    assert digest.title == "pixrelay: 200 new faults"
    assert len(digest.body.encode()) <= 1600
    assert "more. `pixrelay errors` lists" in digest.body
    assert "Mend it." in digest.body
    assert "\nOver:" not in digest.body


async def test_a_dead_letter_that_is_discarded_at_once_is_told_all_the_same(rig, world):
    world.configure(alerts=ALERTS, schedules=[])
    await die(world, "long-ago", final=True)
    world.clock.advance(2 * DAY)
    rig.add()
    await rig.run(120)
    assert rig.titles == []

    await die(world, "today", final=True)
    await rig.run(120)
    await rig.close()
    rig.add()
    await rig.run(120)

    assert rig.titles == ['route "bot" has a dead letter', 'route "bot" has no dead letter left']
    assert "has discarded today" in rig.messages[0].body


@pytest.mark.parametrize("catches_up", [True, False])
async def test_a_missed_fire_stands_until_the_schedule_runs(rig, world, catches_up):
    runtime = {"catchUpMissedRuns": catches_up}
    await world.start(alerts=ALERTS, schedulerRuntime=runtime)
    await world.scheduler.ticker.tick()
    world.clock.advance(2 * DAY + 7200)
    await world.restart()
    await world.scheduler.ticker.tick()
    rig.add(), rig.add()

    await rig.run(300)
    assert len(rig.messages) == (2 if catches_up else 1)
    world.clock.advance(DAY - 7500)
    await world.scheduler.ticker.tick()
    await rig.run(300)

    assert rig.titles == ["schedule daily missed a fire", "schedule daily is no longer behind"]
    assert "because no scheduler ran" in rig.messages[0].body


async def test_a_backfill_ends_the_alert_of_a_missed_fire(rig, world):
    await world.start(alerts=ALERTS, schedulerRuntime={"catchUpMissedRuns": False})
    await world.scheduler.ticker.tick()
    world.clock.advance(DAY + 7200)
    await world.restart()
    await world.scheduler.ticker.tick()
    rig.add()
    await rig.run(300, step=30)

    config, now = world.runtime.config, world.clock.now()
    span = (config.schedule("daily"), now - timedelta(days=1), now)
    await backfill(world.log, config, world.env, now, *span)
    await rig.run(300, step=30)

    assert rig.titles == ["schedule daily missed a fire", "schedule daily is no longer behind"]


async def test_a_silent_outside_clock_is_a_missed_fire_until_a_run_makes_up(rig, world):
    runtime = {"mode": "external"}
    await start(rig, schedulerRuntime=runtime, schedule={"cron": "* * * * *"})
    await rig.run(400)
    assert rig.titles == ["schedule daily missed a fire"]
    assert "outside clock" in rig.messages[0].body

    world.clock.advance(21)
    await world.scheduler.triggers.one_off(world.runtime.config.schedule("daily"))
    await rig.run(50)

    assert rig.titles[1:] == ["schedule daily is no longer behind"]


async def test_a_budget_that_is_used_up_stands_until_the_next_day(rig, world):
    await start(rig, network=budget(5), schedule={"enabled": False})
    await use_up(world)
    await rig.run(60)
    assert rig.titles == ["the daily budget of Pixiv requests is used up"]
    assert "raise network.dailyRequestBudget" in rig.messages[0].body

    world.clock.advance(13 * 3600)
    await rig.run(60)

    assert rig.titles[1:] == ["Pixiv may be asked again"]


async def test_a_budget_that_three_days_have_reached_is_too_small_until_one_has_not(rig, world):
    await start(rig, network=budget(5), schedule={"enabled": False})
    for _ in range(2):
        await use_up(world)
        await rig.run(60)
        world.clock.advance(86400)
    assert len(rig.titles) == 1
    await use_up(world)
    await rig.run(60)
    assert rig.titles[1:] == ["the daily budget is too small"]

    for _ in range(2):
        world.clock.advance(86400)
        await rig.run(60)

    assert rig.titles[2:] == ["Pixiv may be asked again", "the daily budget is enough again"]


async def test_what_an_operator_has_paused_is_no_fault(rig, world):
    await start(rig)
    await world.scheduler.ticker.tick()
    await ScheduleStatuses(world.log).execute("daily", Pause(), Cause("daily"))
    world.clock.advance(DAY)
    await world.scheduler.ticker.tick()
    await rig.run(600, step=30)

    await ScheduleStatuses(world.log).execute("daily", Resume(), Cause("daily"))
    await rig.run(600, step=30)

    assert rig.titles == []


async def test_a_stopped_schedule_stands_until_it_is_resumed(rig, world):
    await start(rig, schedule={"maxExecutions": 1})
    await world.run()
    await rig.run(60)

    await ScheduleStatuses(world.log).execute("daily", Resume(), Cause("daily"))
    await rig.run(60)

    assert rig.titles == ["schedule daily has stopped", "schedule daily is no longer stopped"]
    assert "pixrelay schedules resume daily" in rig.messages[0].body


async def test_a_refused_token_stands_until_it_is_replaced(rig, world):
    await start(rig, pixiv={"refreshToken": "a-revoked-token"})
    config = world.runtime.config
    delivery_service = rig.add()
    delivery_service.own_config = replace(config, pixiv=Pixiv())
    await world.run(), await world.run()
    await rig.run(120)
    assert rig.titles == ["Pixiv refused the token"]
    assert "pixrelay login" in rig.messages[0].body

    world.configure(alerts=ALERTS)
    await rig.run(120)

    assert rig.titles[1:] == ["the Pixiv token was replaced, or works again"]


async def test_a_refused_token_stands_until_a_slot_gets_through(rig, world):
    await start(rig)
    world.pixiv.inject(Fault.raw('{"error": "invalid_grant"}', status=400), path="/auth/token")
    await world.run()
    await rig.run(120)
    assert rig.titles == ["Pixiv refused the token"]

    await world.run()
    await rig.run(120)

    assert rig.titles[1:] == ["the Pixiv token was replaced, or works again"]
