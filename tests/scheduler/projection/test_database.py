"""A silent connection to PostgreSQL is cut and a long query is not, on a real server."""

import asyncio
from contextlib import suppress

import psycopg
import pytest

from pixrelay_scheduler.projection import replay, watchdog
from pixrelay_scheduler.projection.database import Database, DatabaseUnavailable
from tests.support.clock import FakeClock
from tests.support.memory import MemoryLog


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    waits = {"_QUIET_S": 0.1, "_SECOND_CHECK_S": 0.1, "_ABANDONED_S": 0.5}
    for name, seconds in waits.items():
        monkeypatch.setattr(watchdog, name, seconds)


@pytest.fixture
async def direct(database_url, namespace):
    async with await psycopg.AsyncConnection.connect(database_url, autocommit=True) as connection:
        await connection.execute(f"CREATE SCHEMA {namespace}; SET search_path TO {namespace}")
        await connection.execute("CREATE TABLE numbers (n int)")
        yield connection


@pytest.mark.parametrize("new_too", [False, True], ids=["this connection", "the whole server"])
async def test_a_query_on_a_silent_connection_fails(relay, namespace, monkeypatch, new_too):
    async def query():
        async with Database(relay.url, namespace).connect() as connection:
            relay.silence(new_too=new_too)
            await connection.execute("SELECT 1")

    if new_too:
        monkeypatch.setattr(watchdog, "_CHECK_TIMEOUT_S", 0.2)

    with pytest.raises(DatabaseUnavailable, match="the connection went silent"):
        await asyncio.wait_for(query(), 20)


async def test_neither_a_long_query_nor_the_one_that_waits_for_its_lock_is_cut(
    direct, database_url, namespace
):
    database = Database(database_url, namespace)
    async with database.connect() as rebuilding, database.connect() as waiting:
        async with rebuilding.transaction():
            await rebuilding.execute("LOCK numbers; INSERT INTO numbers VALUES (7)")
            reading = asyncio.create_task(waiting.execute("SELECT n FROM numbers"))
            await rebuilding.execute("SELECT pg_sleep(1.2)")

        assert await (await reading).fetchall() == [{"n": 7}]


async def test_a_long_query_is_not_cut_while_the_server_refuses_new_connections(
    direct, database_url, namespace
):
    await direct.execute(f"CREATE DATABASE {namespace}")
    url = psycopg.conninfo.make_conninfo(database_url, dbname=namespace)
    try:
        async with Database(url, namespace).connect() as connection:
            await direct.execute(f"ALTER DATABASE {namespace} ALLOW_CONNECTIONS false")

            assert (await connection.execute("SELECT pg_sleep(1)")).rowcount == 1
    finally:
        await direct.execute(f"DROP DATABASE {namespace} WITH (FORCE)")


async def test_a_wait_for_the_lock_of_another_program_is_not_cut(direct, database_url, namespace):
    async def read():
        async with Database(database_url, namespace).connect() as connection:
            return (await connection.execute("SELECT FROM numbers")).rowcount

    async with direct.transaction():
        await direct.execute("LOCK numbers; INSERT INTO numbers VALUES (1)")
        reading = asyncio.create_task(read())
        assert not (await asyncio.wait([reading], timeout=1))[0]

    assert await reading == 1


async def test_the_locks_of_a_session_that_was_lost_in_a_copy_are_freed(
    direct, relay, database_url, namespace, monkeypatch
):
    async def is_held():
        held = await direct.execute("SELECT FROM pg_locks WHERE relation = 'numbers'::regclass")
        return held.rowcount

    with monkeypatch.context() as patch, suppress(DatabaseUnavailable):
        patch.setattr(watchdog, "_CHECK_TIMEOUT_S", 0.2)
        async with Database(relay.url, namespace).connect() as lost, lost.transaction():
            await lost.execute("LOCK numbers")
            async with lost.cursor().copy("COPY numbers FROM STDIN"):
                relay.silence(new_too=True)
    assert await is_held()

    async with asyncio.timeout(20), Database(database_url, namespace).connect() as successor:
        await successor.execute("INSERT INTO numbers VALUES (1)")

    assert not await is_held()


async def test_a_role_that_only_owns_its_schema_can_build_and_verify_the_tables(
    direct, database_url, namespace
):
    log, schema = MemoryLog(FakeClock()), f"{namespace}_owned"
    url = psycopg.conninfo.make_conninfo(database_url, options=f"-c role={namespace}")
    await direct.execute(f"CREATE ROLE {namespace}")
    try:
        with pytest.raises(DatabaseUnavailable, match="permission denied") as refusal:
            await replay.verify(Database(url, schema), log)
        await direct.execute(f"CREATE SCHEMA {schema} AUTHORIZATION {namespace}")

        assert not (await replay.verify(Database(url, schema), log)).difference
    finally:
        await direct.execute(f"DROP OWNED BY {namespace}; DROP ROLE {namespace}")
    assert "owner of the schema" in refusal.value.remedy
