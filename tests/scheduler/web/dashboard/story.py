"""Some weeks in the life of three schedules, run by the real services, and a browser to see it."""

import shutil
import socket
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

from playwright.async_api import async_playwright, expect

from pixrelay.simulator import PixivSimulator
from pixrelay_scheduler.schedules.decider import Pause
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.web.server import serving
from tests.support.api import app_of
from tests.support.clock import FakeClock
from tests.support.receiver import Receiver, error
from tests.support.waiting import LIMIT_S
from tests.support.world import World, target

TOKEN = "admin-token"
ZONE = "Asia/Tokyo"
HOURS = {"morning": 8, "noon": 12, "evening": 20}
TARGETS = {"morning": {"landscape": "風景"}, "noon": {"cats": "猫", "food": "料理"}}
TARGETS["evening"] = {"night-sky": "星空"}
TITLES = ["雨上がりの坂道", "Harbour at dawn", "冬の灯台", "午後の窓辺", "First snow", "山间小路"]
TITLES += ["帰り道", "Quiet platform", "月と電線", "港町の朝"]
ARTISTS = ["青井", "mizuki", "こはる", "Lin", "灯里"]

USUAL, NO_WORKS, HALF, REFUSED, RETRIED, DOWN, NOT_READY = range(7)
# By day of January 2026. Every other fire goes as usual.
SHORT = {
    (26, "morning"): RETRIED,
    (26, "noon"): HALF,
    (26, "evening"): REFUSED,
    (27, "morning"): NO_WORKS,
    (27, "noon"): DOWN,
    (27, "evening"): DOWN,
    (28, "morning"): DOWN,
    (28, "evening"): NOT_READY,
}
LONG = SHORT | {(6, "evening"): NO_WORKS, (9, "noon"): HALF, (14, "morning"): REFUSED}
LONG |= {(15, "evening"): NO_WORKS, (21, "noon"): HALF}


def at(day, hour):
    return datetime(2026, 1, day, hour, tzinfo=ZoneInfo(ZONE))


@asynccontextmanager
async def told(directory, database, *, first_day, plot, repeats=1):
    """A world at 20:05 on 28 January, with a route and a schedule paused.

    Each title and artist's name is written `repeats` times.
    """
    clock = FakeClock(at(first_day, 7))
    with Receiver() as receiver, PixivSimulator(clock.now) as pixiv:
        world = World(directory, receiver, pixiv, clock, database)
        world.env["PIXRELAY_ADMIN_TOKEN"] = TOKEN
        try:
            await _tell(world, first_day, plot, repeats)
            yield world
        finally:
            await world.close()


async def _tell(world, first_day, plot, repeats):
    schedules = [
        {"id": id, "enabled": True, "cron": f"0 {hour} * * *", "timezone": ZONE}
        | {"targetIds": list(TARGETS[id])}
        for id, hour in HOURS.items()
    ]
    targets = [
        target(id=id, tag=tag, minBookmarks=100, sort="popular_desc", delivery={"target": "review"})
        for tags in TARGETS.values()
        for id, tag in tags.items()
    ]
    await world.start(
        *targets,
        schedules=schedules,
        routes={"review": world.receiver.route()},
        schedulerRuntime={"catchUpMissedRuns": False},
    )
    await world.scheduler.ticker.tick()
    random, was_down = Random(1), False
    for day in range(first_day, 29):
        for id, hour in HOURS.items():
            world.clock.advance((at(day, hour) - world.clock.now()).total_seconds())
            turn = plot.get((day, id), USUAL)
            if was_down and turn != DOWN:
                await world.restart()
            if not (was_down := turn == DOWN):
                await _fire(world, list(TARGETS[id].values()), turn, random, repeats)
    await world.thumbnails.write()
    await ScheduleStatuses(world.log).execute("noon", Pause(), Cause("noon"))


async def _fire(world, tags, turn, random, repeats):
    for tag in {NO_WORKS: [], HALF: tags[:1]}.get(turn, tags):
        # One work is popular enough, so none is left over for a day that should be empty.
        for bookmarks in (random.randrange(100, 4000), *random.sample(range(100), 2)):
            world.pixiv.add_illust(
                title=random.choice(TITLES) * repeats,
                author=random.choice(ARTISTS) * repeats,
                tags=[tag, "オリジナル", random.choice(["背景", "水彩", "冬"])],
                bookmarks=bookmarks,
                created=world.clock.now() - timedelta(minutes=random.randrange(5, 300)),
                size=(32, 32),
            )
    if turn == REFUSED:
        world.receiver.answer(error(400, "invalid_tags", "a tag is too long"))
    if turn == RETRIED:
        world.receiver.answer(error(502, "bad_gateway"))
    world.receiver.ready = turn != NOT_READY
    await world.scheduler.ticker.tick()
    await world.consumers.settle(within=300)


@asynccontextmanager
async def served(world, **options):
    """The origin of the world's scheduler."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with serving(app_of(world, **options), listener):
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)


@asynccontextmanager
async def chromium():
    """It reaches nothing but loopback, to which every name under `.test` leads."""
    names = "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    flags = [f"--host-resolver-rules={names}", "--no-proxy-server"]
    flags += ["--disable-gpu", "--disable-quic"]
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=find_chromium(), args=flags) as browser,
    ):
        yield browser


@asynccontextmanager
async def tab(browser, origin, *, password=TOKEN, width=1100, **options):
    """A page in a fresh profile, which signs in as `operator` when it is asked to."""
    async with await browser.new_context(
        base_url=origin,
        http_credentials={"username": "operator", "password": password},
        viewport={"width": width, "height": 720},
        **options,
    ) as context:
        context.set_default_timeout(LIMIT_S * 1000)
        expect.set_options(timeout=LIMIT_S * 1000)
        yield await context.new_page()
