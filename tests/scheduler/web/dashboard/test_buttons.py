"""Every button, pressed in Chromium, and the pages that refresh by themselves."""

import pytest
from playwright.async_api import expect

from pixrelay.simulator import Fault
from pixrelay.simulator.loopback import LoopbackServer
from pixrelay.simulator.messages import html_response
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.reports.deliveries import list_deliveries
from pixrelay_scheduler.reports.explain import explain_work
from pixrelay_scheduler.slots.store import Slots
from pixrelay_scheduler.web.dashboard import overview
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.web.origins import is_from_another_site
from tests.scheduler.web.dashboard import story
from tests.scheduler.web.dashboard.steps import (
    acts,
    by_operator,
    console,
    notice,
    press,
    refreshed,
    take_clock,
)
from tests.support.chats import Chat
from tests.support.ports import free_port
from tests.support.receiver import CUT, WEBHOOK, error
from tests.support.world import target

pytestmark = pytest.mark.asyncio(loop_scope="package")


async def test_dead_letters_are_retried_and_discarded_singly_and_in_bulk(
    browser, stage, monkeypatch
):
    monkeypatch.setattr(overview, "ROWS_PER_PAGE", 4)
    cats = target(id="cats", tag="猫", delivery={"target": "hook"})
    routes = {"bot": stage.receiver.route(), "hook": stage.receiver.webhook()}
    await stage.start(target(limit=4), cats, routes=routes)
    first, _, *rest = [stage.add(title=title, size=(8, 8)).id for title in "ABCD"]
    stage.add(title="Cat", tags=["猫"], size=(8, 8))
    stage.receiver.answer(*[error(400, "invalid_tags")] * 4)
    stage.receiver.answer(error(400, "no"), path=WEBHOOK)
    await stage.run()

    async with console(browser, stage) as page:
        await page.goto("/dashboard")
        await page.locator("#dead").get_by_role("link", name="All 5").click()
        await page.get_by_role("link", name="Older").click()
        await expect(page.locator(".item h3")).to_have_text(["A"])
        await press(page, "Retry")
        await notice(page).to_have_text("The delivery to bot goes out again.")
        await stage.consumers.settle()
        await page.get_by_role("link", name="Newest").click()
        await notice(page).to_have_count(0)
        await press(page.locator(".item", has=page.get_by_text("B", exact=True)), "Discard")
        await press(page, "Retry all", route="bot", reason="標籤已修好")
        await notice(page).to_have_text("Retried 2 dead letters.")
        await stage.consumers.settle()
        await press(page, "Discard all")
        await notice(page).to_have_text("Discarded 1 dead letter.")
        await expect(page.locator(".item")).to_have_count(0)

    assert stage.reviewed == [first, *rest]
    retry, discard = by_operator("RetryRequested"), by_operator("DeliveryDiscarded")
    assert acts(stage) == [
        retry,
        discard,
        *[by_operator("RetryRequested", "標籤已修好")] * 2,
        discard,
    ]


async def test_what_may_have_arrived_is_decided_one_by_one(browser, stage):
    await stage.start(target(limit=2), routes={"bot": stage.receiver.route(deduplicates=False)})
    _, missing = stage.add(size=(8, 8)), stage.add(size=(8, 8))
    stage.receiver.answer(CUT, CUT)
    await stage.run()

    async with console(browser, stage, java_script_enabled=False, width=390) as page:
        await page.goto("/dashboard/dead")
        await press(page, "Retry all")
        await notice(page).to_contain_text("Retried 0 dead letters. Left 2 that may have arrived")
        await press(page.locator(".item").last, "It arrived")
        await press(page, "Retry")
        await stage.consumers.settle()

    assert stage.reviewed == [missing.id]
    assert acts(stage) == [by_operator("DeliveryConfirmed"), by_operator("RetryRequested")]


