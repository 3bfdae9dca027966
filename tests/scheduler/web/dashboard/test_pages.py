"""What the pages say, where no browser is needed to tell."""

import html
import re
from datetime import UTC, datetime

import pytest

from pixrelay_scheduler.projection import schema
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.web.dashboard import overview
from pixrelay_scheduler.web.dashboard import slots as slot_pages
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import RoutePaused, RouteResumed
from pixrelay_shared.events.schedule import OccurrenceMissed
from tests.support.api import api_client, app_of, served
from tests.support.ports import free_port
from tests.support.receiver import CUT, error


def text(answer):
    body = answer.text.partition("<main")[2].partition(">")[2].partition("<script>")[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


async def follow(admin, path):
    """A list's pages, by their `next` links."""
    pages = [await admin.get(path)]
    while found := re.search(r'rel="next" href="(.*?)"', pages[-1].text):
        pages.append(await admin.get(html.unescape(found[1])))
    return pages


async def form_of(admin, page, action):
    """A function that sends a button's form, as the page holds it now."""
    markup = (await admin.get(f"/dashboard/{page}")).text
    form = markup.split(f'action="/dashboard/{action}"')[1].partition("</form>")[0]
    fields = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', form))
    return lambda: admin.post(f"/dashboard/{action}", data=fields)


async def miss_three_nights(world):
    """At 00:30 and 01:30 in Shanghai, from 31 December, when it is still the day before in UTC."""
    missed = OccurrenceMissed(
        schedule_id="daily",
        cron="30 0,1 * * *",
        timezone="Asia/Shanghai",
        first=datetime(2025, 12, 30, 17, 30, tzinfo=UTC),
        through=datetime(2026, 1, 1, 16, 30, tzinfo=UTC),
        count=4,
        why="downtime",
    )
    await world.log.append(subjects.single_clock("daily"), missed, after=0, cause=Cause("daily"))


async def test_every_page_and_button_needs_the_token(world, admin):
    calls = [route.split() for route in served(app_of(world)) if " /dashboard" in route]

    async with api_client(world) as stranger:
        asked = [await stranger.request(*call) for call in calls]
    del world.env["PIXRELAY_ADMIN_TOKEN"]
    off = [await admin.request(*call) for call in calls]

    assert {(a.status_code, a.headers["www-authenticate"][:5]) for a in asked} == {(401, "Basic")}
    assert {answer.status_code for answer in off} == {503}
    assert "PIXRELAY_ADMIN_TOKEN is set" in text(off[0])


async def test_a_new_deployment_says_what_is_not_there_yet(admin):
    assert "Nothing needs attention" in text(await admin.get("/dashboard"))
    assert "No slot yet" in text(await admin.get("/dashboard"))
    assert "No slot and no missed fire" in text(await admin.get("/dashboard/calendar"))
    assert "A quiet day" in text(await admin.get("/dashboard/day?date=2026-01-05"))


async def test_without_postgresql_a_page_says_so_and_hides_the_password(world, admin):
    away = Database(f"postgresql://pixrelay:hunter2@127.0.0.1:{free_port()}/db", "pixrelay")
    world.projector = Projector(away, world.log)

    answer = await admin.get("/dashboard/calendar")

    assert answer.status_code == 503
    assert re.match("PostgreSQL is away.*Slots run and deliver without it", text(answer))
    assert "hunter2" not in answer.text


async def test_a_bad_address_gets_a_sentence_with_an_example_and_the_menu(admin):
    wanted = {
        "slot?id=none": (404, "There is no slot with this id."),
        "slot?id=%00": (404, "There is no slot with this id."),
        "slot": (400, "The field “id” is empty."),
        "day": (400, "The field “date” is empty. It should be a date, such as 2026-01-26."),
        "day?date=5.1.2026": (400, "cannot be '5.1.2026'. It should be a date, such as 2026-01-26"),
        "day?date=0001-01-01": (400, "Write a date such as 2026-01-26."),
        "day?date=2026-01-05&page=0": (400, "It should be a number from 1 to 10000."),
        "calendar?month=2026-13": (400, "It should be a month, such as 2026-01."),
        "calendar?month=2026-01%0A": (400, "It should be a month, such as 2026-01."),
        "calendar?schedule=%00": (400, "It should be plain text."),
        f"dead?before={2**63}": (400, "It should be a number from a list, such as 42."),
        "acceptance?since=soon": (400, "2026-03-01"),
        "works?from=yesterday": (400, "It should be a date, such as 2026-01-26."),
        "works?to=9999-12-31": (400, "Write a date such as 2026-01-26."),
        "works?from=2026-01-06&to=2026-01-05": (400, "The period ends before it starts."),
        "works?verdict=good": (400, "It should be a verdict, such as rejected."),
        "work?id=1&type=manga": (400, "It should be illustration or novel."),
        "thumbnail?id=1": (404, "This work has no thumbnail."),
        "backfill?id=daily&from=2030-01-01": (400, "The range ends before it starts."),
        "calender": (404, "Their addresses look like /dashboard/calendar"),
        "schedules/pause": (405, "A button's address cannot be opened as a page"),
    }

    for path, (status, sentence) in wanted.items():
        answer = await admin.get(f"/dashboard/{path}")

        assert (answer.status_code, sentence in text(answer)) == (status, True), text(answer)
        assert 'href="/dashboard/calendar"' in answer.text


async def test_a_wrong_address_outside_the_console_is_a_page_only_for_a_browser(admin):
    program = await admin.get("/dashbord")
    person = await admin.get("/dashbord", headers={"Accept": "text/html,*/*;q=0.8"})

    assert (program.status_code, program.json()["status"]) == (404, "error")
    assert (person.status_code, text(person)[:12]) == (404, "Nothing here")


async def test_a_bad_form_changes_nothing_and_says_why(world, admin):
    wanted = [
        ("deliveries/retry", {}, 400, "The field “id” is empty."),
        ("deliveries/discard", {"id": "999"}, 400, "There is no delivery 999."),
        ("errors/resolve", {"id": "x"}, 400, "It should be a number from a list"),
        ("schedules/pause", {"id": "nightly"}, 404, "The config has no schedule 'nightly'."),
        ("schedules/pause", {"id": "daily", "reason": "x" * 501}, 400, "may have 500"),
        ("schedules/pause", {"id": "daily", "reason": "x" * 70_000}, 413, "65,536 bytes"),
    ]
    head = await world.log.head()

    for path, form, status, sentence in wanted:
        answer = await admin.post(f"/dashboard/{path}", data=form)

        assert (answer.status_code, sentence in text(answer)) == (status, True), text(answer)
    assert await world.log.head() == head


async def test_a_button_leads_back_only_to_a_page_of_the_console(admin):
    own = "/dashboard/slot?id=daily@2026-01-05T1000"
    others = [
        "//elsewhere.test",
        "/dashboard/../admin/logs",
        "/dashboard?a\r\nX: y",
        "/dashboard.x",
    ]

    answers = [
        await admin.post("/dashboard/schedules/resume", data={"id": "daily", "back": back})
        for back in (own, *others)
    ]

    assert [each.headers["location"] for each in answers] == [own] + ["/dashboard"] * 4


async def test_a_reader_sees_the_same_pages_with_no_button(world, admin):
    world.env["PIXRELAY_READ_TOKEN"] = "read-token"
    work = world.add(title="Harbour", size=(8, 8))
    world.receiver.answer(error(400, "invalid_tags"))
    slot_id = (await world.run()).slot_id
    paths = ["", "/dead", "/errors", "/works", "/blocks", "/schedules", "/backfill?id=daily"]
    paths += [f"/work?id={work.id}", "/work?id=1", f"/slot?id={slot_id}"]

    async with api_client(world, "read-token") as reader:
        for path in paths:
            own, read = [await each.get(f"/dashboard{path}") for each in (admin, reader)]

            assert ('method="post"' in own.text, 'method="post"' in read.text) == (True, False)
            assert "This token only reads" in text(read)
        pressed = await reader.post("/dashboard/schedules/pause", data={"id": "daily"})

    assert (pressed.status_code, text(pressed)[:16]) == (403, "Nothing was done")


async def test_a_form_that_is_sent_twice_sends_its_work_once(world, admin):
    form = {"works": world.add(size=(8, 8)).id, "target": "art", "again": "true", "key": "k"}

    first = await admin.post("/dashboard/works/send", data=form)
    await world.consumers.settle()
    second = await admin.post("/dashboard/works/send", data=form)
    await world.consumers.settle()

    assert first.headers["location"] == second.headers["location"]
    assert world.reviewed == [form["works"]]


async def test_a_trigger_that_is_sent_twice_opens_one_slot(world, admin):
    first, second, _ = [world.add(size=(8, 8)).id for _ in range(3)]
    old, new = [await form_of(admin, "schedules", "schedules/trigger") for _ in range(2)]

    for press in (old, old, new):
        await press()
        await world.consumers.settle()

    assert world.reviewed == [first, second]


@pytest.mark.parametrize("action", ["deliveries/retry", "dead/retry", "dead/discard"])
async def test_an_old_form_leaves_alone_what_has_failed_since(world, admin, action):
    await world.start(routes={"bot": world.receiver.route(deduplicates=False)})
    world.add(size=(8, 8))
    is_single = action.startswith("deliveries")
    world.receiver.answer(*[CUT if is_single else error(400, "invalid_tags")] * 2)
    await world.run()
    old = await form_of(admin, "dead", action)
    world.clock.advance(1)
    await (await form_of(admin, "dead", "deliveries/retry"))()
    await world.consumers.settle()
    head = await world.log.head()

    await old()
    assert await world.log.head() == head
    await (await form_of(admin, "dead", action))()
    assert await world.log.head() > head


async def test_a_blocked_work_says_so_and_offers_nothing_in_vain(world, admin):
    work = world.add(author_id=7, size=(8, 8))
    await world.run()
    block = {"kind": "artist", "value": "7"}

    await admin.post("/dashboard/blocks/add", data=block | {"target": "art"})
    for_one = text(await admin.get(f"/dashboard/work?id={work.id}"))
    await admin.post("/dashboard/blocks/add", data=block)
    for_all = text(await admin.get(f"/dashboard/work?id={work.id}"))

    assert "artist 7, for target art" in for_one
    assert "artist 7, for all targets" in for_all
    for button in ("Send again", "Block artist"):
        assert (button in for_one, button in for_all) == (True, False)


async def test_each_missed_fire_is_on_its_own_local_day(world, admin):
    await miss_three_nights(world)

    december = text(await admin.get("/dashboard/calendar?month=2025-12"))
    january = text(await admin.get("/dashboard/calendar?month=2026-01"))
    day = text(await admin.get("/dashboard/day?date=2026-01-01"))

    assert " 30 31 1 missed As of" in december
    assert "Sun 1 2 missed 2 1 missed 3 4 " in january
    assert "00:30 UTC+8 daily 2 fires, until 01:30 UTC+8" in day


async def test_the_migration_gives_older_missed_fires_what_a_replay_would(world):
    await miss_three_nights(world)
    select = "SELECT * FROM missed_occurrences"

    async with world.projector.caught_up() as connection:
        replayed = await (await connection.execute(select)).fetchall()
        await connection.execute(
            "ALTER TABLE missed_occurrences"
            " DROP cron, DROP timezone, DROP first_day, DROP last_day;"
            "DROP INDEX deliveries_waiting, route_changes_by_lane"
        )
        await connection.execute(schema.migrations()[4])

        assert await (await connection.execute(select)).fetchall() == replayed != []


async def test_only_a_route_whose_last_change_is_a_pause_is_listed(world, admin):
    last = {}
    for route, is_paused in [("a", 1), ("b", 1), ("c", 1), ("b", 0), ("a", 0), ("a", 1)]:
        lane = {"route": route, "lane": "work"}
        why = {"cause": "not_ready", "problem": f"{route} is down", "remedy": ""}
        event = (
            RoutePaused(**lane, **why, at=world.clock.now()) if is_paused else RouteResumed(**lane)
        )
        subject, after = f"route.{route}.work", last.get(route, 0)
        last[route] = (await world.log.append(subject, event, after=after, cause=Cause(route))).seq

    assert re.findall(r"(\w) is down", text(await admin.get("/dashboard"))) == ["a", "c"]


async def test_a_stopped_schedule_names_its_limit_and_its_last_slot(world, admin):
    world.configure(schedule={"maxExecutions": 1})

    outcome = await world.run()

    page = text(await admin.get("/dashboard"))
    assert f"Stopped by maxExecutions, after 1 slot · {outcome.slot_id}" in page


async def test_long_lists_come_in_pages_that_lose_nothing(world, admin, monkeypatch):
    monkeypatch.setattr(slot_pages, "SLOTS_PER_PAGE", 2)
    monkeypatch.setattr(overview, "ROWS_PER_PAGE", 3)
    world.receiver.always(error(400, "invalid_tags"))
    slots = []
    for _ in range(4):
        world.add(size=(32, 32))
        slots.append((await world.run()).slot_id)

    day = await follow(admin, "/dashboard/day?date=2026-01-05")
    dead = await follow(admin, "/dashboard/dead")

    assert [re.findall(r'slot\?id=(.*?)"', page.text) for page in day] == [slots[:2], slots[2:]]
    assert [re.findall(r"daily@\S+", text(page)) for page in dead] == [slots[:0:-1], slots[:1]]
    assert "Dead letters All 4" in text(await admin.get("/dashboard"))


async def test_a_slots_page_takes_its_events_from_postgresql(world, admin, monkeypatch):
    world.add(size=(32, 32))
    path = f"/dashboard/slot?id={(await world.run()).slot_id}"
    await admin.get(path)
    batches, starts = world.log.batches, set()

    def watched(subject=">", *, after=0, follow=False):
        if subject == ">":
            starts.add(after)
        return batches(subject, after=after, follow=follow)

    monkeypatch.setattr(world.log, "batches", watched)

    assert "Delivery confirmed" in text(await admin.get(path))
    assert starts <= {await world.log.head()}


async def test_a_slot_with_an_unreadable_event_still_has_its_page(world, admin):
    slot_id = (await world.run()).slot_id
    last = await world.log.last(subjects.slot(slot_id))
    world.log.append_raw(last.subject, last.raw.replace(b".v1", b".v9"))

    assert "does not know the type" in text(await admin.get(f"/dashboard/slot?id={slot_id}"))
