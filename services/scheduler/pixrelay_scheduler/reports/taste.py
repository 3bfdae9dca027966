"""Reports what has been learnt from each route's verdicts, whether or not a target uses it."""

from msgspec import Struct

from pixrelay_scheduler.reports import taste_words
from pixrelay_scheduler.reports.scope import unknown_names
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_scheduler.selection.taste import Learnt, TrackRecord
from pixrelay_shared.config import Config
from pixrelay_shared.eventlog.clock import Clock

USUAL_LIMIT = 10


class RouteTaste(Struct, frozen=True, kw_only=True):
    """The taste of one route's reviewers."""

    route: str
    is_followed: bool
    used_by: list[str]
    """The targets that order their candidates by it."""
    learnt: Learnt
    track_record: TrackRecord | None
    """How the forecasts fared that were made just before each verdict was learnt."""
    judgement: str

    @property
    def use(self) -> str:
        """Say whether it decides anything yet, and whether it still learns."""
        said = 'No target uses it. To switch it on, set "learnFromReviews": {"enabled": true}.'
        if self.used_by:
            said = f"It orders the candidates of {', '.join(self.used_by)}."
        return said if self.is_followed else f"{said} Without followReviews it learns no more."


class TasteReport(Struct, frozen=True, kw_only=True):
    """Every route that follows reviews or has verdicts."""

    target: str | None
    through: int
    """The sequence of the last event that the model has read."""
    routes: list[RouteTaste]
    warnings: list[str]
    """One for each name in the filters that the config lacks, since it may be a typo."""


async def read_taste(
    history: SelectionHistory,
    config: Config,
    clock: Clock,
    *,
    target: str | None = None,
    route: str | None = None,
    limit: int = USUAL_LIMIT,
) -> TasteReport:
    """Report with `limit` likes and as many dislikes. With a target, as its own slots see it."""
    learner, targets = await history.learner(), config.targets_of(None)
    taste, followed = learner.taste, config.delivery.followed
    wanted = {id: each for id, each in targets.items() if target in (None, id)}
    renamed = {learner.first_name(name): name for name in config.delivery.targets}
    names = [
        name for name in followed if not target or any(name in t.routes for t in wanted.values())
    ]
    reviewed = [name for name, id in taste.reviewed_targets() if target in (None, id)]
    names += [renamed.get(name, name) for name in map(learner.first_name, reviewed)]
    routes = []
    for name in dict.fromkeys(names):
        known_as = learner.first_name(name)
        if route and route != name and learner.first_name(route) != known_as:
            continue
        record = taste.track_record(known_as, target)
        is_borrowed = record is None and taste.verdicts([known_as])
        routes.append(
            RouteTaste(
                route=name,
                is_followed=name in followed,
                used_by=[id for id, t in wanted.items() if name in t.routes and config.learns(t)],
                learnt=taste.learnt(known_as, target, now=clock.now(), most=limit),
                track_record=record,
                judgement=taste_words.BORROWED if is_borrowed else taste_words.judgement(record),
            )
        )
    warnings = unknown_names(config, target=target, route=route)
    return TasteReport(target=target, through=learner.through, routes=routes, warnings=warnings)
