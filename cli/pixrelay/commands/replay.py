"""`pixrelay replay`: recompute the tables from the log. It sends and appends nothing."""

import time

import msgspec

from pixrelay.commands.deliveries import print_deliveries
from pixrelay.commands.output import present, print_json, row_limit, say
from pixrelay.commands.slots import print_slots
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import (
    DEFAULT_PATHS,
    Json,
    Limit,
    PathOptions,
    Settings,
    find_settings,
)
from pixrelay_scheduler.admin.replay import PastState, rebuild_tables, state_at
from pixrelay_scheduler.projection import replay as replays
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.text import count

_LONGEST_VALUE = 200


def replay(
    *,
    verify: bool = False,
    rebuild: bool = False,
    until: str | None = None,
    limit: Limit = 50,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> None:
    """Replay the event log, to check or rebuild the PostgreSQL tables or to see a past moment.

    The services may run meanwhile.

    Parameters
    ----------
    verify
        Compare the tables with the log, and exit with 1 naming the first difference.
    rebuild
        Replace the tables' rows.
    until
        Show the slots, undelivered items and paused routes as they were at this time. A date
        means the start of that day.
    """
    moment = parse_moment(until, name="--until")
    if (moment is None) != (verify or rebuild):
        raise UsageError(
            "say what to do", remedy="Give --verify, --rebuild, both, or --until TIME."
        )
    settings = find_settings(where)
    if moment:
        most = row_limit(limit)

        async def read(backend: Backend) -> PastState:
            return await state_at(backend.database, backend.log, moment, most)

        present(with_backend(settings, read, checks_log=False), _print_past, json)
    if rebuild:
        _rebuild(settings, json=json and not verify)
    if verify:
        _verify(settings, json=json)


def _rebuild(settings: Settings, *, json: bool) -> None:
    started = time.monotonic()
    events = with_backend(
        settings,
        lambda backend: rebuild_tables(backend.database, backend.nats, backend.log),
        checks_log=False,
    )
    if json:
        print_json({"events": events})
    else:
        took = time.monotonic() - started
        say(f"Rebuilt the tables from {count(events, 'event')} in {took:.1f} s.", stderr=True)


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


def _print_past(state: PastState) -> None:
    print_slots(state.slots)
    say("\nUnsettled:\n")
    print_deliveries(state.unsettled_deliveries, state.paused_routes)
