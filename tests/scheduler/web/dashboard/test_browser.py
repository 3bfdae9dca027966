"""The pages in Chromium. They change nothing, so the tests share one story."""

from uuid import uuid4

import pytest
import pytest_asyncio
from playwright.async_api import expect

from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.slots.plan import plan_slot
from pixrelay_scheduler.slots.store import Slots
from tests.scheduler.web.dashboard import story
from tests.scheduler.web.dashboard.story import tab
from tests.support.receiver import error
from tests.support.servers import delete_namespace
from tests.support.world import target

pytestmark = pytest.mark.asyncio(loop_scope="package")
shared = pytest_asyncio.fixture(scope="module", loop_scope="package")

MARKUP = "\"'></a></title><img src=/x onerror=alert(1)><script>alert(2)</script>{{7*7}}&amp;"
ODD_ID = f"../..?a=1&id=2#3 +%2F{MARKUP}"
BACKTEST = "/dashboard/backtest?set=targets.*.minBookmarks=150"
PATHS = ["", "/calendar", "/calendar?month=2025-01", "/dead", "/waiting", "/errors", "/slot?id=no"]
PATHS += ["/supply", "/acceptance", "/schedules", "/works", "/blocks", "/backfill?id=noon"]
PATHS += ["/taste"]
PATHS += ["/work?id=100000001", "/work?id=1", "/no-such-page"]
PATHS += ["/day?date=2026-01-26", "/day?date=2026-01-28", "/slot?id=evening@2026-01-26T2000"]


@shared
async def told(tmp_path_factory, database_url):
    database = Database(database_url, f"t{uuid4().hex[:12]}")
    directory = tmp_path_factory.mktemp("story")
    async with story.told(directory, database, first_day=26, plot=story.SHORT) as world:
        yield world
    delete_namespace(database.schema)


@shared
async def origin(told):
    async with story.served(told) as url:
        yield url


@pytest_asyncio.fixture(loop_scope="package")
async def odd_origin(tmp_path, database_url, namespace):
    """Its one slot has markup, and a very long word, wherever text comes from outside."""
    database = Database(database_url, namespace)
    async with story.told(tmp_path, database, first_day=29, plot={}) as world:
        text = MARKUP + "W" * 200
        world.configure(target(id="art", tag=text))
        await world.restart()
        world.add(title=text, author=text, tags=[text])
        world.receiver.answer(error(400, "invalid_tags", text))
        config, now = world.runtime.config, world.clock.now()
        opening = {"kind": "oneoff", "trigger": "manual", "occurrence_at": now, "now": now}
        plan = plan_slot(config, config.schedules[0], slot_id=ODD_ID, name=text, **opening)
        await Slots(world.log).open(plan)
        await world.consumers.settle()
        async with story.served(world) as url:
            yield url


async def overflow(page):
    """What sticks out of the screen, or out of a box that would clip it."""
    return await page.evaluate(
        """[document.documentElement, ...document.querySelectorAll(".card, td")]
            .filter(box => box.scrollWidth > box.clientWidth + 1)
            .map(box => box.tagName + "." + box.className)"""
    )


async def test_links_lead_from_the_calendar_to_a_slots_story_without_javascript(browser, origin):
    async with tab(browser, origin, java_script_enabled=False) as page:
        await page.goto("/dashboard")
        await page.get_by_role("link", name="Calendar").click()
        await page.get_by_role("link", name="26 1 success 1 partial 1 failed").click()
        await page.get_by_role("link", name="08:00 UTC+9 morning").click()

        await expect(page.locator("h1")).to_have_text("morning@2026-01-26T0800")
        steps = await page.locator(".step b").all_inner_texts()
        told = ["Slot opened", "Candidates scanned", "Attempt failed", "Delivery confirmed"]
        assert [step for step in steps if step in told][:4] == told
        await expect(page.locator(".timeline")).to_contain_text("morning: 2026-01-26 08:00:00")
        failed = page.locator(".timeline li", has_text="Attempt failed")
        await expect(failed).to_contain_text("502 bad_gateway; again at 08:00:")
        await expect(failed.locator(".service")).to_have_text("delivery")
        fates = await page.locator(".candidate .badge").all_inner_texts()
        assert sorted(fates) == ["Filtered", "Filtered", "Picked"]
        await expect(page.locator(".fate", has_text="Filtered").first).to_contain_text("minBookm")


async def test_the_schedule_filter_holds_from_the_month_to_the_day(browser, origin):
    async with tab(browser, origin, java_script_enabled=False) as page:
        await page.goto("/dashboard/calendar")
        await page.get_by_label("Schedule").select_option("noon")
        await page.get_by_role("button", name="Show").click()
        await page.get_by_label("Previous month").click()
        await expect(page.locator("main")).to_contain_text("No slot and no missed fire")
        await page.get_by_label("Next month").click()
        await page.get_by_role("link", name="27 1 missed", exact=True).click()

        await expect(page.locator(".slot")).to_have_text(
            ["12:00 UTC+9 noon No scheduler was running. Backfill Missed"]
        )


async def test_the_overview_names_each_trouble_and_its_remedy(browser, origin, told):
    async with told.projector.caught_up() as connection:
        cursor = await connection.execute("SELECT id, remedy FROM deliveries WHERE status = 'dead'")
        [dead] = await cursor.fetchall()

    async with tab(browser, origin) as page:
        await page.goto("/dashboard")

        await expect(page.locator("#dead .remedy")).to_have_text(dead["remedy"].replace("`", ""))
        await expect(page.locator("#schedules h3")).to_have_text("noon")
        await expect(page.locator("#dead .facts")).to_contain_text("From night-sky to review")
        await expect(page.locator("#routes h3").first).to_have_text("review")
        await expect(page.locator("#waiting")).to_contain_text("evening@2026-01-28T2000")


