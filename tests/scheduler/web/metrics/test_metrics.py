"""What the metrics say of a log, on a clock that the test moves."""

import asyncio
from functools import partial

import pytest

from pixrelay_delivery.web.metrics import AttemptCounter
from pixrelay_scheduler.projection import refold
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.schedules.decider import Pause, Resume
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_scheduler.web.metrics.schedules import ScheduleGauges
from pixrelay_scheduler.web.metrics.tables import TableMetrics
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.telemetry import metrics
from tests.support.alerts import assert_firing
from tests.support.receiver import error
from tests.support.scraping import Samples

DAY = 86400
MODES = pytest.mark.parametrize("mode", ["internal", "external"])


@pytest.fixture
def monitor(world, database_url, namespace):
    """Each call is a new process, and gives the function that scrapes it."""

    def start():
        runtime = world.runtime
        from_log = [ScheduleGauges(runtime).collect, AttemptCounter(runtime).collect]
        sources = {
            "nats": [*from_log, partial(metrics.route_metrics, runtime)],
            "postgres": [TableMetrics(runtime, Database(database_url, namespace)).collect],
        }
        scraper = metrics.Scraper(["scheduler", "delivery"], sources)

        async def scrape(project=True):
            if project:
                async with world.projector.caught_up():
                    pass
            return Samples((await scraper.scrape()).decode())

        return scrape

    return start


def overdue(samples):
    return tuple(samples("schedule_overdue_seconds", missing=part) for part in ("slot", "outcome"))


async def command(world, what):
    await ScheduleStatuses(world.log).execute("daily", what, Cause("daily"))


@MODES
async def test_an_occurrence_is_overdue_until_it_has_a_slot_and_an_outcome(world, monitor, mode):
    world.clock.advance(-60)
    await world.start(schedulerRuntime={"mode": mode})
    await world.scheduler.ticker.tick()
    scrape = monitor()
    assert overdue(await scrape()) == (0, 0)  # yesterday's fire came before the schedule

    world.clock.advance(90)
    assert overdue(await scrape()) == (30, 0)

    await world.fire()
    assert overdue(await scrape()) == (0, 30)

    await world.consumers.settle()
    assert overdue(await scrape()) == (0, 0)


@MODES
async def test_a_new_process_knows_of_an_occurrence_that_nobody_fired(world, monitor, mode):
    await world.start(schedulerRuntime={"mode": mode, "catchUpMissedRuns": False})
    await world.scheduler.ticker.tick()
    fired = (await world.run()).occurrence_at
    world.clock.advance(DAY + 60 - (world.clock.now() - fired).total_seconds())
    await world.restart()
    await world.scheduler.ticker.tick()

    samples = await monitor()()

    assert overdue(samples) == (60, 0)
    is_recorded = mode == "internal"
    assert samples("missed_occurrences_total", why="downtime") == is_recorded
    assert samples("last_miss_timestamp_seconds") == is_recorded * world.clock.now().timestamp()


@MODES
async def test_a_fire_during_a_pause_is_not_overdue_then_or_afterwards(world, monitor, mode):
    await world.start(schedulerRuntime={"mode": mode})
    await world.scheduler.ticker.tick()
    await world.run()
    scrape = monitor()
    await command(world, Pause())
    world.clock.advance(DAY)
    await world.scheduler.ticker.tick()
    during = await scrape()
    await command(world, Resume())

    assert (overdue(during), during("schedule_paused")) == ((0, 0), 1)
    assert overdue(await scrape()) == (0, 0)
    assert during("last_miss_timestamp_seconds") == 0


async def test_failures_show_as_attempts_a_dead_letter_and_a_stopped_schedule(world, monitor):
    world.add()
    world.receiver.answer(error(503, "busy"), error(400, "invalid_tags"))
    await world.start(schedule={"maxConsecutiveFailures": 1}, delivery={"outboxRetryBaseMs": 0})
    scrape = monitor()
    await scrape()
    projected, outcome = await world.log.head(), await world.run()

    behind, samples = await scrape(project=False), await scrape()

    assert behind("projection_lag_events") == await world.log.head() - projected > 0
    assert samples("projection_lag_events") == 0
    assert samples("delivery_attempts_total", result="failed") == 1
    assert samples("delivery_attempts_total", result="dead_lettered") == 1
    assert samples("dead_letters", route="bot", lane="work") == 1
    assert samples("slots_total", schedule="daily", outcome="failed") == 1
    assert samples("schedule_stopped", limit="max_consecutive_failures") == 1
    assert samples("pixiv_requests_total") == len(world.pixiv.api_requests) > 0
    assert samples("last_outcome_timestamp_seconds") == outcome.finished_at.timestamp()


