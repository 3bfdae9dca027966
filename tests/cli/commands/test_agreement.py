"""The commands and the dashboard give the same account of one log."""

import html
import re

import pytest

from pixrelay_scheduler.admin import schedules
from pixrelay_scheduler.schedules.decider import Pause
from tests.support.api import api_client
from tests.support.receiver import error
from tests.support.world import target


@pytest.fixture
async def slots(world):
    """One slot with a dead letter, and two that wait behind a pause which the first of them met."""
    for bookmarks in (1, 7, 8, 9):
        world.add(bookmarks=bookmarks)
    world.receiver.answer(error(400, "invalid_tags"))
    await world.start(target(minBookmarks=5))
    ids = [(await world.run()).slot_id]
    world.receiver.ready = False
    for _ in range(2):
        world.clock.advance(120)
        ids.append(await world.fire())
        await world.consumers.drain()
    return ids


@pytest.fixture
async def find(world, slots):
    """Returns what a pattern matches on a page."""
    world.env["PIXRELAY_ADMIN_TOKEN"] = "admin-token"
    async with api_client(world, "admin-token") as client:

        async def on_page(path, pattern, **params):
            page = (await client.get(f"/dashboard{path}", params=params)).raise_for_status()
            return [html.unescape(each) for each in re.findall(pattern, page.text)]

        yield on_page


async def test_a_slot_has_one_timeline_and_one_list_of_candidates(cli, slots, find):
    for slot in slots:
        timeline = (await cli.json("slots", "show", slot))["timeline"]
        [explained] = (await cli.json("explain", slot))["targets"]

        steps = await find("/slot", r'class="step"><b>(.*?)</b>', id=slot)
        totals = await find("/slot", r'class="turn">(\d+)', id=slot)

        names = [entry["type"].split(".")[1].lower() for entry in timeline]
        assert [step.replace(" ", "").lower() for step in steps] == names
        assert len(totals) == sum(scan["listed"] for scan in explained["searched"]) == 4
    assert steps[0] == "Route paused"


async def test_a_scan_is_counted_by_the_same_rules(cli, slots, find):
    heading = r'class="facts"><bdi>.*</bdi> · limit 1 ·\s+(\d+ .*?)\s*</p>'

    [counted] = await find("/slot", heading, id=slots[0])

    assert counted == "2 passed over, 1 removed by minBookmarks, 1 picked"
    assert counted in await cli.text("explain", slots[0])


async def test_the_same_things_need_attention(world, deployment, receiver, cli, slots, find):
    deployment.configure(receiver.route())
    await schedules.change(world.log, world.runtime.config.schedules[0], Pause())

    [dead] = await cli.json("deliveries", "--status", "dead")
    waiting = await cli.json("deliveries", "--status", "waiting")
    [unresolved] = await cli.json("errors", "--unresolved")
    [paused] = [each for each in await cli.json("schedules") if each["status"] == "paused"]

    button = r'action="/dashboard/{}">\s*<input type="hidden" name="id" value="(.*?)"'.format
    assert await find("", button("schedules/resume")) == [paused["id"]]
    assert await find("", button("deliveries/retry")) == [str(dead["id"])]
    assert await find("", button("errors/resolve")) == [str(unresolved["id"])]
    linked = r'slot\?id=(.*?)"'
    assert await find("/waiting", linked) == [each["slot_id"] for each in waiting] == slots[:0:-1]
    assert await find("", f'class="slot" href=".*?{linked}') == [
        each["slot_id"] for each in await cli.json("slots")
    ]
    [pause] = re.findall("paused: (route .*)\n  ", await cli.text("deliveries"))
    assert pause in await find("", r'class="problem">(.*?)<')
