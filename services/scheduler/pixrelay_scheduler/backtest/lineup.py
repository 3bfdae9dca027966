"""How the targets of another config, and their turns, differ from those of the real slots."""

from collections import Counter
from collections.abc import Iterable

from pixrelay_scheduler.backtest.changes import ALL, Changes
from pixrelay_scheduler.backtest.ledger import route_names
from pixrelay_scheduler.backtest.past import PastCell, PastSlot
from pixrelay_shared.events.slot import DISK
from pixrelay_shared.text import count


class Lineup:
    """The targets of the trial. Without another config, they are those that really ran."""

    def __init__(self, changes: Changes) -> None:
        self._changes, self._config = changes, changes.other or changes.today
        self._ours = changes.today.targets_of(None)
        self._theirs = changes.other.targets_of(None) if changes.other else {}
        self._new = {id: each for id, each in self._theirs.items() if id not in self._ours}
        self._missed: Counter[str] = Counter()

    def order(self, slot: PastSlot) -> list[str]:
        """Put a slot's targets in the other config's order. One that it lacks keeps its place."""
        moved = iter([id for id in self._theirs if id in slot.cells])
        return [next(moved) if id in self._theirs else id for id in slot.cells]

    def is_reordered(self, past: PastCell) -> bool:
        """Tell whether other targets go before this one on its routes than really did."""
        return _ahead_of(past, self.order(past.slot)) != _ahead_of(past, list(past.slot.cells))

    def doubt(self, past: PastCell) -> str | None:
        """Say why the cell's picks cannot be known with these targets, whatever its own keys."""
        if rival := self.rival(past):
            return f"the new target {rival} may have taken its works"
        if past.slot.was_held_up and self.order(past.slot) != list(past.slot.cells):
            return "a fault or a wait held the slot up, and may have hit another in the new order"
        return None

    def rival(self, past: PastCell) -> str | None:
        """Name a target that only the other config has, and that may share the cell's routes."""
        plan, routes = past.state.plan, self._config.delivery.targets
        names = set(route_names(plan))
        if any(each.name not in routes for each in plan.routes):
            names.update(routes)  # it has been renamed, and any of them may be its new name
        absent = ((id, each) for id, each in self._new.items() if id not in past.slot.cells)
        return next((id for id, each in absent if names & set(each.routes or [DISK])), None)

    def read(self, slot: PastSlot) -> None:
        """Count the targets that both configs have, and that joined the slot's schedule later."""
        opened = slot.state.opened
        schedule = self._config.schedule(opened.schedule_id)
        if schedule and self._theirs and opened.kind == "scheduled":
            wanted = self._config.targets_of(schedule)
            self._missed.update(id for id in wanted if id in self._ours and id not in slot.cells)

    def notes(self, shown: Iterable[str]) -> list[str]:
        """Say which changes a backtest cannot try, or could not try on the targets `shown`."""
        changes, ours, theirs = self._changes, self._ours, self._theirs
        names_targets = any(each.target_id not in (None, ALL) for each in changes.assignments)
        notes = [
            f"{id} has left the config, so its slots keep the target's own keys of the time. "
            "Only a change of targets.* reaches those."
            for id in shown
            if (changes.other or names_targets) and id not in ours and id not in theirs
        ]
        notes += [
            f"{id} is a new target. Where it did not really run, its own picks are left out."
            for id in self._new
        ]
        notes += [
            f"{id} had no part in {count(slots, 'slot')} of its schedules, and has none in the "
            "trial. It might have taken works of the other targets."
            for id, slots in self._missed.items()
        ]
        notes += [
            f"{id} has other routes in that file. Its works count where they really went."
            for id, target in theirs.items()
            if id in ours and target.routes != ours[id].routes
        ]
        if self._config.schedules != changes.today.schedules:
            notes.append(
                "That file has other schedules. The slots are those that really ran, and "
                "targetIds adds no target to them and removes none."
            )
        return notes


def _ahead_of(past: PastCell, order: list[str]) -> set[str]:
    routes, cells = route_names(past.state.plan), past.slot.state.cells
    return {id for id in order[: order.index(past.id)] if routes & route_names(cells[id].plan)}
