"""Each recipe, pasted into the starter config, does what its text promises."""

import hmac
import shlex
from base64 import b64decode
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from pixrelay_shared.config import load_config
from pixrelay_shared.config.cron import cron_of
from tests.cli.commands.conftest import cli  # noqa: F401 (a fixture)
from tests.manual.pages import code_blocks, paste, sections
from tests.support.budget import use_up
from tests.support.paths import ROOT
from tests.support.receiver import CUT, SUBMISSIONS, WEBHOOK, Receiver, Reply
from tests.support.verdicts import DISLIKED, LIKED, give_verdicts

RECIPES = sections(ROOT / "docs/guides/recipes.md")
MONDAY = datetime(2026, 1, 5, tzinfo=ZoneInfo("Asia/Tokyo"))  # the clock starts at 11:00 that day
DAY, MINUTE = timedelta(days=1), timedelta(minutes=1)
JAPANESE = "雨が上がったあと、私たちは川沿いの道をゆっくりと歩いて家に帰りました。" * 3
TRIED = set()


def recipe(heading):
    """Mark a test as that of the recipe under this heading."""
    TRIED.add(heading)
    return pytest.mark.parametrize("heading", [heading], ids=["pasted"])


@pytest.fixture
async def pasted(world, heading):
    """The world, running on the recipe's config."""
    [(_, keys)] = code_blocks(RECIPES[heading])
    base_url, token = world.receiver.base_url, world.receiver.token
    world.env |= {
        "PIXIV_REFRESH_TOKEN": world.pixiv.refresh_token,
        "TELEPOST_API_BASE_URL": base_url,
        "TELEPOST_TOKEN": token,
        "TELEPOST_BOT1_TOKEN": "tp_first",
        "TELEPOST_BOT2_TOKEN": "tp_second",
        "GALLERY_URL": f"{base_url}/gallery",
        "WEBHOOK_URL": base_url + WEBHOOK,
        "WEBHOOK_SECRET": "signing-secret",
    }
    world.runtime.config = load_config(paste(keys, world.directory), world.env).config
    await world.restart()
    return world


@pytest.fixture
async def typed(cli, world, deployment, heading, monkeypatch):  # noqa: F811
    """Runs the recipe's commands on the starter config, and returns what they print."""
    paste(
        '"network": {"requestPacingMs": 0}, "download": {"requestDelay": 0}', deployment.directory
    )
    monkeypatch.setenv("TELEPOST_API_BASE_URL", world.receiver.base_url)
    monkeypatch.setenv("TELEPOST_TOKEN", world.receiver.token)
    [(_, lines)] = code_blocks(RECIPES[heading])

    async def run():
        return [await cli.text(*shlex.split(line)[1:]) for line in lines.splitlines()]

    return run


async def run_when_due(world, schedule_id="daily"):
    """Run the schedule's next slot. Return its local time, and its one target's outcome."""
    cron = cron_of(world.runtime.config.schedule(schedule_id))
    due = cron.next_after(world.clock.now())
    world.clock.advance((due - world.clock.now()).total_seconds())
    [target] = (await world.run(schedule_id)).targets
    return f"{due.astimezone(cron.zone):%a %H:%M}", target


def test_every_recipe_is_tried():
    assert RECIPES.keys() - {""} == TRIED


@recipe("The best of yesterday for a tag")
async def test_the_best_of_yesterday_wins_over_newer_works_and_other_days(pasted):
    best = pasted.add(created=MONDAY + MINUTE, bookmarks=500)
    for later in range(2, 290):
        pasted.add(created=MONDAY + later * MINUTE, bookmarks=10)
    pasted.add(created=MONDAY - MINUTE, bookmarks=900)
    pasted.add(created=MONDAY + DAY + MINUTE, bookmarks=900)
    pasted.add(created=MONDAY + 400 * MINUTE, bookmarks=900, x_restrict=1)
    pasted.add(created=MONDAY + 400 * MINUTE, bookmarks=900, tags=["猫"])

    when, _ = await run_when_due(pasted)

    assert (when, pasted.reviewed) == ("Tue 10:00", [best.id])