async def test_each_message_in_doubt_gets_the_operators_word(browser, stage):
    with Chat("discord", stage.clock.now) as chat:
        mishaps = [chat.take, chat.lose_answer, lambda _: CUT, chat.take]
        chat.meddle = lambda request: mishaps.pop(0)(request)
        await stage.start(routes={"bot": chat.route()})
        work = stage.add(pages=15, size=(8, 8))
        await stage.run()

        async with console(browser, stage) as page:
            await page.goto("/dashboard/dead")
            await expect(page.locator(".item")).to_contain_text(
                "message 1 arrived, message 2 of 3 (pages 5 to 14) may have arrived"
            )
            await press(page, "It arrived")
            await stage.consumers.settle()
            [row] = await list_deliveries(stage.projector.query, "dead")
            assert row.progress.text == "dead letter, uncertain, 2 of 3 messages posted"
            await page.goto("/dashboard/dead")
            await press(page, "It did not")
            await stage.consumers.settle()

    [row] = await list_deliveries(stage.projector.query, "confirmed")
    assert (row.posted, row.attempts, row.remote_id) == (3, 2, chat.fake.messages[0].id)
    slot = await Slots(stage.log).load(row.slot_id)
    [sent] = (await explain_work(stage.log, slot, "art", work.id)).deliveries
    assert sent.account == "To bot: delivered after 2 attempts: posted as 3 messages"
    assert [len(ids) for ids in sent.message_ids] == [1, 0, 1]
    assert [len(post.content[1:]) for post in chat.posts] == [4, 10, 1]
    assert acts(stage) == [by_operator("RetryRequested")] * 2


async def test_an_error_is_resolved_and_a_schedule_paused_and_resumed(browser, stage):
    await stage.start()
    stage.pixiv.inject(Fault.status(404), path=f"/{stage.add().id}_", count=None)
    await stage.run()

    async with console(browser, stage, width=390) as page:
        await page.goto("/dashboard")
        await press(page.locator("#errors"), "Resolve")
        await expect(page.locator("#errors")).to_have_count(0)
        await page.get_by_role("button", name="Menu").click()
        await page.get_by_role("link", name="Schedules").click()
        await page.get_by_role("button", name="Trigger").click()
        await page.get_by_role("button", name="Cancel").click()
        await press(page, "Pause", reason="Away until Monday")
        await expect(page.locator(".schedule .badge")).to_have_text("Paused")
        await page.goto("/dashboard")
        await press(page.locator("#schedules"), "Resume")
        await notice(page).to_have_text("The schedule daily fires again from now on.")

    paused = by_operator("SchedulePaused", "Away until Monday")
    assert acts(stage) == [by_operator("ErrorResolved"), paused, by_operator("ScheduleResumed")]


async def test_a_triggered_slot_follows_its_work_until_it_is_settled(browser, stage):
    await stage.start()
    stage.add(title="Harbour", size=(8, 8))
    stage.receiver.ready = False

    async with console(browser, stage) as page:
        await take_clock(page)
        await page.goto("/dashboard/schedules")
        await press(page, "Trigger")
        await expect(page.locator(".heading .badge")).to_have_text("Queued")
        await expect(page.locator(".timeline")).to_contain_text("by operator (admin token)")

        await stage.consumers.drain()
        await refreshed(page, "#unsettled", "goes out when its route is free")
        await page.get_by_role("button", name="Discard").click()
        await page.get_by_label("Reason").fill("half a thought")
        stage.receiver.ready = True
        await stage.consumers.settle()
        await page.clock.fast_forward(60_000)
        await expect(page.get_by_label("Reason")).to_have_value("half a thought")
        await page.keyboard.press("Escape")

        await refreshed(page, ".heading .badge", "Success")
        await expect(page.locator("footer")).not_to_contain_text("refreshes")


