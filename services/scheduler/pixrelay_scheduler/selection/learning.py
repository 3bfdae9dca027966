"""Folds recorded verdicts into the model of the reviewers' taste, and ranks works by it. No I/O.

The same events give the same model, so a scan's `Ranking` is enough to rank its works again.
"""

from collections import OrderedDict
from collections.abc import Sequence
from datetime import datetime

from pixrelay_scheduler.selection import scoring
from pixrelay_scheduler.selection.taste import Ranked, Taste, Verdict, features_of
from pixrelay_shared.config import Target
from pixrelay_shared.events.base import Event
from pixrelay_shared.events.outcome import ReviewOutcome
from pixrelay_shared.events.routes import Destination, RoutesRecorded
from pixrelay_shared.events.scan import Chance
from pixrelay_shared.events.slot import CellPlan
from pixrelay_shared.events.values import WorkSummary

LEARNT_FROM = (ReviewOutcome, RoutesRecorded)

_REMEMBERED_WORKS = 10_000


class Learner:
    """The reviewers' taste, as the log tells it up to the sequence `through`."""

    def __init__(self) -> None:
        self.taste = Taste()
        self.through = 0
        self.reviewed: OrderedDict[int, None] = OrderedDict()
        """The ids of the latest works that any route has reviewed."""
        self._first_names: dict[str, str] = {}

    def read(self, seq: int, event: Event) -> None:
        """Take in the log's next event. One that was read before changes nothing."""
        if seq <= self.through or not isinstance(event, LEARNT_FROM):
            return
        self.through = seq
        if isinstance(event, RoutesRecorded):
            self._follow_renames(event.destinations)
            return
        self.reviewed[event.work.id] = None
        if len(self.reviewed) > _REMEMBERED_WORKS:
            self.reviewed.popitem(last=False)
        if event.verdict != "expired" and event.verdict != "given_up":  # nobody judged those
            verdict = Verdict(
                work=features_of(event.work, event.submitted_at),
                outcome=event.verdict,
                target_id=event.target_id,
                route=self.first_name(event.route),
                at=event.seen_at,
            )
            self.taste.learn(verdict)

    def first_name(self, route: str) -> str:
        """Return the name under which the model knows a route, so that a rename forgets nothing."""
        return self._first_names.get(route, route)

    def verdicts(self, plan: CellPlan) -> int:
        """Count the verdicts on the target's routes, whichever target sent the work."""
        return self.taste.verdicts(self._routes(plan))

    def rank(
        self,
        seen: Sequence[tuple[WorkSummary, datetime]],
        plan: CellPlan,
        target: Target,
        now: datetime,
        *,
        with_terms: bool = True,
    ) -> list[tuple[WorkSummary, Chance | None]]:
        """Order usable works, each given with the time at which its counts were read.

        With no verdicts they are ordered by popularity, and have no chance to record.
        """
        has_boost = target.candidate_selection.preferred_tags
        features = [
            features_of(work, at, scoring.boost(work, target) if has_boost else 1)
            for work, at in seen
        ]
        ranked = self.taste.rank(
            features,
            target_id=plan.target_id,
            routes=self._routes(plan),
            now=now,
            with_terms=with_terms,
        )
        has_learnt = self.verdicts(plan) > 0
        return [(seen[each.index][0], _recorded(each) if has_learnt else None) for each in ranked]

    def _follow_renames(self, destinations: Sequence[Destination]) -> None:
        """Let a route's taste go where its history goes, also when routes are joined or split."""
        heirs = {each.names[0]: self._taste_of(each.names, each.history) for each in destinations}
        self.taste.hand_over({new: old for new, old in heirs.items() if old and old != new})
        self._first_names = {name: each.names[0] for each in destinations for name in each.names}

    def _taste_of(self, names: Sequence[str], history: Sequence[str]) -> str | None:
        """Name a route's own taste, or else that of its history. Of several, the best taught."""
        for group in (names, history):
            verdicts = {name: self.taste.verdicts([name]) for name in map(self.first_name, group)}
            if any(verdicts.values()):
                return max(verdicts, key=verdicts.__getitem__)
        return None

    def _routes(self, plan: CellPlan) -> Sequence[str]:
        """Go by the plan's history too, since a slot knows of a rename before the tables do."""
        tastes = (self._taste_of([each.name], each.history) for each in plan.routes)
        return list(dict.fromkeys(filter(None, tastes)))


def _recorded(ranked: Ranked) -> Chance:
    value = round(1000 * ranked.chance) / 1000  # several times quicker than rounding to digits
    return Chance(value, ranked.terms, ranked.held_back)
