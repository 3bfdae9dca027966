"""The projection behind a real PgBouncer in transaction mode, which also stands for TLS."""

import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, timedelta
from functools import partial
from urllib.parse import quote

import psycopg
import pytest

from pixrelay_scheduler.projection import replay
from pixrelay_scheduler.projection.database import Database, DatabaseUnavailable
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.projection.queries import query
from pixrelay_scheduler.reports.slots import list_slots
from tests.support.certificates import Authority
from tests.support.pgbouncer import PASSWORD, USER
from tests.support.world import target

SESSION = """
    SELECT pg_backend_pid(),
           ARRAY(SELECT name || '=' || setting FROM pg_settings WHERE source = 'session'
                    AND name NOT IN ('application_name', 'transaction_isolation')),
           ARRAY(SELECT name FROM pg_prepared_statements),
           ARRAY(SELECT locktype FROM pg_locks WHERE locktype = 'advisory'
                    AND pid = pg_backend_pid()),
           ARRAY(SELECT relname::text FROM pg_class WHERE relnamespace = pg_my_temp_schema())
"""


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


async def leftovers(url):
    """What another program finds in each of the pool's three sessions."""
    async with AsyncExitStack() as held:
        found = {}
        for _ in range(3):
            other = await psycopg.AsyncConnection.connect(url, password=PASSWORD)
            await held.enter_async_context(other)  # its open transaction keeps the session
            pid, *state = await (await other.execute(SESSION)).fetchone()
            found[pid] = [item for kind in state for item in kind]
        return list(found.values())


async def is_encrypted(database):
    async with database.connect() as connection:
        await connection.execute("SELECT")
        return connection.pgconn.ssl_in_use


async def test_the_tables_are_built_and_replayed_and_no_session_keeps_a_trace(
    world, start_pgbouncer, namespace
):
    url = start_pgbouncer().url
    assert await leftovers(url) == [[], [], []]
    world.add(), world.add()
    await world.start(target(limit=2))
    await world.run()
    database = Database(url, f"{namespace}_pooled", env={"PGPASSWORD": PASSWORD})
    projector, events = Projector(database, world.log), len(world.log.records)

    async with database.pooled():
        listings = await asyncio.gather(*(list_slots(projector.query, limit=9) for _ in range(12)))
        assert await replay.rebuild(database, world.log) == events
        verified = await replay.verify(database, world.log)
        async with replay.as_of(database, world.log, world.clock.now() - timedelta(1)) as past:
            before = await list_slots(partial(query, past), limit=9)
        after = await list_slots(projector.query, limit=9)

    assert [slot.status for slot in after] == ["success"]
    assert (listings, before) == ([after] * 12, [])
    assert verified == replay.Verification(events=events, difference=None)
    assert await leftovers(url) == [[], [], []]


async def test_what_another_program_leaves_in_a_session_does_not_count(start_pgbouncer, namespace):
    url = start_pgbouncer(default_pool_size=1).url
    async with await psycopg.AsyncConnection.connect(url, password=PASSWORD) as other:
        await other.execute("SET search_path TO elsewhere; SET timezone TO 'Asia/Tokyo'")

    async with Database(url, namespace, env={"PGPASSWORD": PASSWORD}).connect() as connection:
        cursor = await connection.execute("SELECT now(), current_setting('search_path') AS path")
        [row] = await cursor.fetchall()

    assert (row["now"].tzinfo, row["path"]) == (UTC, namespace)


async def test_a_long_query_is_not_cut(start_pgbouncer, monkeypatch):
    for name in ("_QUIET_S", "_SECOND_CHECK_S"):
        monkeypatch.setattr(f"pixrelay_scheduler.projection.watchdog.{name}", 0.1)
    database = Database(start_pgbouncer().url, "unused", env={"PGPASSWORD": PASSWORD})

    async with database.connect() as connection:
        assert (await connection.execute("SELECT pg_sleep(1)")).rowcount == 1


@pytest.mark.parametrize("variable", ["PGPASSWORD", "PIXRELAY_DATABASE_URL"])
async def test_a_new_connection_uses_the_current_password(start_pgbouncer, variable):
    def setting(password):
        in_url = bouncer.url.replace(USER, f"{USER}:{quote(password, safe='')}", 1)
        return {variable: password if variable == "PGPASSWORD" else in_url}

    bouncer = start_pgbouncer()
    database = Database(bouncer.url, "unused", env=(env := setting(PASSWORD)))
    async with database.pooled(), database.connect():
        bouncer.set_users({USER: "second: 100%"})
        with pytest.raises(DatabaseUnavailable, match="authentication failed") as refusal:
            await is_encrypted(database)

        env.update(setting("second: 100%"))

        async with database._pool.connection(30) as pooled:
            assert not pooled.closed
        await is_encrypted(database)
    assert "PGPASSWORD" in refusal.value.remedy


async def test_a_variable_demands_tls_unless_the_url_says_otherwise(start_pgbouncer):
    url, env = start_pgbouncer().url, {"PGPASSWORD": PASSWORD, "PGSSLMODE": "require"}

    with pytest.raises(DatabaseUnavailable, match="does not support SSL") as refusal:
        await is_encrypted(Database(url, "unused", env=env))

    assert "PGSSLMODE" in refusal.value.remedy
    assert not await is_encrypted(Database(f"{url}?sslmode=disable", "unused", env=env))


async def test_a_private_authority_vouches_for_the_server(start_pgbouncer, authority, tmp_path):
    def database(mode, trusted):
        env = {"PGPASSWORD": PASSWORD, "PGSSLMODE": mode, "SSL_CERT_FILE": str(trusted.file)}
        return Database(url, "unused", env=env)

    url, stranger = start_pgbouncer(authority=authority).url, Authority(tmp_path / "stranger")

    assert await is_encrypted(database("verify-full", authority))
    assert await is_encrypted(database("require", stranger))
    with pytest.raises(DatabaseUnavailable, match="certificate verify failed") as refusal:
        await is_encrypted(database("verify-full", stranger))
    assert "SSL_CERT_FILE" in refusal.value.remedy


async def test_a_certificate_for_another_host_is_refused(start_pgbouncer, authority):
    url = start_pgbouncer(authority=authority, host="127.0.0.2").url
    env = {"PGPASSWORD": PASSWORD, "SSL_CERT_FILE": str(authority.file)}

    with pytest.raises(DatabaseUnavailable, match="does not match host name"):
        await is_encrypted(Database(f"{url}?sslmode=verify-full", "unused", env=env))