async def test_durations_count_every_wait_and_survive_a_restart(world, monitor):
    world.add()
    world.add()
    await world.start(delivery={"outboxRetryBaseMs": 1000})
    await world.run()
    world.clock.advance(DAY)
    world.receiver.answer(error(503, "busy"))
    await world.fire()
    await world.consumers.drain()
    world.clock.advance(60)
    await world.consumers.settle()

    samples = await monitor()()

    work = {"route": "bot", "lane": "work"}
    for name, labels in [("slot", {"schedule": "daily"}), ("delivery", work)]:
        name += "_duration_seconds"
        limits = ("1.0", "15.0", "60.0", "+Inf")
        assert [samples(f"{name}_bucket", le=le, **labels) for le in limits] == [1, 1, 2, 2]
        assert (samples(f"{name}_count", **labels), samples(f"{name}_sum", **labels)) == (2, 60)


async def test_a_missed_slot_and_lag_raise_alerts_with_the_receiver_down(world, monitor, tmp_path):
    world.receiver.stop()
    await world.start(schedulerRuntime={"mode": "external"})
    scrape = monitor()
    await scrape()
    await world.fire()
    world.clock.advance(DAY + 60)

    series = (await scrape(project=False)).as_series("pixrelay")

    alerts = ["PixrelaySlotMissed", "PixrelayProjectionLag"]
    assert_firing(tmp_path, series, minutes=15, alerts=alerts)


async def test_a_hundred_slots_add_no_series(world, monitor):
    world.add()
    await world.start()
    scrape = monitor()
    before = await scrape()

    for _ in range(100):
        await world.run()

    after = await scrape()
    assert after.series == before.series
    assert sum(s.value for s in after.all if s.name == "pixrelay_slots_total") == 100


async def test_a_schedule_that_has_left_the_config_loses_its_label(world, monitor):
    await world.start()
    await world.run()
    world.configure(schedule={"id": "nightly"})

    samples = await monitor()()

    assert "daily" not in samples.text
    assert samples("slots_total", schedule="(other)") == 1


@pytest.mark.parametrize("subject", [subjects.route("bot", "work"), subjects.schedule("daily")])
async def test_an_unreadable_event_costs_a_scrape_no_metric(world, monitor, subject):
    await world.start()
    scrape = monitor()
    before = await scrape()
    world.log.append_raw(subject, b"no event")

    after = await scrape()

    assert (after("nats_up"), after("unreadable_events")) == (1, 1)
    assert after.series == before.series


async def test_a_silent_server_costs_a_scrape_only_its_own_metrics(monkeypatch):
    async def quick():
        return [metrics.single("quick", "", 7)]

    monkeypatch.setattr(metrics, "_DEADLINE_S", 0.05)
    scraper = metrics.Scraper([], {"nats": [quick], "postgres": [asyncio.Event().wait]})

    samples = Samples((await scraper.scrape()).decode())

    assert (samples("quick"), samples("nats_up"), samples("postgres_up")) == (7, 1, 0)


async def test_the_rows_are_added_up_again_only_after_an_event_or_a_rebuild(
    world, monitor, database_url, namespace
):
    async def successes():
        return (await scrape())("slots_total", outcome="success")

    await world.start()
    scrape, database = monitor(), Database(database_url, namespace)
    assert await successes() == 0
    world.add()
    await world.run()
    assert await successes() == 1

    async with database.connect() as connection:
        await connection.execute("UPDATE slots SET business_status = NULL")
        assert await successes() == 1
        scrape = monitor()
        assert await successes() == 0
        async with refold.temporary_tables(connection) as tables:
            await refold.replace_rows(connection, database, world.log, tables)

    assert await successes() == 1
