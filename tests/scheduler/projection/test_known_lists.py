"""One contract for the stored lists and for the fake that the tests of selection use."""

from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from pixrelay_scheduler.pixiv.models import Tag, Work
from pixrelay_scheduler.projection.database import Database, DatabaseUnavailable
from pixrelay_scheduler.projection.known_lists import StoredLists
from pixrelay_scheduler.projection.replay import rebuild, verify
from pixrelay_scheduler.selection.memory import KnownList
from tests.support.memory import MemoryLists
from tests.support.ports import free_port

NOW = datetime(2026, 1, 5, tzinfo=UTC)
DAY = timedelta(days=1)
KNOWN = KnownList(ids=(2, 1), is_whole=True, read_at=NOW, head_read_at=NOW + DAY)
ONE, TWO = (
    Work(id=id, type="novel", title="'\0%s", tags=(Tag("空", "sky"),), created=NOW, seen_at=NOW)
    for id in (1, 2)
)


@pytest.fixture
def database(database_url, namespace):
    return Database(database_url, namespace)


@pytest.fixture(params=[pytest.param("postgres", marks=pytest.mark.slow), "memory"])
def store(request):
    if request.param == "memory":
        return MemoryLists()
    return StoredLists(request.getfixturevalue("database"))


async def save(store, lists=None, works=(), forgotten=()):
    await store.save("novel", lists or {}, works, forgotten)


async def works_of(store, request="list"):
    return sorted((await store.load("novel", request))[1], key=lambda work: work.id)


async def test_a_list_comes_back_with_its_works_under_its_own_name_and_scope(store):
    request = "word=\0'風" * 2000
    await save(store, {request: KNOWN, "empty": replace(KNOWN, ids=())}, [ONE, TWO])

    assert (await store.load("novel", request))[0] == KNOWN
    assert await works_of(store, request) == [ONE, TWO]
    assert await works_of(store, "empty") == []
    assert await store.load("novel", "other") is None
    assert await store.load("novel r18", request) is None


async def test_a_work_is_replaced_or_forgotten(store):
    later = replace(ONE, bookmarks=9, seen_at=NOW + DAY)
    await save(store, {"list": KNOWN}, [ONE, TWO])

    await save(store, works=[later], forgotten=[2])

    assert await works_of(store) == [later]


@pytest.mark.parametrize("days", [11, -11])
async def test_what_is_old_or_dated_far_ahead_is_deleted(database, days):
    store, now = StoredLists(database), NOW + days * DAY
    lists = {"list": KNOWN, "newer": replace(KNOWN, read_at=now)}
    await save(store, lists, [ONE, newer := replace(TWO, seen_at=now)])

    await store.forget_old(now)

    assert await store.load("novel", "list") is None
    assert await works_of(store, "newer") == [newer]


async def test_works_that_cannot_be_decoded_make_their_list_unknown(database):
    store = StoredLists(database)
    await save(store, {"list": KNOWN}, [ONE, TWO])
    async with database.connect() as connection:
        await connection.execute("UPDATE known_works SET body = '{}' WHERE work_id = 1")

    assert await store.load("novel", "list") is None


async def test_a_replay_neither_compares_nor_empties_the_lists(database, world):
    store = StoredLists(database)
    await world.start()
    await world.run()
    await save(store, {"list": KNOWN}, [ONE, TWO])

    assert (await verify(database, world.log)).difference is None
    await rebuild(database, world.log)

    assert await works_of(store) == [ONE, TWO]


async def test_a_server_that_is_away_is_reported():
    store = StoredLists(Database(f"postgresql://127.0.0.1:{free_port()}/none", "pixrelay"))

    with pytest.raises(DatabaseUnavailable):
        await store.load("novel", "list")
