"""`pixrelay taste`: what has been learnt from verdicts, and how its forecasts have fared."""

import sys

from pixrelay.commands.output import print_json, print_table, row_limit, say, shortened
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, load_settings
from pixrelay_scheduler.projection.history import ProjectedHistory
from pixrelay_scheduler.reports.taste import USUAL_LIMIT, RouteTaste, TasteReport, read_taste
from pixrelay_scheduler.reports.taste_words import likelihood, percent, subject, sureness
from pixrelay_scheduler.selection.taste import Lesson, TrackRecord
from pixrelay_shared.text import count


def taste(
    *,
    target: str | None = None,
    route: str | None = None,
    limit: int = USUAL_LIMIT,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> None:
    """Show what has been learnt from verdicts, how sure it is, and how its forecasts fared.

    It works before learnFromReviews is switched on. Pixiv is not asked.

    Parameters
    ----------
    target
        The taste as this target sees it, and only the forecasts for its works.
    route
        Only this route's reviewers.
    limit
        The most likes and dislikes to list, or 0 for all.
    """
    most, settings = row_limit(limit) or sys.maxsize, load_settings(where)

    async def read(backend: Backend) -> TasteReport:
        async with backend.projector.caught_up():
            pass  # for as long as it takes, where reading the verdicts would give up as a slot does
        history, config = ProjectedHistory(backend.projector), settings.config
        return await read_taste(
            history, config, backend.clock, target=target, route=route, limit=most
        )

    report = with_backend(settings, read)
    for warning in report.warnings:
        say(warning, stderr=True)
    if json:
        print_json(report)
    elif report.routes:
        for number, each in enumerate(report.routes):
            _print_route(each, target, gap="\n" if number else "")
    elif settings.config.delivery.followed:
        print("No route that follows reviews matches.")
    else:
        print('No route follows reviews. Give one "followReviews": {"enabled": true}.')


def _print_route(found: RouteTaste, target: str | None, gap: str) -> None:
    learnt, name = found.learnt, f"{found.route}, target {target}" if target else found.route
    say(f"{gap}{name}: {learnt.published} of {learnt.verdicts} published", style="bold")
    say(found.use)
    tables = {"Liked": learnt.liked, "Disliked": learnt.disliked, "Measure": learnt.measures}
    if any(tables.values()):
        say(f"A usual work is {likelihood(learnt.usual_chance)} likely to be published.")
    for heading, lessons in tables.items():
        if lessons:
            print()
            print_table((heading, "Chance", "How sure", "Published lately"), map(_row, lessons))
    say(f"\n{found.judgement}", style="bold")
    if found.track_record:
        _print_record(found.track_record)


def _row(lesson: Lesson) -> tuple[str, ...]:
    name = shortened(subject(lesson.kind, lesson.name), 36)
    return (
        f"{name} ({lesson.artist_id})" if lesson.artist_id else name,
        likelihood(lesson.chance),
        sureness(lesson),
        f"{lesson.published} of {lesson.reviewed}",
    )


def _print_record(record: TrackRecord) -> None:
    if record.ordered is not None and record.ordered_by_popularity is not None:
        say(
            f"It put a published work above an unpublished one {percent(record.ordered)} of the "
            f"time. Popularity did {percent(record.ordered_by_popularity)}, and luck does 50%."
        )
    say(
        f"Its squared error over {count(record.forecasts, 'forecast')} is {record.error:.3f}. "
        f"The acceptance rate alone gives {record.baseline_error:.3f}, and lower is better.\n"
    )
    rows = (
        (
            f"{percent(each.low)} to {percent(each.high)}",
            each.forecasts,
            percent(each.mean_chance),
            percent(each.published / each.forecasts),
        )
        for each in record.bands
    )
    print_table(("Forecast", "Works", "Expected", "Published"), rows)