@recipe("New works of your favourite artists")
async def test_the_artists_new_works_come_oldest_first_and_a_quiet_day_is_silent(pasted):
    pasted.add(author_id=101)
    works = [pasted.pixiv.add_illust(author_id=id) for id in (115, 101, 116)]

    when, _ = await run_when_due(pasted)
    _, target = await run_when_due(pasted)

    assert (when, pasted.reviewed) == ("Tue 10:00", [work.id for work in works[:2]])
    assert target.status == "nothing_new"
    assert (len(pasted.receiver.outcomes), pasted.receiver.notices) == (1, [])


@recipe("Everyone you follow")
async def test_the_feed_gives_pictures_and_novels_that_no_generator_made(pasted):
    pasted.pixiv.follow(7)
    for add in (pasted.pixiv.add_illust, pasted.pixiv.add_novel):
        add(author_id=7, ai_type=2), add(author_id=8)
    works = [pasted.pixiv.add_illust(author_id=7), pasted.pixiv.add_novel(author_id=7)]

    await pasted.run()
    before = len(pasted.pixiv.api_requests)
    await pasted.run()

    assert pasted.reviewed == [work.id for work in works]
    assert len(pasted.pixiv.api_requests) - before == 2


@recipe("Your bookmarks")
async def test_the_two_latest_bookmarks_with_the_label_are_sent(pasted):
    works = [pasted.add() for _ in range(4)]
    for work in works:
        pasted.pixiv.bookmark(work, user_id=1234, labels=["投稿"] * (work is not works[-1]))

    await run_when_due(pasted)

    assert pasted.reviewed == [works[2].id, works[1].id]


@recipe("More like these")
async def test_a_related_work_is_sent(pasted):
    pasted.add(id=1234, tags=["山"]), pasted.add(tags=["海"], bookmarks=999)
    similar = pasted.add(tags=["山"])

    await run_when_due(pasted)

    assert pasted.reviewed == [similar.id]


@recipe("A manga series, one episode a day")
async def test_a_series_goes_one_episode_a_day_and_then_waits(pasted):
    episodes = [pasted.pixiv.add_illust(series="旅") for _ in range(2)]

    statuses = [(await run_when_due(pasted))[1].status for _ in range(3)]

    assert (pasted.reviewed, statuses[-1]) == ([work.id for work in episodes], "nothing_new")


@recipe("A small tag, with no empty days")
async def test_a_small_tag_looks_back_then_uses_its_reserve_then_gives_notice(pasted):
    works = [pasted.add(tags=["灯台"], created=MONDAY, bookmarks=n) for n in (300, 200, 100)]

    await run_when_due(pasted)
    await run_when_due(pasted)
    pasted.clock.advance(10 * DAY.total_seconds())
    await run_when_due(pasted)
    assert (pasted.reviewed, pasted.receiver.notices) == ([work.id for work in works], [])

    _, target = await run_when_due(pasted)
    assert (target.status, len(pasted.receiver.notices)) == ("no_candidate", 1)


@recipe("A small tag, with no empty days")
async def test_a_small_tag_turns_to_related_tags_only_when_it_has_nothing(pasted):
    for _ in range(10):
        pasted.add(tags=["灯台", "岬", "海"], created=MONDAY - 30 * DAY)
    related = pasted.add(tags=["岬", "海"], created=MONDAY + DAY, bookmarks=900)
    pasted.add(tags=["岬", "海"], created=MONDAY, bookmarks=900)
    own = pasted.add(tags=["灯台"], created=MONDAY, bookmarks=1)

    await run_when_due(pasted)
    await run_when_due(pasted)

    assert pasted.reviewed == [own.id, related.id]


