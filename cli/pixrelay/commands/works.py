"""`pixrelay works`: list or find the works that were sent."""

from pixrelay.commands.output import print_json, print_table, row_limit, say, shortened
from pixrelay.hosting.backend import with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, Limit, PathOptions, find_settings
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_scheduler.reports.scope import unknown_names
from pixrelay_scheduler.reports.works import SentWork, VerdictOrPending, WorkFilter, list_works


def works(
    *search: str,
    since: str | None = None,
    until: str | None = None,
    artist: str | None = None,
    target: str | None = None,
    route: str | None = None,
    verdict: VerdictOrPending | None = None,
    limit: Limit = 50,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> None:
    """List the works that were sent or are on their way, newest first. Pixiv is not asked.

    Parameters
    ----------
    search
        The id or address of a work or an artist, or words of a title or an artist's name.
    since
        Only those sent from this date or time on, or as in 7d.
    until
        Only those sent before this time. A date means the start of that day.
    artist
        Only this artist's, by id, by address or by a part of the name.
    target
        Only this target's.
    route
        Only this route's.
    verdict
        Only those with this verdict. A pending one is still in review.
    """
    wanted = WorkFilter(
        since=parse_moment(since, name="--since"),
        until=parse_moment(until, name="--until"),
        artist=artist,
        target=target,
        route=route,
        verdict=verdict,
        search=" ".join(search) or None,
    )
    settings, most = find_settings(where), row_limit(limit)
    config = settings.config
    page = with_backend(settings, lambda each: list_works(each.query, config, wanted, limit=most))
    for unknown in unknown_names(config, target=target, route=route):
        say(unknown, stderr=True)
    if json:
        print_json(page.works)
        return
    empty = "No work has been sent yet." if wanted == WorkFilter() else "No sent work matches."
    headings = ("Work", "Title", "Artist", "Route", "Sent", "Verdict")
    print_table(headings, map(_cells, page.works), empty=empty)
    if page.next:
        say(f"\nThese are the newest {limit}. --limit 0 lists all.", stderr=True)


def _cells(work: SentWork) -> tuple[object, ...]:
    marks = "[novel] " * (work.work_type == "novel") + "[R-18] " * bool(work.r18)
    title, artist = shortened(marks + (work.title or ""), 32), shortened(work.author or "", 16)
    return (work.work_id, title, artist, work.route, work.sent_at, work.progress)
