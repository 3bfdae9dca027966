"""`pixrelay stats`: what the reviewers accept, and which blocks would save their time."""

import textwrap

from pixrelay.commands.output import (
    console,
    plain,
    print_json,
    print_table,
    row_limit,
    say,
    shortened,
)
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, load_settings
from pixrelay_scheduler.reports.acceptance import (
    Acceptance,
    Scope,
    Stats,
    default_since,
    read_acceptance,
)
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_shared.blocks.store import BlockStore

_COLUMNS = ("Published", "Acceptance", "Rejected", "Refetched", "Expired", "Given up", "Pending")


def stats(
    *,
    since: str | None = None,
    until: str | None = None,
    target: str | None = None,
    route: str | None = None,
    limit: int = 20,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> None:
    """Show the reviewers' acceptance by target, tag and artist, and suggest blocks.

    Parameters
    ----------
    since
        Only works submitted from this date or time on, or as in 30d. The default is 90d.
    until
        Only works submitted before this time. A date means the start of that day.
    target
        Only this target's works.
    route
        Only this route's reviews.
    limit
        The most tags and artists to list, or 0 for all.
    """
    start, most = parse_moment(since, name="--since"), row_limit(limit)
    end = parse_moment(until, name="--until")
    settings = load_settings(where)

    async def read(backend: Backend) -> Stats:
        scope = Scope(start or default_since(backend.clock.now()), target, route, end)
        config, blocks = settings.config, await BlockStore(backend.log).load()
        return await read_acceptance(backend.query, config, scope, limit=most, blocks=blocks)

    found = with_backend(settings, read)
    for unknown in found.unknown:
        say(unknown, stderr=True)
    if json:
        print_json(found)
    elif found.targets:
        _print(found)
    elif settings.config.delivery.followed:
        print(f"No review matches {_period(found.scope)}.")
    else:
        print('No route follows reviews. Give one "followReviews": {"enabled": true}.')


def _print(found: Stats) -> None:
    say(f"Works submitted {_period(found.scope)}, the most rejected first.\n")
    suggested = found.suggestions
    tables = {"Target": found.targets, "Tag": found.tags, "Artist": found.artists}
    tables |= {"Artist to block": suggested.artists, "Tag to block": suggested.tags}
    for heading, tallies in tables.items():
        if tallies:
            print_table((heading, *_COLUMNS), map(_row, tallies))
            print()
    say(textwrap.fill(suggested.rule, 100))
    if suggested.snippet:
        print(f"Paste this {'into the target' if found.scope.target else 'into the config'}:\n")
        console().print(plain(suggested.snippet), soft_wrap=True)
    else:
        print("Nothing meets that rule.")


def _period(scope: Scope) -> str:
    until = f" and before {plain(scope.until)}" if scope.until else ""
    return f"since {plain(scope.since)}{until}"


def _row(tally: Acceptance) -> tuple[object, ...]:
    return (
        tally.name if tally.name == tally.id else f"{shortened(tally.name, 24)} ({tally.id})",
        f"{tally.published} of {tally.decided}",
        tally.percent,
        tally.rejected,
        tally.refetched,
        tally.expired,
        tally.given_up,
        tally.pending,
    )