async def test_a_tile_shows_the_whole_of_a_time_from_another_year(browser, origin):
    async with tab(browser, origin, width=360) as page:
        await page.goto("/dashboard/works")
        time = page.locator(".gallery time").first
        await time.evaluate("time => time.firstChild.data = '28 Dec 2025 20:00 '")

        assert await time.evaluate("t => t.parentNode.scrollWidth <= t.parentNode.clientWidth")


async def test_a_works_page_tells_once_what_each_fallback_found_alike(browser, origin):
    async with tab(browser, origin) as page:
        await page.goto("/dashboard/work?id=100000001")

        empty_slot = page.locator(".item", has_text="morning@2026-01-27T0800")
        await expect(empty_slot.locator(".problem")).to_have_count(1)


async def test_each_page_loads_only_its_thumbnails_and_fits_a_phone(browser, origin):
    requests = []
    async with tab(browser, origin, width=360) as page:
        page.on("request", lambda request: requests.append(request.url))
        for path in PATHS:
            await page.goto(f"/dashboard{path}")

            assert await overflow(page) == [], path
            assert (await page.locator(".bar").bounding_box())["height"] < 80, "the menu wraps"

    pages = [url for url in requests if not url.startswith(f"{origin}/dashboard/thumbnail?")]
    assert pages == [f"{origin}/dashboard{path}" for path in PATHS]


@pytest.mark.parametrize(
    ("query", "end"), [("", "slots changed"), ("&target=none", "There is no target")]
)
async def test_a_backtests_progress_gives_way_to_its_end(browser, told, query, end):
    async with story.served(told, patience_s=0) as origin, tab(browser, origin) as page:
        first = await page.goto(BACKTEST + query)

        assert "The backtest is running" in await first.text()
        await expect(page.locator("main")).to_contain_text(end)
        await expect(page.locator("footer")).not_to_contain_text("refreshes")


async def test_a_backtests_progress_leads_to_its_end_without_javascript(browser, told, gate):
    async with (
        story.served(told, patience_s=0) as origin,
        tab(browser, origin, java_script_enabled=False) as page,
    ):
        await page.goto(BACKTEST)
        await expect(page.locator("main")).to_contain_text("The backtest is running")

        gate.open.set()

        await expect(page.locator("main")).to_contain_text("slots changed")


async def test_a_backtests_progress_leaves_the_form_alone(browser, told, gate):
    async with story.served(told, patience_s=0) as origin, tab(browser, origin) as page:
        await page.goto(BACKTEST)
        await page.get_by_label("From").fill("2026-01-02")

        gate.on_progress(3, 4)

        await expect(page.locator("main")).to_contain_text("75%")
        assert await page.get_by_label("From").input_value() == "2026-01-02"
        gate.open.set()


async def test_a_backtest_that_fails_says_so_and_is_not_begun_again(browser, told, gate):
    async def broken(*_, **__):
        raise RuntimeError("a bug")

    async with story.served(told, patience_s=0) as origin, tab(browser, origin) as page:
        await page.goto(BACKTEST)

        gate.backtest = broken
        gate.open.set()

        await expect(page.locator("h1")).to_have_text("This page failed")
        await expect(page.locator("main")).to_have_attribute("data-refresh", "0")
        assert gate.begun == 1


async def test_the_colours_follow_the_system(browser, origin):
    async with tab(browser, origin, color_scheme="light") as page:
        await page.goto("/dashboard")
        await expect(page.locator("body")).to_have_css("background-color", "rgb(247, 246, 243)")

        await page.emulate_media(color_scheme="dark")

        await expect(page.locator("body")).to_have_css("background-color", "rgb(20, 22, 26)")


async def test_markup_in_titles_tags_and_ids_stays_text(browser, odd_origin):
    async def check(page):
        await expect(page.locator("main")).to_contain_text(MARKUP)
        assert await page.locator("main :is(img[onerror], script)").count() == 0
        assert await overflow(page) == []

    dialogs = []
    async with tab(browser, odd_origin, width=360) as page:
        page.on("dialog", dialogs.append)
        for path in (
            "",
            "/dead",
            "/errors",
            "/works",
            "/work?id=100000001",
            "/day?date=2026-01-29",
        ):
            await page.goto(f"/dashboard{path}")
            await check(page)
        await page.locator("a.slot").click()

        await expect(page.locator("h1")).to_have_text(ODD_ID)
        await expect(page).to_have_title(f"{ODD_ID} · pixrelay")
        for place in (".about", ".candidate a", ".candidate .tags", ".timeline", ".target"):
            await expect(page.locator(place)).to_contain_text(MARKUP[:50])  # a tag is cut there
        await check(page)

    assert dialogs == []


async def test_the_policy_would_stop_a_script_that_got_into_a_page(browser, origin):
    async with tab(browser, origin) as page:
        await page.goto("/dashboard")

        has_run = await page.evaluate(
            """() => {
                const script = document.createElement("script");
                script.text = "window.hasRun = true";
                document.body.append(script);
                return window.hasRun === true;
            }"""
        )

    assert not has_run


async def test_a_wrong_password_gets_no_page(browser, origin):
    async with tab(browser, origin, password="wrong") as page:
        answer = await page.goto("/dashboard")

        assert answer.status == 401
        await expect(page.locator("h1")).to_have_text("Sign in")
        assert "morning" not in await page.content()