@recipe("The top of a ranking")
async def test_the_ranking_gives_its_top_three_without_generated_pictures(pasted):
    pasted.add(created=MONDAY - DAY, bookmarks=900, ai_type=2)
    works = [pasted.add(created=MONDAY - DAY, bookmarks=n) for n in (100, 200, 300, 400)]

    when, _ = await run_when_due(pasted)

    assert (when, sorted(pasted.reviewed)) == ("Mon 13:00", [work.id for work in works[1:]])


@recipe("A novel every week")
async def test_the_most_popular_chinese_novel_of_the_week_goes_out_on_friday(pasted):
    def add(days, bookmarks, **details):
        created = MONDAY + days * DAY
        return pasted.pixiv.add_novel(
            tags=["旅行"], created=created, bookmarks=bookmarks, **details
        )

    best = add(-3, 300)
    add(-4, 900)
    add(1, 900, text=JAPANESE)
    add(2, 100)

    when, _ = await run_when_due(pasted, "weekly")

    [file] = pasted.receiver.submissions[0].files
    assert (when, pasted.reviewed) == ("Fri 20:00", [best.id])
    assert file.filename.endswith(".txt")


@recipe("Two bots")
async def test_each_bot_gets_its_own_tag_and_keeps_its_own_history(pasted):
    def route_to(name, token):
        """Play TelePost's router, which passes /api/NAME/v1 to that bot's /api/v1."""
        bot = Receiver()
        bot.token = token

        def forward(request):
            request.path = request.path.replace(f"/{name}/", "/")
            return bot.like_telepost(request)

        for path in ("submissions", "schedule/outcomes"):
            pasted.receiver.always(forward, path=f"/api/{name}/v1/{path}")
        pasted.receiver.always(Reply(200, {"ok": True}), path=f"/api/{name}/v1/health")
        return bot

    pasted.receiver.ready = False  # as the router's /ready is while any other bot is down
    bots = route_to("bot1", "tp_first"), route_to("bot2", "tp_second")
    landscape, both = pasted.add(), pasted.add(tags=["風景", "猫"])

    runs = [await run_when_due(pasted, f"bot{n}-daily") for n in (2, 1, 1)]

    assert [when for when, _ in runs] == ["Mon 18:00", "Tue 10:00", "Wed 10:00"]
    got = [[int(each["request"].fields["work_id"]) for each in bot.reviews] for bot in bots]
    assert got == [[landscape.id, both.id], [both.id]]


@recipe("Save to disk, and send nothing")
async def test_liked_works_are_saved_by_artist_and_nothing_is_sent(pasted):
    liked = pasted.add(author="Mori", bookmarks=100, pages=2)
    pasted.add(bookmarks=99)

    _, target = await run_when_due(pasted)

    saved = sorted(pasted.directory.glob("downloads/illustrations/*/*"))
    assert [(path.parent.name, path.read_bytes()) for path in saved] == [
        ("Mori", liked.page(page)) for page in (0, 1)
    ]
    assert (target.status, pasted.receiver.requests) == ("submitted", [])


@recipe("A receiver that is not TelePost")
async def test_a_gallery_needs_only_a_2xx_and_gets_no_resend(pasted):
    work, _ = pasted.add(title="Dawn"), pasted.add()
    pasted.receiver.answer(Reply(200, b"thanks"), CUT, path="/gallery")

    targets = [(await run_when_due(pasted))[1] for _ in range(2)]

    first, _ = pasted.receiver.to("/gallery")
    assert [target.status for target in targets] == ["submitted", "failed"]
    assert first.fields.keys() >= {"title", "tags", "idempotency_key"}
    assert (first.fields["title"], first.files[0].content) == ("Dawn", work.page(0))
    assert pasted.receiver.to(SUBMISSIONS) == []


