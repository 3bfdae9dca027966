"""The pages say what is so: why a work met its fate, and what needs attention."""

from tests.scheduler.web.dashboard.test_pages import text
from tests.support.receiver import error
from tests.support.world import target


async def test_a_slot_gives_its_order_its_limit_and_what_holds_a_work(world, admin):
    world.configure(target(limit=2, minBookmarks=5))
    held, *_ = [world.add(bookmarks=number, size=(8, 8)) for number in (121, 1, 50, 70, 80, 899)]
    world.receiver.answer(error(400, "invalid_tags"))
    first, second = [(await world.run()).slot_id for _ in range(2)]

    slot = await admin.get(f"/dashboard/slot?id={second}")
    work = await admin.get(f"/dashboard/work?id={held.id}")

    assert "newest first · limit 2" in text(slot)
    assert "it was the second usable work in this order" in text(slot)
    assert "the limit of 2 was reached before its turn" in text(slot)
    assert "(minBookmarks is 5)" in text(slot)
    assert "Score" not in text(slot)
    assert ("See what holds it" in text(work), "Send again" in text(work)) == (True, False)
    for page in (slot, work):
        assert f'a dead letter of <a href="/dashboard/slot?id={first}">' in page.text


async def test_a_dead_letter_that_a_retry_cannot_cure_offers_only_a_discard(world, admin):
    world.add(size=(8, 8))
    world.receiver.ready = False
    await world.fire()
    await world.consumers.drain()
    world.files.contents.clear()
    world.receiver.ready = True
    await world.consumers.settle()

    page = await admin.get("/dashboard/dead")

    assert "From art to bot" in text(page)
    assert ("deliveries/discard" in page.text, "deliveries/retry" in page.text) == (True, False)


async def test_a_slot_that_found_nothing_needs_attention_and_says_why(world, admin):
    world.configure(target(minBookmarks=500))
    world.add(bookmarks=1)
    await world.run()

    overview = text(await admin.get("/dashboard"))
    day = text(await admin.get("/dashboard/day?date=2026-01-05"))

    assert "Nothing needs attention" not in overview
    assert "latest slot fell short daily No candidate" in overview
    assert "no work passed the filters" in overview.partition("Latest slots")[0]
    assert "no work passed the filters" in day
