"""`slots show`, `explain` and `events`, on a log that both services wrote in memory."""

import json
import signal
from base64 import b64decode
from datetime import timedelta

from pixrelay_shared.deliveries import actions
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import DeliveryDeadLettered
from pixrelay_shared.events.history import WorkImported
from tests.support.receiver import error
from tests.support.waiting import eventually
from tests.support.world import target


def seqs(shown):
    return [entry["seq"] for entry in shown["timeline"]]


def names(shown):
    return [entry["type"].split(".")[1] for entry in shown["timeline"]]


async def test_a_timeline_is_whole_with_postgres_current_behind_or_down(world, cli):
    world.add()
    world.add()
    world.receiver.answer(error(400, "invalid_tags", "[bold]no such tag"))
    await world.start()
    slot = (await world.run()).slot_id
    await cli.json("slots")
    await world.run()
    world.receiver.answer(error(400, "invalid_tags"))
    delivery = world.log.events(DeliveryDeadLettered)[0].delivery
    await actions.retry(world.log, delivery)
    await world.consumers.settle()
    await actions.discard(world.log, delivery, "given up", world.clock.now())
    await world.consumers.settle()

    behind = await cli.json("slots", "show", slot)
    await cli.json("slots")
    current = await cli.json("slots", "show", slot)
    cli.lose_postgres()
    down = await cli.json("slots", "show", slot)

    assert behind == current == down
    assert seqs(down) == [each.seq for each in world.log.records if each.correlation_id == slot]
    assert (down["status"], names(down)[-1]) == ("failed", "WorkReleased")
    assert "[bold]no such tag" in await cli.text("slots", "show", slot)


async def test_a_timeline_shows_a_pause_that_another_slot_met_first_and_no_other(world, cli):
    for _ in range(4):
        world.add()
    await world.start()
    before = (await world.run()).slot_id
    world.receiver.ready = False
    for _ in range(2):
        world.clock.advance(120)
        held = await world.fire()
        await world.consumers.drain()
    waiting = await cli.json("slots", "show", held)
    world.receiver.ready = True
    await world.consumers.settle()
    world.clock.advance(120)
    after = (await world.run()).slot_id

    async def changes(slot):
        return [name for name in names(await cli.json("slots", "show", slot)) if "Route" in name]

    assert (waiting["status"], names(waiting)[0]) == ("running", "RoutePaused")
    assert await changes(held) == ["RoutePaused", "RouteResumed"]
    assert await changes(before) == await changes(after) == []


async def test_an_unknown_slot_suggests_near_ones(world, cli):
    await world.start()
    slot = (await world.run()).slot_id

    assert slot in await cli.refusal("slots", "show", slot.replace("daily", "dialy"))
    assert slot in await cli.refusal("explain", "daily")
    assert "Did you mean" not in await cli.refusal("events", "--slot", "> *")


async def test_explain_gives_each_work_its_fate_with_no_pixiv_and_no_postgres(world, cli):
    taken, imported = world.add(bookmarks=9), world.add(bookmarks=9)
    unloved, winner = world.add(bookmarks=1), world.add(bookmarks=7, title="[red]\x1b\nDawn")
    spare = world.add(bookmarks=8)
    history = WorkImported(work_type="illustration", work_id=imported.id, routes=("bot",))
    subject = subjects.imported_work("illustration", imported.id)
    await world.log.append(subject, history, after=0, cause=Cause("import"))
    await world.start(target(minBookmarks=5))
    first, slot = (await world.run()).slot_id, (await world.run()).slot_id
    cli.lose_postgres()

    async def turn_of(work):
        [turn] = (await cli.json("explain", slot, work.id))["targets"][0]["work"]["turns"]
        return turn

    [won] = (await cli.json("explain", slot))["targets"][0]["winners"]
    assert (won["work"]["id"], won["turns"][0]["position"]) == (winner.id, 4)
    assert [(each["work"]["id"], each["fate"]) for each in won["turns"][0]["before"]] == [
        (taken.id, "duplicate"),
        (imported.id, "duplicate"),
        (unloved.id, "filtered"),
    ]
    assert [(each["status"], each["remote_id"]) for each in won["deliveries"]] == [
        ("confirmed", "2")
    ]
    assert [each["slot_id"] for each in (await turn_of(taken))["held_by"]] == [first]
    assert [each["slot_id"] for each in (await turn_of(imported))["held_by"]] == [None]
    assert (await turn_of(spare))["candidate"]["fate"] == "passed_over"
    assert r'"[red]\x1b\nDawn" won' in await cli.text("explain", slot)
    by_url = await cli.text("explain", slot, f"https://www.pixiv.net/en/artworks/{unloved.id}")
    assert "it has 1 bookmark (minBookmarks is 5)" in by_url
    never = await cli.text("explain", slot, f"pixiv.net/novel/show.php?id={winner.id}")
    assert "never listed" in never
    assert "search for '風景'" in never


