"""Tasks are watched, and end even if a library loses their cancellation."""

import asyncio
from contextlib import suppress
from math import inf

import pytest

from pixrelay_shared.background import Supervisor, _towards_a_tick, cancel
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.jetstream.failures import nats_errors
from tests.support.waiting import eventually


async def lose_a_cancellation():
    with suppress(asyncio.CancelledError):
        await asyncio.Event().wait()


async def started(coroutine):
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    return task


async def test_a_task_that_loses_a_cancellation_gets_another():
    async def follow():
        await lose_a_cancellation()
        await asyncio.Event().wait()

    task = await started(follow())

    await cancel(task)

    assert task.cancelled()


@pytest.mark.parametrize("then_fails", [False, True])
async def test_a_cancellation_lost_in_a_call_to_nats_is_raised_after_it(then_fails):
    async def call():
        with nats_errors("reading"):
            await lose_a_cancellation()
            if then_fails:
                raise TimeoutError

    task = await started(call())

    task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_cancelled_task_can_still_use_nats_to_clean_up():
    async def clean_up():
        await lose_a_cancellation()
        with nats_errors("handing a message back"):
            await asyncio.sleep(0)
        return "handed back"

    task = await started(clean_up())

    task.cancel()

    assert await task == "handed back"


async def test_a_task_that_is_added_during_the_work_is_watched_too():
    supervisor = Supervisor()

    async def fail():
        raise PixrelayError("the log was replaced")

    async def work():
        supervisor.watch(asyncio.create_task(fail()))
        await asyncio.Event().wait()

    with pytest.raises(PixrelayError, match="the log was replaced"):
        await supervisor.until(work())


async def test_a_round_is_hung_only_while_it_runs_past_its_time():
    release, rounds = asyncio.Event(), []

    async def stuck():
        rounds.append(await release.wait())

    async def follow():
        await asyncio.Event().wait()

    tasks = Supervisor()
    tasks.repeat(follow, every=0, within=inf)
    tasks.repeat(stuck, every=3600, within=0.01)

    [name] = await eventually(lambda: tasks.hung)
    assert name.endswith("stuck")
    release.set()
    await eventually(lambda: rounds)
    assert tasks.hung == []  # the pause between two rounds does not count
    await tasks.stop()


@pytest.mark.parametrize("wait_s", [1, 2, 5, 30])
@pytest.mark.parametrize("started", [0.0, 0.26, 0.99])
async def test_loops_come_to_wake_together_and_never_late(monkeypatch, started, wait_s):
    now = started
    with monkeypatch.context() as patch:
        patch.setattr(asyncio.get_running_loop(), "time", lambda: now)
        for _ in range(12):
            now += 0.003  # the round itself
            slept = _towards_a_tick(wait_s)
            assert 0.9 * wait_s <= slept <= wait_s
            now += slept

    assert now == pytest.approx(round(now))
