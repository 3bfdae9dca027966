"""Each command that changes something records who ran it, and why."""

import socket

import pytest

from pixrelay_shared.events.delivery import DeliveryDeadLettered
from pixrelay_shared.events.request import DeliveryRequested
from tests.scheduler.admin.importing.pixivflow import PixivFlow
from tests.support.receiver import error


@pytest.fixture(autouse=True)
def _configured(cli, deployment, receiver, monkeypatch):
    deployment.configure(receiver.route())
    monkeypatch.setenv("LOGNAME", "mei")
    monkeypatch.delenv("SUDO_USER", raising=False)


async def test_each_action_names_its_operator_and_no_other_event_does(world, cli, monkeypatch):
    world.add()
    world.receiver.answer(error(400, "invalid_tags"))
    await world.start()
    slot = (await world.run()).slot_id
    assert world.log.events(DeliveryDeadLettered)
    [dead] = [each.seq for each in world.log.records if isinstance(each.event, DeliveryRequested)]
    [failure, *_] = await world.log.read("error.*")
    monkeypatch.setenv("PIXRELAY_ACTOR", "林")
    actions = {
        "RetryRequested": ("deliveries", "retry", dead),
        "DeliveryDiscarded": ("deliveries", "discard", dead),
        "ErrorResolved": ("errors", "resolve", failure.seq),
        "SchedulePaused": ("schedules", "pause", "daily"),
        "ScheduleResumed": ("schedules", "resume", "daily"),
        "SlotOpened": ("schedules", "trigger", "daily"),
    }

    for name, command in actions.items():
        await cli.text(*command, "--reason", f"[b]for\r\n{name}\x1b")

    events = await cli.events()
    done = {each["type"].split(".")[1]: each for each in events[len(world.log.records) :]}
    assert {name: (done[name]["actor"], done[name]["reason"]) for name in actions} == {
        name: ("林", f"[b]for {name}\\x1b") for name in actions
    }
    assert not any("actor" in each for each in events[: len(world.log.records)])
    for listing in (["events"], ["slots", "show", slot]):
        assert "by 林 (command line): [b]for RetryRequested" in await cli.text(*listing)


async def test_the_actor_is_the_user_and_the_host_and_a_reason_is_optional(cli, monkeypatch):
    await cli.text("schedules", "pause", "daily")
    monkeypatch.setenv("SUDO_USER", "ada")
    await cli.text("schedules", "resume", "daily", "--reason", " ")

    host = socket.gethostname()
    assert [(e["actor"], e["actorvia"], "reason" in e) for e in await cli.events()] == [
        (f"mei@{host}", "command line", False),
        (f"ada@{host}", "command line", False),
    ]


async def test_too_long_a_reason_does_nothing(cli):
    refusal = await cli.refusal("schedules", "pause", "daily", "--reason", "x" * 501)

    assert "the reason has 501 characters, and may have 500" in refusal
    assert await cli.events() == []


def test_a_run_names_its_operator_only_where_it_opens_the_slot(deployment, pixiv):
    pixiv.add_illust(tags=["landscape"])

    deployment.cli("run", "--reason", "a trial")

    named = [each for each in deployment.records() if each.actor]
    assert {each.name for each in named} - {"RoutesRecorded"} == {"SlotOpened"}
    assert named[-1].actor.reason == "a trial"


async def test_an_import_names_its_operator_on_every_event(cli, deployment):
    old = PixivFlow(deployment.directory / "data" / "pixiv-downloader.db")
    old.delivered(7, route="telepost")
    old.stop()

    await cli.text("import-pixivflow", "--reason", "the move")

    reasons = {(each["type"], each.get("reason")) for each in await cli.events()}
    assert ("pixrelay.WorkImported.v1", "the move") in reasons
    assert {reason for _, reason in reasons} == {"the move"}
