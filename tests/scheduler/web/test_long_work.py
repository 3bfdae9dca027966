"""Pages and endpoints answer at once with their progress, and later with their result."""

import pytest

from pixrelay_scheduler.projection.database import DatabaseUnavailable
from pixrelay_scheduler.web import backtests
from tests.support.api import api_client
from tests.support.verdicts import followed, give_verdicts
from tests.support.waiting import eventually

STRICTER = "targets.art.minBookmarks=500"
REFRESHES = 'data-refresh="1"'


@pytest.fixture
async def client(world):
    """It has no patience, so whatever has not ended is answered with its progress."""
    world.env["PIXRELAY_READ_TOKEN"] = "read-token"
    await give_verdicts(world)
    world.add(bookmarks=10)
    await world.start(routes=followed(world))
    await world.run()
    async with api_client(world, "read-token", patience_s=0) as client:
        yield client


async def finished(client, path, **params):
    async def answer():
        found = await client.get(path, params=params)
        return found.status_code != 202 and REFRESHES not in found.text and found

    return await eventually(answer)


async def ask(client, least):
    params = {"set": f"targets.art.minBookmarks={least}", "wait": False}
    return await client.get("/api/v1/backtest", params=params)


async def test_the_taste_shows_its_progress_and_then_what_it_has_learnt(world, client):
    api = await client.get("/api/v1/taste?wait=false")
    page = await client.get("/dashboard/taste")

    assert (api.status_code, api.json()) == (202, {"done": 0, "total": await world.log.head()})
    assert "reading the verdicts" in page.text
    assert REFRESHES in page.text
    assert "<b>20</b> verdicts" in (await finished(client, "/dashboard/taste")).text
    at_once = await client.get("/api/v1/taste?wait=false")
    assert at_once.json() == (await client.get("/api/v1/taste")).json()


async def test_a_first_reading_that_failed_says_so_and_is_tried_again(world, client, monkeypatch):
    async def away(*_, **__):
        raise DatabaseUnavailable("it is away", remedy="Start it.")

    with monkeypatch.context() as patch:
        patch.setattr(world.projector, "quick_query", away)
        assert (await finished(client, "/dashboard/taste")).status_code == 503

    assert (await finished(client, "/dashboard/taste")).status_code == 200


async def test_a_backtest_runs_once_for_its_progress_and_all_its_pages(client, gate):
    query = {"set": STRICTER, "since": "900d"}
    await client.get("/dashboard/backtest", params=query)
    running = await client.get("/dashboard/backtest", params=query)
    gate.open.set()

    page = await finished(client, "/dashboard/backtest", **query)
    other = await client.get("/dashboard/backtest", params=query | {"show": "all"})

    assert "It has read 25% of the log." in running.text
    assert all("<b>1</b> of 1 slot changed" in each.text for each in (page, other))
    assert gate.begun == 1


async def test_the_api_gives_the_same_with_and_without_waiting(client):
    later = await finished(client, "/api/v1/backtest", set=STRICTER, wait=False)

    assert later.json() == (await client.get("/api/v1/backtest", params={"set": STRICTER})).json()
    assert later.json()["totals"]["known"]["changed"] == 1


async def test_a_result_is_not_kept_past_a_reload_or_its_time(world, client, gate, monkeypatch):
    gate.open.set()
    await finished(client, "/dashboard/backtest", set=STRICTER)
    monkeypatch.setattr(backtests, "_KEPT_S", 0)
    world.configure(routes=followed(world))

    async def has_run_thrice():
        await client.get("/dashboard/backtest", params={"set": STRICTER})
        return gate.begun >= 3

    await eventually(has_run_thrice)


async def test_a_kept_result_says_when_it_lacks_later_events(world, client):
    current = await finished(client, "/dashboard/backtest", set=STRICTER)
    await give_verdicts(world, target_id="other")

    kept = await client.get("/dashboard/backtest", params={"set": STRICTER})

    assert "The log has grown" not in current.text
    assert "The log has grown" in kept.text


async def test_a_mistake_that_shows_only_at_the_end_is_told(client):
    page = await finished(client, "/dashboard/backtest", set=STRICTER, target="arts")

    assert page.status_code == 400
    assert "There is no target" in page.text


async def test_only_four_are_under_way_and_finished_ones_make_room(client, gate):
    answers = [await ask(client, least) for least in range(1, 6)]
    gate.open.set()

    assert [each.status_code for each in answers] == [202, 202, 202, 202, 400]
    assert answers[3].json() == {"done": 0, "total": 0}
    await finished(client, "/api/v1/backtest", set="targets.art.minBookmarks=4", wait=False)
    assert (await ask(client, 5)).status_code == 202


async def test_one_that_nobody_asks_after_gives_up_its_turn(client, gate, monkeypatch):
    monkeypatch.setattr(backtests, "_ABANDONED_AFTER_S", 0)
    await ask(client, 1)
    await eventually(lambda: gate.begun == 1)

    await ask(client, 2)

    await eventually(lambda: gate.begun == 2)
    gate.open.set()
