import pytest

from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.slot import FilesStored
from tests.support.artwork import encoded, original, reupload
from tests.support.ports import free_port
from tests.support.world import target

ON = {"enabled": True}
PICTURE = original("text pages", 0)
FILE, COPY = encoded(PICTURE), reupload(PICTURE, "both", 0)


@pytest.fixture
def works(world):
    """An original, its copy and another work, in the order of their turn."""
    return world.add(page_bytes=FILE).id, world.add(page_bytes=COPY, pages=3).id, world.add().id


def downloads(world, work_id):
    paths = (request.path for request in world.pixiv.requests)
    return [path.rpartition("_")[2] for path in paths if f"/{work_id}_" in path]


def stored_hashes(world):
    return [each.parcel.picture_hash for each in world.log.events(FilesStored)]


async def test_a_copy_is_skipped_at_its_first_page_and_the_next_work_is_taken(world, works):
    first, copy, other = works
    await world.start(nearDuplicates=ON)
    await world.run()

    await world.run()

    candidates = world.log.events(CandidatesScanned)[-1].candidates
    [skipped] = [each for each in candidates if each.work.id == copy]
    assert world.reviewed == [first, other]
    assert downloads(world, copy) == ["p0.png"]
    assert (skipped.fate, skipped.rule) == ("duplicate", "nearDuplicates")
    assert f"looks like {first}" in skipped.why


async def test_a_known_copy_is_not_downloaded_again_even_after_a_restart(world, works):
    first, copy, other = works
    later = world.add()
    await world.start(nearDuplicates=ON)
    await world.run()
    await world.run()

    await world.restart()
    await world.run()

    assert world.reviewed == [first, other, later.id]
    assert downloads(world, copy) == ["p0.png"]


async def test_a_copy_is_caught_within_one_slot(world, works):
    first, _, other = works
    await world.start(target(limit=2), nearDuplicates=ON)

    await world.run()

    assert world.reviewed == [first, other]


async def test_a_route_that_never_had_the_original_takes_the_copy(world, works):
    first, copy, other = works
    second = target(id="second", delivery={"target": "other"}, blocklist={"works": [first]})
    routes = {"bot": world.receiver.route(), "other": world.receiver.route()}
    await world.start(target(limit=2), second, routes=routes, nearDuplicates=ON)

    outcome = await world.run()

    assert [[work.id for work in each.works] for each in outcome.targets] == [
        [first, other],
        [copy],
    ]


async def test_a_lower_distance_lets_a_known_copy_through(world, works):
    first, copy, other = works
    await world.start(target(limit=2), nearDuplicates=ON)
    await world.run()

    await world.start(nearDuplicates=ON | {"maxDistance": 0})
    await world.run()

    assert world.reviewed == [first, other, copy]


async def test_nothing_is_hashed_when_the_key_is_off(world, works):
    first, copy, _ = works
    await world.start(target(limit=2))

    await world.run()

    assert (world.reviewed, stored_hashes(world)) == ([first, copy], [None, None])


async def test_pictures_without_a_hash_are_delivered(world):
    blank = encoded(PICTURE.point(lambda _: 255))
    blanks = [world.add(page_bytes=blank).id for _ in range(2)]
    await world.start(target(limit=2), nearDuplicates=ON)

    await world.run()

    assert (world.reviewed, stored_hashes(world)) == (blanks, [None, None])


async def test_with_postgres_down_the_target_reports_an_outage(world, works):
    world.projector = Projector(Database(f"postgresql://127.0.0.1:{free_port()}/x", "x"), world.log)
    await world.start(nearDuplicates=ON)

    outcome = await world.run()

    [result] = outcome.targets
    assert (world.reviewed, result.status, result.failure.reason) == ([], "failed", "network_error")
