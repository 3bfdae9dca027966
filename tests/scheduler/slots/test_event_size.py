"""No config and no text of Pixiv's makes an event that NATS refuses for ever."""

import pytest

from pixrelay_shared.config import ConfigError
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.slot import RunRequested
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.failures import EventTooLarge
from pixrelay_shared.jetstream.log import JetStreamLog
from tests.support.world import TAG, target

MAX_PAYLOAD = 2**20


def largest_event(world):
    return max(len(record.raw) for record in world.log.records)


def with_caption(id, length):
    return target(id=id, delivery={"target": "bot", "fields": {"caption": "x" * length}})


@pytest.mark.parametrize(
    ("targets", "words"),
    [
        ([target(id=f"t{n}") for n in range(1000)], "1,000 targets, and a slot holds 500"),
        ([with_caption("art", 600_000)], "KiB of targets"),
    ],
)
async def test_a_schedule_that_would_not_fit_is_refused_at_load(world, targets, words):
    with pytest.raises(ConfigError) as refused:
        world.configure(*targets)

    assert words in str(refused.value.problems[0])


@pytest.mark.parametrize(("count", "length"), [(500, 10), (1, 385_000)])
async def test_the_largest_schedules_that_load_fit(world, count, length):
    await world.start(*(with_caption(f"t{n}", length) for n in range(count)))

    await world.fire()

    assert largest_event(world) < MAX_PAYLOAD - 1024


async def test_the_longest_text_of_pixivs_fits(world):
    wide = "\x01"  # six bytes in JSON
    wordy = {"title": wide * 5000, "tags": [TAG, *(f"{n}{wide * 120}" for n in range(60))]}
    works = [world.add(**wordy, pages=100)] + [world.add(**wordy) for _ in range(40)]
    await world.start(target(limit=1))

    assert (await world.run()).status == "success"
    assert world.reviewed == [works[0].id]
    assert len(world.fates()) >= 30
    assert largest_event(world) < 0.6 * MAX_PAYLOAD


@pytest.mark.parametrize("length", [MAX_PAYLOAD - 400, 2 * MAX_PAYLOAD])
async def test_an_event_past_the_limit_is_refused_at_once(nats_url, namespace, length):
    async with connect(nats_url) as client:
        log = await JetStreamLog.open(client, namespace, SystemClock())
        large = RunRequested(slot_id="x" * length, pass_number=1)

        with pytest.raises(EventTooLarge, match="max_payload is 1,048,576"):
            await log.append("run.large.1", large, after=0, cause=Cause("large"))

        assert await log.head() == 0
