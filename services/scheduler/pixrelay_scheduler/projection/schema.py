"""Applies the numbered SQL files in `migrations/`, each once and in order."""

from contextlib import suppress
from functools import cache
from importlib.resources import files

from psycopg import sql
from psycopg.errors import UndefinedTable

from pixrelay_scheduler.projection.database import Connection
from pixrelay_shared.errors import PixrelayError


@cache
def migrations() -> dict[int, bytes]:
    scripts = (files(__package__) / "migrations").iterdir()
    return dict(sorted((int(each.name.partition("_")[0]), each.read_bytes()) for each in scripts))


async def migrate(connection: Connection, schema: str) -> None:
    """Bring the schema up to date. If it already is, this costs one query and takes no lock."""
    with suppress(UndefinedTable):
        if not await _pending(connection, schema):
            return
    async with connection.transaction():
        # Replicas start together, and IF NOT EXISTS does not make two creators safe.
        await connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [schema])
        found = await connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [schema])
        if not found.rowcount:  # asked first, for a role that owns the schema but not the database
            await connection.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(schema)))
        await connection.execute("CREATE TABLE IF NOT EXISTS migrations (number int PRIMARY KEY)")
        for number in await _pending(connection, schema):
            await connection.execute(migrations()[number])
            await connection.execute("INSERT INTO migrations VALUES (%s)", [number])


async def _pending(connection: Connection, schema: str) -> list[int]:
    cursor = await connection.execute("SELECT number FROM migrations")
    applied = {row["number"] for row in await cursor.fetchall()}
    if applied - migrations().keys():
        raise PixrelayError(
            f"the schema {schema} was migrated by a newer pixrelay",
            remedy="Upgrade this one. Slots run and deliver meanwhile.",
        )
    return sorted(migrations().keys() - applied)
