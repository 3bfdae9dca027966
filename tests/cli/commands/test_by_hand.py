"""What `send`, `block` and `schedules backfill` print, and what they record."""

import io

import pytest

from pixrelay_scheduler.admin.send import send
from pixrelay_shared.eventlog.actors import Actor, acting
from tests.support.deployment import schedule, target
from tests.support.world import target as world_target


@pytest.fixture(autouse=True)
def _configured(cli, deployment, receiver, monkeypatch):
    daily = schedule(cron="0 10 * * *", timezone="Asia/Tokyo")
    own = target(blocklist={"tags": ["pr"]})
    deployment.configure(receiver.route(), schedules=[daily], targets=[own])
    monkeypatch.setenv("PIXRELAY_ACTOR", "mei")


class Terminal(io.StringIO):
    def isatty(self):
        return True


async def test_send_says_why_each_work_did_not_go(cli, pixiv, receiver):
    usable, r18 = pixiv.add_illust(title="[b]港"), pixiv.add_illust(x_restrict=1)
    advert = pixiv.add_illust(tags=["PR"])

    code, out, _ = await cli.run("send", r18.id, usable.id, advert.id, 5, "--target", "landscape")

    rows = [" ".join(line.split()) for line in out.splitlines()[3:]]
    assert (code, len(receiver.reviews)) == (1, 1)
    assert rows[0].endswith("not sent it is rated R-18")
    assert rows[1].startswith(f"{usable.id} [b]港 sent telepost: ")
    assert rows[2].endswith("not sent its tag 'pr' is blocked")
    assert rows[3].startswith("5 not sent ")
    assert "address of a user" in await cli.refusal(
        "send", "pixiv.net/users/1", "--target", "landscape"
    )


async def test_explain_tells_of_a_send_its_repeat_and_the_block_that_withdrew_it(cli, world):
    await world.start(world_target(random=True))
    work = world.add(author_id=7)
    for is_ready in (True, False):
        world.receiver.ready = is_ready
        with acting(Actor("ann", "admin token", "a slip")):
            config, now = world.runtime.config, world.clock.now()
            await send(world.log, config, world.env, now, [str(work.id)], "art", again=True)
        await world.consumers.settle(within=60)
        world.clock.advance(60)
    await cli.text("block", "artist", 7, "--reason", "adverts")

    story = await cli.text("explain", work.id)

    assert "It is blocked: artist 7, for all targets, by mei (command line): adverts" in story
    assert story.count("Opened by ann (admin token): a slip") == 2
    assert story.count("named by an operator: number 1 of 1") == 2
    assert "To bot, once more on request: discarded after 0 attempts: it was withdrawn" in story


async def test_each_records_who_and_why_with_no_service_and_no_pixiv_token(cli, monkeypatch):
    monkeypatch.delenv("PIXIV_REFRESH_TOKEN")
    day = ("--from", "2026-01-01", "--to", "2026-01-01")
    commands = [
        ("block", "tag", "ad"),
        ("unblock", "tag", "ad"),
        ("send", 5, "--target", "landscape", "--detach"),
        ("schedules", "backfill", "daily", *day),
    ]

    errors = [(await cli.run(*each, "--reason", each[0]))[2] for each in commands]

    events = [each for each in await cli.events() if "Routes" not in each["type"]]
    assert [(each["type"].split(".")[1], each["actor"], each["reason"]) for each in events] == [
        ("BlockAdded", "mei", "block"),
        ("BlockLifted", "mei", "unblock"),
        ("SlotOpened", "mei", "send"),
        ("SlotOpened", "mei", "schedules"),
    ]
    assert ["No scheduler is running" in each for each in errors] == [False, False, True, True]


async def test_blocks_are_listed_and_unblock_says_what_still_blocks(cli):
    await cli.text("block", "tag", "PR", "--reason", "adverts")
    assert "Already blocked" in await cli.text("block", "tag", "pr")

    listed = await cli.text("blocks", "--target", "landscape")
    lifted = await cli.text("unblock", "tag", "pr")

    assert "mei (command line): adverts" in listed
    assert "the config" in listed
    assert "The config still blocks it for target landscape" in lifted
    assert (await cli.run("unblock", "tag", "pr"))[0] == 1
    cli.lose_postgres()
    assert "withdrawn all the same" in await cli.text("block", "work", 5)
    assert [row["value"] for row in await cli.json("blocks")] == ["5", "pr"]


async def test_the_doctor_warns_of_a_block_that_a_renamed_target_has_lost(
    cli, deployment, receiver
):
    await cli.text("block", "tag", "for sale", "--target", "landscape")
    await cli.text("block", "tag", "ad")
    deployment.configure(receiver.route(), targets=[target("scenery")])

    [warning] = [each for each in await cli.json("doctor") if "the block of" in each["message"]]

    assert "pixrelay unblock tag 'for sale' --target landscape" in warning["remedy"]
    await cli.text("unblock", "tag", "for sale", "--target", "landscape")


async def test_a_long_backfill_asks_first_and_a_dry_run_opens_nothing(cli, monkeypatch):
    command = ("schedules", "backfill", "daily", "--from", "2025-12-01", "--to", "2025-12-11")

    planned = await cli.text(*command, "--dry-run")
    assert "2025-12-11 10:00 UTC+9" in planned
    assert "11 slots would be opened" in planned
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "Add --yes" in await cli.refusal(*command)
    for answer in ("\n", ""):
        monkeypatch.setattr("sys.stdin", Terminal(answer))
        assert (await cli.run(*command))[0] == 1
    assert await cli.events() == []

    monkeypatch.setattr("sys.stdin", Terminal("y\n"))
    await cli.text(*command)

    assert len(await cli.events("--type", "SlotOpened")) == 11
    assert "has its slot already" in await cli.text(*command)
