"""The counts of each tag's verdicts, however they came to be filled."""

import psycopg
import pytest

from pixrelay_scheduler.projection import replay
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.work_changes import tag_key
from tests.support.verdicts import followed
from tests.support.world import TAG

_AS_BEFORE_THE_COUNTS = """
    DROP TABLE tag_counts;
    ALTER TABLE checkpoint DROP counts_seq,
        ADD CONSTRAINT projected_by_an_older_version CHECK (works_seq = seq);
    DELETE FROM migrations WHERE number IN (11, 15)
"""
# By the month from which they count.
COUNTS = {(1, tag_key(TAG)): (2, 1), (1, tag_key("sky")): (1, 1), (1, tag_key("sea")): (1, 0)}
COUNTS |= {(4, tag_key(TAG)): (1, 1), (4, tag_key("sky")): (0, 1), (4, tag_key("sea")): (1, 0)}
COUNTS |= {(7, tag_key(TAG)): (1, 0), (7, tag_key("sea")): (1, 0)}


@pytest.fixture
def database(database_url, namespace):
    return Database(database_url, namespace)


@pytest.fixture
async def reviewed(world):
    """Three slots and their verdicts, 100 days apart, and each projected before the next."""
    await world.start(routes=followed(world))
    for tag, status in (("sky", "published"), ("SKY", "rejected"), ("sea", "published")):
        world.add(tags=[TAG, tag])
        await world.run()
        await counts(world)
        world.receiver.reviews[-1]["status"] = status
        await world.consumers.settle(within=3600, reviews=True)
        world.clock.advance(100 * 86400)
    return world


async def counts(world):
    async with world.projector.caught_up() as connection:
        rows = await (await connection.execute("SELECT * FROM tag_counts")).fetchall()
    return {(r["since"].month, r["key"]): (r["published"], r["rejected"]) for r in rows}


async def test_each_verdict_is_counted_once_and_a_rebuild_agrees(reviewed, database):
    assert await counts(reviewed) == COUNTS
    assert (await replay.verify(database, reviewed.log)).difference is None

    await replay.rebuild(database, reviewed.log)

    assert await counts(reviewed) == COUNTS


async def test_an_upgrade_counts_the_verdicts_that_are_there(reviewed, database):
    async with reviewed.projector.caught_up() as connection:
        await connection.execute(_AS_BEFORE_THE_COUNTS)

    assert await counts(reviewed) == COUNTS
    assert (await replay.verify(database, reviewed.log)).difference is None


async def test_a_version_that_counts_no_tags_cannot_move_the_checkpoint(world):
    async with world.projector.caught_up() as connection:
        with pytest.raises(psycopg.errors.CheckViolation, match="an_older_version"):
            await connection.execute("UPDATE checkpoint SET seq = seq + 1, works_seq = seq + 1")
