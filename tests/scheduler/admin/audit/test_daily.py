"""One seal a day, which reads only what is new."""

import asyncio

import pytest
from msgspec.structs import replace

from pixrelay_scheduler.admin.audit.daily import DailySeal
from pixrelay_scheduler.admin.audit.seals import parse_seals, seal_in
from pixrelay_scheduler.admin.audit.verify import audit_log
from pixrelay_shared.config.model import Audit
from pixrelay_shared.eventlog.log import append_once
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.audit import LogRestored, LogSealed
from tests.scheduler.admin.audit.logs import edited, grow, seal_of
from tests.support.subscriber import Subscriber

DAY = 86400


async def seal_after(runtime, seconds, replicas=1):
    """Return the seals that are appended after that wait."""
    before = len(runtime.log.events(LogSealed))
    runtime.clock.advance(seconds)
    await asyncio.gather(*(DailySeal(runtime).seal_if_due() for _ in range(replicas)))
    return runtime.log.events(LogSealed)[before:]


async def test_three_replicas_seal_once_each_day_from_the_first_midnight(runtime, log):
    assert await seal_after(runtime, DAY) == []
    await grow(log, 3)
    assert await seal_after(runtime, 22 * 3600 - 1) == []

    [first] = await seal_after(runtime, 1, replicas=3)
    await grow(log, 2)
    assert await seal_after(runtime, DAY - 1, replicas=3) == []
    [second] = await seal_after(runtime, 5 * DAY, replicas=3)

    assert (str(first.day), str(second.day)) == ("2026-01-07", "2026-01-12")
    assert parse_seals(first.seal) == [seal_of(log.records[:3])]
    assert parse_seals(second.seal) == [seal_of(log.records[:6])]


async def test_it_continues_the_last_seal_so_a_changed_event_is_never_sealed_anew(runtime, log):
    await grow(log, 3)
    await seal_after(runtime, DAY)
    true = seal_of(log.records)
    log.records[0] = edited(log.records[0])

    [sealed] = await seal_after(runtime, DAY)

    assert seal_in(sealed) == true


async def test_a_replica_behind_midnight_adds_none_and_a_wrong_clock_stops_none(runtime, log):
    await grow(log, 1)
    await seal_after(runtime, 2 * DAY)

    assert await seal_after(runtime, -DAY) == []
    await seal_after(runtime, 3650 * DAY)
    assert len(await seal_after(runtime, -3648 * DAY)) == 1


async def test_it_can_be_turned_off(runtime, log):
    runtime.config = replace(runtime.config, audit=Audit(daily_seal=False))
    await grow(log, 1)

    assert await seal_after(runtime, DAY) == []


@pytest.mark.parametrize("is_changed", [False, True])
async def test_after_a_restore_it_reads_all_and_says_if_the_chain_broke(runtime, log, is_changed):
    await grow(log, 3)
    await seal_after(runtime, DAY)
    if is_changed:
        log.records[1] = edited(log.records[1])
    restored = LogRestored(at=runtime.clock.now(), backup_of=None, events=4, appended=3, given_up=1)
    await append_once(log, "restore.1", restored, Cause("restore"))

    [sealed] = await seal_after(runtime, DAY)
    [later] = await seal_after(runtime, DAY)

    assert (sealed.breaks_chain, later.breaks_chain) == (is_changed, False)
    assert (await audit_log(log, [seal_in(sealed), seal_in(later)])).change is None


async def test_a_subscriber_gets_a_seal_that_it_can_paste_as_it_came(world):
    with Subscriber(world.clock.now) as auditor:
        await world.start(subscriptions=[auditor.subscription(events=["LogSealed"])])
        await world.delivery.request_events()
        [sealed] = await seal_after(world.runtime, DAY)
        await world.delivery.request_events()
        await world.consumers.drain()

    [post] = auditor.taken
    assert parse_seals(post.body.decode()) == [seal_in(sealed)]
    assert (await audit_log(world.log, [seal_in(sealed)])).holds