async def test_explain_follows_a_work_through_every_stage(world, cli):
    work = world.add(bookmarks=1)
    await world.start(target(minBookmarks=5))
    slot = await world.run()

    [explained] = (await cli.json("explain", slot.slot_id, work.id))["targets"]

    fates = [(turn["stage"], turn["candidate"]["rule"]) for turn in explained["work"]["turns"]]
    assert fates == [(stage, "minBookmarks") for stage in range(3)]
    assert "listed 1: 1 removed by minBookmarks" in await cli.text("explain", slot.slot_id)


async def test_events_are_filtered(world, cli, namespace):
    await world.start()
    slots, times = [], []
    for _ in range(3):
        world.add()
        times.append(world.clock.now())
        slots.append((await world.run()).slot_id)
        world.clock.advance(86400)
    stored = [json.loads(record.raw) for record in world.log.records]
    second = [event for event in stored if event["correlationid"] == slots[1]]
    outcomes = [event for event in stored if event["type"] == "pixrelay.SlotOutcome.v1"]
    public = [event for event in stored if event["type"].endswith("Outcome.v1")]
    until = times[2] - timedelta(minutes=1)

    assert await cli.events() == stored
    assert await cli.events("--subject", "outcome.*.>") == outcomes
    assert await cli.events("--subject", f"{namespace}.outcome.>") == outcomes
    assert await cli.events("--type", "slotoutcome", "--limit", 2) == outcomes[:2]
    both = ("--type", "SlotOutcome", "--type", "pixrelay.DeliveryOutcome.v1")
    assert await cli.events(*both) == public
    assert await cli.events("--slot", slots[1]) == second
    assert await cli.events("--since", times[1], "--until", until) == second
    assert await cli.events("--after", 5, "--limit", 3) == stored[5:8]
    assert len((await cli.text("events")).splitlines()) == len(stored)


async def test_a_bad_filter_is_explained(cli):
    for subject in ("", "slot..x", "slot.>.x", "slot.dai*", "slot x"):
        assert "not a subject filter" in await cli.refusal("events", "--subject", subject)
    assert 'did you mean "SlotOutcome"' in await cli.refusal("events", "--type", "SlotOutcom")
    assert "--since" in await cli.refusal("events", "--since", "last week")
    assert "--after" in await cli.refusal("events", "--after=-1")
    assert 'did you mean "slot"' in (await cli.run("events", "--subject", "slots.>"))[2]


async def test_a_foreign_message_is_one_line_of_json_and_hides_no_event(world, cli):
    await world.start()
    await world.run()
    real = [json.loads(record.raw) for record in world.log.records]
    foreign = [b"", b"\xff\n", b'{"a":\n1}'] * len(real)
    for raw in foreign:
        world.log.append_raw("foreign.thing", raw)
    world.log.append_raw("foreign.event", json.dumps(real[0], indent=2).encode())

    printed = await cli.events()

    assert [b64decode(each["data_base64"]) for each in printed[len(real) : -1]] == foreign
    assert await cli.events("--since", "2020-01-01", "--until", "2999-01-01") == [*real, real[0]]


async def test_follow_prints_events_as_they_come_and_ends_cleanly(world, deployment, cli):
    await world.start()
    first = await world.run()
    await cli.copy_log()
    following = deployment.spawn("events", "--follow", "--type", "SlotOutcome", "--json")
    await eventually(lambda: first.slot_id in following.output)

    second = await world.run()
    await cli.copy_log()
    await eventually(lambda: second.slot_id in following.output)
    following.send_signal(signal.SIGINT)

    assert following.wait() == 0
    printed = [json.loads(line)["correlationid"] for line in following.output.splitlines()]
    assert printed == [first.slot_id, second.slot_id]
