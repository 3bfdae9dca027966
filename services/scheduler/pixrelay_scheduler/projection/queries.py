"""Runs the named statements of `queries.sql`."""

import re
from functools import cache
from importlib.resources import files
from typing import Protocol

from psycopg.rows import DictRow

from pixrelay_scheduler.projection.database import Connection


class Query(Protocol):
    """Runs a named statement on tables that reflect every event appended before the call."""

    async def __call__(self, name: str, /, **parameters: object) -> list[DictRow]: ...


@cache
def _statements() -> dict[str, bytes]:
    text = (files(__package__) / "queries.sql").read_bytes()
    _, *parts = re.split(rb"^-- name: (\w+)\r?\n", text, flags=re.MULTILINE)
    return {name.decode(): body for name, body in zip(parts[::2], parts[1::2], strict=True)}


async def query(connection: Connection, name: str, /, **parameters: object) -> list[DictRow]:
    cursor = await connection.execute(_statements()[name], parameters)
    return await cursor.fetchall()


async def execute(connection: Connection, name: str, /, **parameters: object) -> None:
    await connection.execute(_statements()[name], parameters)
