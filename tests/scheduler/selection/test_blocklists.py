import pytest

from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_shared.config import ConfigError
from pixrelay_shared.events.scan import CandidatesScanned
from tests.support.ports import free_port
from tests.support.world import target

DAY = 86400
UNWANTED = {"id": 4242, "author_id": 77, "author": "Ｍｉｋｅ", "title": "【ＰＲ】新作"}


@pytest.mark.parametrize("scope", ["global", "target"])
@pytest.mark.parametrize(
    "blocklist",
    [
        {"artists": [77]},
        {"artists": ["mike"]},
        {"artists": ["https://www.pixiv.net/en/users/77/artworks"]},
        {"artists": [77.0]},
        {"tags": ["ﾈｺ"]},
        {"tags": ["CAT"]},
        {"titleWords": ["pr"]},
        {"works": [4242]},
        {"works": ["https://www.pixiv.net/artworks/4242#1"]},
    ],
)
async def test_a_blocked_work_is_skipped_by_its_rule(world, scope, blocklist):
    world.add(**UNWANTED, tags=["風景", ("ネコ", "cat")])
    wanted = world.add(tags=["風景", "ネコ耳"], title="空", author="Mikey")
    own, shared = (blocklist, {}) if scope == "target" else ({}, blocklist)
    await world.start(target(blocklist=own), blocklist=shared)

    await world.run()

    [scan] = world.log.events(CandidatesScanned)
    assert world.reviewed == [wanted.id]
    assert scan.candidates[0].rule == f"blocklist.{next(iter(blocklist))}"


async def test_blocked_works_do_not_use_up_the_scan(world):
    for _ in range(60):
        world.add(author_id=77)
    wanted = world.add()
    await world.start(blocklist={"artists": [77]})

    outcome = await world.run()

    assert (world.reviewed, outcome.targets[0].stage) == ([wanted.id], 0)


async def test_a_work_that_is_no_id_is_a_config_error(world):
    with pytest.raises(ConfigError, match=r"blocklist\.works\[0\]"):
        world.configure(blocklist={"works": ["the red one"]})


async def test_an_artist_rests_within_a_slot_and_for_the_days_of_the_cooldown(world):
    first, second, other = world.add(author_id=7), world.add(author_id=7), world.add(author_id=8)
    await world.start(target(limit=2), blocklist={"artistCooldownDays": 3})
    await world.run()

    world.clock.advance(2 * DAY)
    await world.run()
    assert world.reviewed == [first.id, other.id]

    world.clock.advance(DAY)
    await world.run()
    assert world.reviewed[2:] == [second.id]


async def test_a_cooldown_is_for_one_route_and_a_target_can_opt_out(world):
    works = [world.add(author_id=7).id for _ in range(2)]
    targets = (
        target(id="a"),
        target(id="rests"),
        target(id="elsewhere", delivery={"target": "other"}),
        target(id="exempt", blocklist={"artistCooldownDays": 0}),
    )
    routes = {"bot": world.receiver.route(), "other": world.receiver.route()}
    await world.start(*targets, routes=routes, blocklist={"artistCooldownDays": 3})

    outcome = await world.run()

    picked = [[work.id for work in each.works] for each in outcome.targets]
    assert picked == [works[:1], [], works[:1], works[1:]]


async def test_a_work_that_reaches_another_route_later_does_not_restart_the_cooldown(world):
    first, second = world.add(author_id=7), world.add(author_id=7)
    routes = {"bot": world.receiver.route(), "other": world.receiver.route()}
    keys = {"routes": routes, "blocklist": {"artistCooldownDays": 3}}
    await world.start(**keys)
    await world.run()
    world.clock.advance(4 * DAY)
    world.configure(target(id="elsewhere", delivery={"target": "other"}), target(), **keys)

    outcome = await world.run()

    picked = [[work.id for work in each.works] for each in outcome.targets]
    assert picked == [[first.id], [second.id]]


async def test_a_scan_that_postgres_cuts_short_records_what_it_had_judged(world):
    blocked, _ = world.add(author_id=77), world.add(author_id=8)
    world.projector = Projector(Database(f"postgresql://127.0.0.1:{free_port()}/x", "x"), world.log)
    await world.start(blocklist={"artists": [77], "artistCooldownDays": 3})

    outcome = await world.run()

    [judged] = world.log.events(CandidatesScanned)[0].candidates
    assert (judged.work.id, judged.rule) == (blocked.id, "blocklist.artists")
    assert outcome.targets[0].failure.reason == "network_error"
