"""How much a topic offered, and what became of it."""

from collections import Counter

from pixrelay_shared.events.slot import ReasonCount, SupplyReport
from pixrelay_shared.events.values import SkipCode


def supply_report(collected: Counter[str], skipped: Counter[SkipCode]) -> SupplyReport:
    """`collected` holds `fetched`, `selected`, and a count for each reason of the collection."""
    reasons = collected.copy()
    fetched = reasons.pop("fetched", 0)
    selected = max(reasons.pop("selected", 0) - skipped.total(), 0)
    for code, count in skipped.items():
        reasons[code] += count
    return SupplyReport(
        fetched=fetched,
        selected=selected,
        rejected=fetched - selected,
        reasons=tuple(ReasonCount(code, count) for code, count in reasons.most_common() if count),
    )
