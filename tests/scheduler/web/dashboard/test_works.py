"""The gallery, the search, a work's page and their buttons, in Chromium."""

import pytest
from playwright.async_api import expect

from pixrelay_scheduler.web.dashboard import works
from tests.scheduler.web.dashboard.steps import acts, by_operator, console, notice, press
from tests.support.world import TAG, target

pytestmark = pytest.mark.asyncio(loop_scope="package")

SMALL = (16, 12)


async def review(world, *verdicts):
    """Give the oldest undecided reviews these verdicts, and let the thumbnails be stored."""
    pending = [each for each in world.receiver.reviews if each["status"] == "pending"]
    for each, verdict in zip(pending, verdicts, strict=False):
        each["status"] = verdict
    await world.consumers.settle(within=10, reviews=True)
    await world.thumbnails.write()


def following(world):
    return {"bot": world.receiver.route(followReviews={"enabled": True})}


async def search(page, text):
    await page.get_by_role("searchbox").fill(text)
    async with page.expect_navigation():
        await page.keyboard.press("Enter")


async def test_the_gallery_is_filtered_paged_and_searched(browser, stage, monkeypatch):
    monkeypatch.setattr(works, "WORKS_PER_PAGE", 2)
    novels = target(id="novels", type="novel", tag="旅")
    await stage.start(target(limit=2, r18=True), novels, routes=following(stage))
    harbour = stage.add(title="Harbour", author="Lin", author_id=7, size=SMALL)
    stage.add(title="Night", author="青井", author_id=8, x_restrict=1, size=SMALL)
    await stage.run()
    await review(stage, "rejected", "published")
    stage.clock.advance(8 * 86400)
    stage.pixiv.add_novel(title="山の駅", author="Lin", author_id=7, tags=["旅"], cover=False)
    await stage.run()

    async with console(browser, stage, java_script_enabled=False) as page:
        titles = expect(page.locator(".gallery h3"))
        await page.goto("/dashboard/works")
        await expect(page.locator(".gallery .badge")).to_have_text(["In review", "Published"])
        await expect(page.locator(".cover")).to_have_text("山の駅")
        await expect(page.locator(".gallery img")).to_have_css("filter", "blur(20px)")
        await page.get_by_text("R-18 Show").click()
        await expect(page.locator(".gallery img")).to_have_css("filter", "none")
        await page.get_by_role("link", name="Older").click()
        await titles.to_have_text(["Harbour"])
        await expect(page.locator(".gallery img")).to_have_js_property("naturalWidth", SMALL[0])
        await expect(page.locator(".gallery img")).to_have_css("filter", "none")

        filters = page.locator(".filters")
        await page.get_by_role("link", name="Lin").click()
        await titles.to_have_text(["山の駅", "Harbour"])
        await page.get_by_role("link", name="7 days").click()
        await titles.to_have_text(["山の駅"])
        await press(filters, "Show", artist="", target="art", to="2026-01-05", **{"from": ""})
        await titles.to_have_text(["Night", "Harbour"])
        await press(filters, "Show", verdict="rejected")
        await titles.to_have_text(["Harbour"])

        await search(page, "青井")
        await titles.to_have_text(["Night"])
        await search(page, f"https://www.pixiv.net/en/artworks/{harbour.id}")
        await expect(page.locator(".answer")).to_have_text("It was sent to bot: rejected.")
        await page.locator(".sends").get_by_role("link").click()
        await expect(page.locator(".pick .badge")).to_have_text(["Rejected", "Published"])


async def test_a_work_is_sent_by_its_id_and_a_rejected_one_only_on_purpose(browser, stage):
    await stage.start(target(), routes=following(stage))
    rejected, unseen = stage.add(size=SMALL), stage.add(tags=["猫"], size=SMALL)
    await stage.run()
    await review(stage, "rejected")

    async with console(browser, stage, width=390) as page:
        await page.goto("/dashboard/works")
        await press(page, "Send a work", works=f"{unseen.id}, {rejected.id}")
        await expect(page.locator("main")).to_contain_text("go back and tick “Send again”")
        await page.go_back()
        await expect(page.locator("[name=works]")).to_have_value(f"{unseen.id}, {rejected.id}")
        await search(page, str(unseen.id))
        await expect(page.locator("h1")).to_have_text(f"Work {unseen.id} was never sent")
        await press(page, "Send")
        await notice(page).to_have_text("Sending 1 work from art.")
        await stage.consumers.settle()

        await search(page, str(rejected.id))
        await press(page, "Send again", reason="A second opinion")
        await stage.consumers.settle()
        await search(page, str(rejected.id))
        await expect(page.locator(".sends .badge")).to_have_text(["In review", "Rejected"])

    assert stage.reviewed == [rejected.id, unseen.id, rejected.id]
    assert acts(stage) == [by_operator("SlotOpened"), by_operator("SlotOpened", "A second opinion")]


async def test_blocks_are_added_from_a_work_and_lifted_from_their_list(browser, stage):
    await stage.start(blocklist={"tags": ["AI"]})
    work = stage.add(author="Lin", author_id=7, tags=[TAG, "冬"], size=SMALL)
    stage.receiver.ready = False
    await stage.fire()
    await stage.consumers.drain()

    async with console(browser, stage) as page:
        await page.goto(f"/dashboard/work?id={work.id}")
        await press(page, "Block artist")
        await notice(page).to_have_text(
            "Blocked artist 7 for all targets. Withdrew 1 waiting work."
        )
        await press(page, "Block tag", value="冬", target="art")
        await press(page, "Block work", reason="A repost")
        await page.get_by_role("link", name="Blocks").click()
        await press(page, "Block", kind="artist", value="https://www.pixiv.net/users/9")
        await press(page.locator(".line", has_text="冬"), "Unblock")

        await notice(page).to_have_text("Unblocked tag 冬 for target art.")
        left = ["Artist 9", f"Work {work.id}", "Artist 7", "Tag AI"]
        await expect(page.locator(".line h3")).to_have_text(left)
        await expect(page.locator(".line").nth(1)).to_contain_text("operator (admin token): A repo")
        await expect(page.locator(".line button")).to_have_count(3)

    assert by_operator("BlockLifted") in acts(stage)