@recipe("A JSON webhook")
async def test_a_webhook_gets_one_signed_post_with_the_file_inside(pasted):
    work = pasted.add()

    _, target = await run_when_due(pasted)

    [post] = pasted.receiver.hooks
    signed = post.headers["x-webhook-timestamp"].encode() + b"." + post.body
    digest = hmac.new(b"signing-secret", signed, "sha256").hexdigest()
    assert (target.status, post.headers["x-webhook-signature"]) == ("submitted", f"sha256={digest}")
    assert b64decode(post.json["message"]["media"][0]["dataBase64"]) == work.page(0)


@recipe("Fewer works to reject")
async def test_blocked_works_recent_artists_and_copies_are_skipped(pasted):
    pasted.add(author_id=1234)
    pasted.add(author_id=2, tags=["風景", "落書き"])
    pasted.add(author_id=3, title="新刊の告知")
    first = pasted.add(author_id=4)
    pasted.add(author_id=4)
    pasted.add(author_id=5, page_bytes=first.page(0))
    second = pasted.add(author_id=6)

    await run_when_due(pasted)
    await run_when_due(pasted)

    assert pasted.reviewed == [first.id, second.id]


@recipe("Spare your Pixiv account")
async def test_a_slot_over_the_budget_waits_for_midnight_in_japan(pasted):
    work = pasted.add(created=MONDAY - DAY / 2, bookmarks=1000)
    session = pasted.account.session()
    for word in ("sky", "sea"):
        await session.autocomplete(word)
    assert sum(pasted.clock.sleeps) >= 3
    await use_up(pasted)

    outcome = await pasted.run()

    assert pasted.reviewed == [work.id]
    assert MONDAY + DAY <= outcome.finished_at < MONDAY + DAY + MINUTE


@recipe("Learn what your reviewers like")
async def test_the_most_popular_work_is_first_until_there_are_verdicts(pasted):
    popular, _, liked = (
        pasted.add(tags=["風景", tag], bookmarks=bookmarks).id
        for tag, bookmarks in ((DISLIKED, 400), (DISLIKED, 300), (LIKED, 200))
    )

    await run_when_due(pasted)
    await give_verdicts(pasted, route="telepost")
    await run_when_due(pasted)

    assert pasted.runtime.config.delivery.followed == ["telepost"]
    assert pasted.reviewed == [popular, liked]


@recipe("Try a change before it goes live")
async def test_the_backtest_names_the_pick_that_would_change(typed, world):
    minor, popular = world.add(bookmarks=10), world.add(bookmarks=900)
    world.clock.advance((datetime.now(MONDAY.tzinfo) - world.clock.now()).total_seconds())
    await world.start()
    await world.run()

    [report] = await typed()

    assert f"{minor.id}: The trial passes it over: minBookmarks" in report
    assert str(popular.id) in report


@recipe("Send a work now")
async def test_the_named_work_is_sent_whatever_its_tags(typed, pixiv, world):
    pixiv.add_illust(id=123456, tags=["猫"], bookmarks=0)

    await typed()

    assert world.reviewed == [123456]


@recipe("Block an artist now")
async def test_the_artists_waiting_work_is_withdrawn(typed, world):
    await world.start()
    work, world.receiver.ready = world.add(author_id=1234), False
    await world.fire()
    await world.consumers.drain()

    blocked, listed = await typed()

    assert f"Withdrew illustration {work.id}" in blocked
    assert "asked not to be reposted" in listed


@recipe("Fill the days that you were away")
async def test_each_missed_day_gets_the_best_of_its_own_week(typed, pixiv, world):
    days = (datetime(2025, 2, 28, 12, tzinfo=MONDAY.tzinfo) + n * DAY for n in range(4))
    works = [pixiv.add_illust(tags=["風景"], created=d, bookmarks=n) for n, d in enumerate(days)]

    planned, _ = await typed()

    assert "3 slots would be opened" in planned
    assert world.reviewed == [work.id for work in works[:3]]
