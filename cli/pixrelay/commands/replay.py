"""`pixrelay replay`: fold the log afresh. It sends nothing and appends nothing."""

import time
from datetime import datetime
from functools import partial

import msgspec
from psycopg.rows import DictRow

from pixrelay.commands.deliveries import print_deliveries
from pixrelay.commands.output import console, plain, print_json, row_limit
from pixrelay.commands.slots import print_slots
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import ANYWHERE, Json, Limit, Settings, Where, find_settings
from pixrelay_scheduler.projection import replay as replays
from pixrelay_scheduler.projection.queries import query
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.jetstream.guard import LogGuard
from pixrelay_shared.text import count

_LONGEST_VALUE = 200


def replay(
    *,
    verify: bool = False,
    rebuild: bool = False,
    until: str | None = None,
    limit: Limit = 50,
    json: Json = False,
    where: Where = ANYWHERE,
) -> None:
    """Fold the log afresh, to check the tables, replace them, or look at a past moment.

    The services may run meanwhile.

    Parameters
    ----------
    verify
        Compare with PostgreSQL, and exit with 1 naming the first difference.
    rebuild
        Replace the tables' rows.
    until
        Show the slots, unsettled deliveries and paused routes as they were at this time.
    """
    moment = parse_moment(until, name="--until", zone=None)
    if (moment is None) != (verify or rebuild):
        raise UsageError(
            "say what to do", remedy="Give --verify, --rebuild, both, or --until TIME."
        )
    settings = find_settings(where)
    if moment:
        state = partial(_state_at, moment, row_limit(limit))
        _show(with_backend(settings, state, checks_log=False), json=json)
    if rebuild:
        _rebuild(settings, json=json and not verify)
    if verify:
        _verify(settings, json=json)


def _rebuild(settings: Settings, *, json: bool) -> None:
    async def rebuild(backend: Backend) -> int:
        await _check_the_log_alone(backend)
        return await replays.rebuild(backend.database, backend.log)

    started = time.monotonic()
    events = with_backend(settings, rebuild, checks_log=False)
    if json:
        print_json({"events": events})
    else:
        took = time.monotonic() - started
        console(stderr=True).print(
            f"Rebuilt the tables from {count(events, 'event')} in {took:.1f} s."
        )


async def _check_the_log_alone(backend: Backend) -> None:
    """Check the log without asking the tables, which may be what is wrong."""
    await LogGuard(backend.nats, backend.settings.namespace, backend.log).ensure_recent()


def _verify(settings: Settings, *, json: bool) -> None:
    result = with_backend(settings, lambda backend: replays.verify(backend.database, backend.log))
    if json:
        print_json(result)
    if result.difference:
        remedy = "The log is the record. `pixrelay replay --rebuild` brings the tables back to it."
        raise PixrelayError(_describe(result.difference), remedy=remedy)
    if not json:
        print(f"PostgreSQL agrees with the log's {count(result.events, 'event')}.")


def _describe(difference: replays.Difference) -> str:
    def shown(value: object) -> str:
        return msgspec.json.encode(value).decode()[:_LONGEST_VALUE]

    key = ", ".join(f"{name} = {shown(value)}" for name, value in difference.key.items())
    row = f"table {difference.table}, row {key}"
    if difference.stored is None:
        return f"{row}: the log gives it, and PostgreSQL lacks it"
    if difference.replayed is None:
        return f"{row}: PostgreSQL has it, and the log does not give it"
    return f"{row}: " + "; ".join(
        f"{name} is {shown(value)}, and the log gives {shown(difference.replayed[name])}"
        for name, value in difference.stored.items()
    )


async def _state_at(
    moment: datetime, limit: int | None, backend: Backend
) -> dict[str, list[DictRow]]:
    async with replays.as_of(backend.database, backend.log, moment) as connection:
        unsettled = [
            row
            for status in ("dead", "sending", "waiting")
            for row in await query(
                connection, "deliveries", route=None, status=status, slot=None, limit=limit
            )
        ]
        return {
            "slots": await query(connection, "slots", schedule=None, status=None, limit=limit),
            "unsettled_deliveries": unsettled,
            "paused_routes": await query(connection, "paused_routes"),
        }


def _show(state: dict[str, list[DictRow]], *, json: bool) -> None:
    if json:
        print_json(state)
        return
    print_slots(state["slots"])
    console().print(plain("\nUnsettled:\n"))
    print_deliveries(state["unsettled_deliveries"], state["paused_routes"])