async def test_the_overview_follows_a_paused_route_and_outages(browser, stage, monkeypatch):
    async def away(*_, **__):
        raise LogUnavailable("the connection to NATS is lost")

    await stage.start()
    stage.add(title="Harbour", size=(8, 8))
    stage.receiver.ready, projector = False, stage.projector

    async with console(browser, stage) as page:
        await take_clock(page)
        await page.goto("/dashboard")
        await stage.fire()
        await stage.consumers.drain()
        await refreshed(page, "#routes h3", "bot")
        await press(page.locator("#waiting"), "Discard")
        assert acts(stage) == [by_operator("DeliveryDiscarded")]

        stage.projector = Projector(
            Database(f"postgresql://127.0.0.1:{free_port()}", "x"), stage.log
        )
        await refreshed(page, "#stale:visible", "PostgreSQL is away. This page may be out of date.")
        await expect(page.locator("#routes")).to_be_visible()
        stage.projector = projector
        await page.goto("/dashboard/schedules")

        with monkeypatch.context() as outage:
            for name in ("head", "read", "last", "append"):
                outage.setattr(stage.log, name, away)
            await press(page, "Pause")
            await expect(page.locator("h1")).to_have_text("NATS is away")
            await page.goto("/dashboard")
            await expect(page.locator("h1")).to_have_text("NATS is away")
        await refreshed(page, "h1", "Overview")

    assert len(acts(stage)) == 1


async def test_missed_fires_are_backfilled_from_their_day_in_their_own_zone(browser, stage):
    york = {"id": "york", "enabled": True, "cron": "0 22 * * *", "timezone": "America/New_York"}
    daily = york | {"id": "daily", "cron": "0 10 * * *", "timezone": "Asia/Kolkata"}
    await stage.start(schedules=[daily, york], schedulerRuntime={"catchUpMissedRuns": False})
    await stage.scheduler.ticker.tick()
    stage.clock.advance(12 * 86400)
    await stage.restart()
    await stage.scheduler.ticker.tick()

    async with console(browser, stage) as page:
        await page.goto("/dashboard/day?date=2026-01-06")
        missed = page.locator("#missed li")
        await expect(missed).to_contain_text(["10:00 UTC+5:30 daily", "22:00 UTC-5 york"])
        await missed.last.get_by_role("link", name="Backfill").click()
        await expect(page.locator(".slot time")).to_have_text(["Tue 06 Jan 2026 22:00 UTC-5"])
        await page.get_by_label("To", exact=True).fill("2026-01-31")
        await press(page.locator(".filters"), "Show", **{"from": "2026-01-05"})
        await expect(page.locator("section h2").first).to_have_text("No slot for 11 of 11 fires")
        stage.clock.advance(86400)  # one more fire comes, which the page has not listed
        await press(page, "Backfill", reason="I was away")

        await notice(page).to_have_text("Opened 11 slots, oldest first.")
        await page.goto("/dashboard/backfill?id=york&from=2026-01-05&to=2026-01-15")
        await expect(page.locator("main")).to_contain_text("Nothing to fill in")

    opened = [each for each in acts(stage) if each[0] == "SlotOpened"]
    assert opened == [by_operator("SlotOpened", "I was away")] * 11


# Browsers send `Sec-Fetch-Site` to loopback's address, and to a name over plain HTTP only `Origin`.
@pytest.mark.parametrize("host", ["127.0.0.1", "console.test"])
async def test_another_site_cannot_use_the_browsers_credentials(browser, stage, host, monkeypatch):
    def watched(headers):
        credentials.append(headers.get("authorization", "")[:5])
        return is_from_another_site(headers)

    credentials = []
    monkeypatch.setattr("pixrelay_shared.web.app.is_from_another_site", watched)
    await stage.start()
    paths = ["/dashboard/schedules/pause", "/admin/system-errors/1/resolve"]

    async with story.served(stage) as url:
        origin = url.replace("127.0.0.1", host)
        form = '<form method=post action="{}"><button name=id value=daily>Win</button></form>'
        forms = "".join(form.format(origin + path) for path in paths)
        with LoopbackServer(lambda _: html_response(200, forms)) as other:
            async with story.tab(browser, origin) as page:
                await page.goto("/dashboard")
                for site, number in [(other.url, 0), (other.url.replace("127.0.0.1", "b.test"), 1)]:
                    await page.goto(site)
                    async with page.expect_navigation() as sent:
                        await page.get_by_role("button").nth(number).click()

                    answer = await sent.value
                    assert answer.status == 403
                    await expect(page.locator("body")).to_contain_text("page of another site")
                assert (credentials, acts(stage)) == (["Basic"] * 2, [])

                await page.goto("/dashboard/schedules")
                await press(page, "Pause")

    assert acts(stage) == [by_operator("SchedulePaused")]
