"""`pixrelay subscriptions`: list subscriptions, replay or skip their events, or make a secret."""

from base64 import b64encode
from secrets import token_bytes
from typing import Annotated

from cyclopts import App, Parameter

from pixrelay.commands.output import present, print_table, say
from pixrelay.hosting.actor import Reason, operator
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, load_settings
from pixrelay_scheduler.admin import subscriptions
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_scheduler.reports.subscriptions import SubscriptionRow, list_subscriptions
from pixrelay_shared.config.subscriptions import SECRET_PREFIX
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.actors import acting
from pixrelay_shared.text import count

app = App(name="subscriptions", help="List subscriptions, or replay their events.")

Id = Annotated[str, Parameter(help="The subscription's id.")]


@app.default
@app.command(name="list")
def list_(*, json: Json = False, where: PathOptions = DEFAULT_PATHS) -> None:
    """List the subscriptions, with the events that each has not got yet."""
    settings = load_settings(where)

    async def read(backend: Backend) -> list[SubscriptionRow]:
        return await list_subscriptions(backend.log, backend.query, settings.config)

    present(with_backend(settings, read), _print, json)


def _print(rows: list[SubscriptionRow]) -> None:
    headings = ("Subscription", "Status", "Events", "Behind", "Waiting", "Dead")
    cells = (
        (r.id, r.status, ", ".join(r.events) or "all", r.behind, r.waiting, r.dead) for r in rows
    )
    print_table(headings, cells, empty="The config has no subscription.")
    for row in rows:
        if row.problem:
            say(f"\npaused: {row.problem}\n  {row.remedy}")


@app.command
def replay(
    id: Id, /, *, since: str, reason: Reason = None, where: PathOptions = DEFAULT_PATHS
) -> None:
    """Post a subscription's events again from a time on, each with the id that it had.

    Parameters
    ----------
    since
        A date, an ISO 8601 time, or an age such as 2h. It may lie before the subscription began.
    """
    if (moment := parse_moment(since, name="--since")) is None:
        raise UsageError("--since is empty", remedy="Give a time, such as 2026-03-01 or 2h.")
    settings = load_settings(where)
    with acting(operator(settings, reason)):
        events = with_backend(
            settings, lambda backend: subscriptions.replay(backend.log, settings.config, id, moment)
        )
    found = f"{count(events, 'event')} since {moment.astimezone():%Y-%m-%d %H:%M:%S}"
    say(f"{id} gets {found}, as soon as a delivery service runs" if events else f"{id} has {found}")


@app.command
def skip(id: Id, /, *, reason: Reason = None, where: PathOptions = DEFAULT_PATHS) -> int:
    """Give up every event that a subscription has not got yet, and go on from now.

    It also clears what a removed subscription has left. A replay can bring the events back.
    """
    settings = load_settings(where)

    async def run(backend: Backend) -> tuple[int, int]:
        log, query, clock = backend.log, backend.query, backend.clock
        return await subscriptions.skip(log, query, clock, settings.config, id)

    with acting(operator(settings, reason)):
        discarded, left = with_backend(settings, run)
    say(f"{id} goes on from now. Discarded deliveries: {discarded}")
    if left:
        say(f"Still being sent: {left}. Run this again when those attempts have ended.")
    return 1 if left else 0


@app.command
def secret() -> None:
    """Print a new signing secret, for a subscription and its subscriber."""
    print(SECRET_PREFIX + b64encode(token_bytes(32)).decode())
