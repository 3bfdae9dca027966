"""The state that a log replays to: its rows in PostgreSQL, and what its deciders make of it."""

from pathlib import Path

from pixrelay_scheduler.slots.decider import SLOT
from pixrelay_scheduler.slots.owners import WORK_ON_ROUTE
from pixrelay_shared.deliveries.decider import DECIDER
from pixrelay_shared.eventlog.aggregates import Aggregates

RECORDINGS = Path(__file__).with_name("recorded")

_DECIDED = {
    "slot": (
        SLOT,
        lambda s: {"status": s.status, "cells": [[c.state, c.stage] for c in s.cells.values()]},
    ),
    "work": (WORK_ON_ROUTE, lambda work: {"holder": work.owner and work.owner.slot_id}),
    "delivery": (
        DECIDER,
        lambda d: {"status": d.status, "in_doubt": d.in_doubt, "attempt": d.attempt},
    ),
}
_TABLES = """
    SELECT t.relname AS name, string_agg(quote_ident(c.attname), ', ' ORDER BY c.attnum) AS key
      FROM pg_class t
      JOIN pg_index i ON i.indrelid = t.oid AND i.indisprimary
      JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum = ANY (i.indkey)
     WHERE pg_table_is_visible(t.oid) AND t.relnamespace <> 'pg_catalog'::regnamespace
       AND t.relname NOT IN ('events', 'migrations')
     GROUP BY 1 ORDER BY 1
"""


async def state_of(log, projector):
    """A mapping for each row and each aggregate, under a name that identifies it."""
    state = {}
    for subject in dict.fromkeys(record.subject for record in log.records):
        if decided := _DECIDED.get(subject.partition(".")[0]):
            state[subject] = decided[1](await Aggregates(log, decided[0]).load(subject))
    async with projector.caught_up() as connection:
        for table in await (await connection.execute(_TABLES)).fetchall():
            name, key = table["name"], table["key"]
            columns = f"concat_ws(' ', {key}) AS key, to_jsonb(t) AS row"
            select = f"SELECT {columns} FROM {name} t ORDER BY {key}"
            for row in await (await connection.execute(select)).fetchall():
                state[f"{name} {row['key']}"] = row["row"]
    return state
