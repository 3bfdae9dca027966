"""Pooled connections to a real PostgreSQL: reuse, outages and shutdown."""

import asyncio
import time

import psycopg
import pytest

from pixrelay_scheduler.projection import database as pooling
from pixrelay_scheduler.projection.database import Database, DatabaseUnavailable
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_shared.errors import UsageError
from tests.support.clock import FakeClock
from tests.support.memory import MemoryLog
from tests.support.relay import Relay
from tests.support.waiting import LIMIT_S, eventually


@pytest.fixture
async def database(relay, namespace):
    database = Database(relay.url, namespace)
    async with database.pooled():
        yield database


@pytest.fixture
def patient(monkeypatch):
    """Keep a busy machine from passing for a pool that has no connection."""
    monkeypatch.setattr(pooling, "_POOL_WAIT_S", 30)
    monkeypatch.setattr(pooling, "_POOL_IDLE_S", 600)
    monkeypatch.setattr("pixrelay_scheduler.projection.session._CHECK_TIMEOUT_S", 30)


@pytest.fixture
async def outsider(database_url):
    async with await psycopg.AsyncConnection.connect(database_url, autocommit=True) as connection:
        yield connection


async def session_of(connecting):
    async with connecting as connection:
        return connection.info.backend_pid


async def until_returned(database):
    await eventually(lambda: database._pool.get_stats()["pool_available"])


async def test_many_queries_use_few_connections_and_migrate_once(patient, database, outsider):
    projector = Projector(database, MemoryLog(FakeClock()))
    await session_of(projector.caught_up())
    await outsider.execute("SELECT pg_advisory_lock(hashtext(%s))", [database.schema])

    async with asyncio.timeout(LIMIT_S):  # a second migration would wait for that lock
        sessions = await asyncio.gather(*(session_of(projector.caught_up()) for _ in range(100)))

    assert len(set(sessions)) <= 5


async def test_a_schema_that_is_dropped_is_migrated_again(database, outsider):
    projector = Projector(database, MemoryLog(FakeClock()))
    await session_of(projector.caught_up())

    await outsider.execute(f"DROP SCHEMA {database.schema} CASCADE")

    async with projector.caught_up() as connection:
        assert (await connection.execute("SELECT FROM checkpoint")).rowcount == 1


async def test_borrowers_that_each_need_two_connections_do_not_wait_for_each_other(database):
    all_have_one = asyncio.Barrier(6)

    async def borrow_two():
        async with database.connect():
            await all_have_one.wait()
            await session_of(database.connect())

    await asyncio.wait_for(asyncio.gather(*(borrow_two() for _ in range(6))), 20)


async def test_a_long_query_is_not_cut(database, monkeypatch):
    for name in ("_QUIET_S", "_SECOND_CHECK_S"):
        monkeypatch.setattr(f"pixrelay_scheduler.projection.watchdog.{name}", 0.1)
    await session_of(database.connect())
    await until_returned(database)

    async with database.connect() as connection:
        assert (await connection.execute("SELECT pg_sleep(1.5)")).rowcount == 1


async def test_the_server_ends_a_session_that_a_silence_strands_but_not_one_that_is_lent(
    patient, relay, database, outsider, monkeypatch
):
    await session_of(database.connect())
    await until_returned(database)
    monkeypatch.setattr("pixrelay_scheduler.projection.session._STRANDED_AFTER_S", 2)
    async with database.connect() as lent:
        limit = await (await lent.execute("SHOW idle_session_timeout")).fetchone()
        session = lent.info.backend_pid
    await until_returned(database)

    relay.silence()

    async def has_ended():
        found = await outsider.execute("SELECT FROM pg_stat_activity WHERE pid = %s", [session])
        return not found.rowcount

    await eventually(has_ended)
    assert limit == {"idle_session_timeout": "0"}


@pytest.mark.parametrize(
    ("user", "cause"), [(None, "closed the connection"), ("nobody", '"nobody"')], ids=str
)
async def test_a_failure_comes_at_once_with_its_cause_and_no_password(relay, caplog, user, cause):
    url = psycopg.conninfo.make_conninfo(relay.url, user=user, password="hunter2")
    database, started = Database(url, "unused"), time.monotonic()
    if not user:
        relay.down()

    async with database.pooled():
        with pytest.raises(DatabaseUnavailable, match=cause) as failure:
            await session_of(database.connect())

    assert time.monotonic() - started < 5
    assert "PIXRELAY_DATABASE_URL" in failure.value.remedy
    assert "hunter2" not in failure.value.problem
    assert not caplog.records


async def test_a_url_that_cannot_be_read_is_a_usage_error():
    database = Database("hunter2", "unused")

    async with database.pooled():
        with pytest.raises(UsageError, match=r"^PIXRELAY_DATABASE_URL is not a PostgreSQL URL$"):
            await session_of(database.connect())


async def test_the_pool_serves_again_as_soon_as_the_server_is_back(database, relay):
    await session_of(database.connect())
    relay.down()
    for _ in range(3):
        with pytest.raises(DatabaseUnavailable):
            await session_of(database.connect())

    relay.up()

    await session_of(database.connect())
    await until_returned(database)


@pytest.mark.parametrize("fault", [Relay.silence, Relay.down], ids=["silent", "closed"])
async def test_an_idle_connection_that_was_lost_fails_no_query(database, relay, fault):
    lost = await session_of(database.connect())
    await until_returned(database)

    fault(relay)
    relay.up()

    assert await asyncio.wait_for(session_of(database.connect()), 5) != lost


async def test_an_idle_pool_holds_no_connection(patient, relay, outsider, monkeypatch):
    async def is_gone():
        found = await outsider.execute("SELECT FROM pg_stat_activity WHERE pid = %s", [session])
        return not found.rowcount

    monkeypatch.setattr(pooling, "_POOL_IDLE_S", 0.1)
    database = Database(relay.url, "unused")
    async with database.pooled():
        assert database._pool.get_stats()["pool_size"] == 0
        session = await session_of(database.connect())

        await eventually(is_gone)


def test_a_silent_server_does_not_hold_up_the_exit(relay):
    async def leave_while_the_pool_waits():
        database = Database(relay.url, "unused")
        async with database.pooled():
            async with database.connect():
                relay.silence(new_too=True)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(session_of(database.connect()), 0.2)

    started = time.monotonic()
    asyncio.run(leave_while_the_pool_waits())

    assert time.monotonic() - started < 15  # psycopg gives a cancelled query up to 10 s
