"""Says in which order a scan tried its candidates, and why each met its fate.

It goes by the scan's recorded source and the target as its slot froze it, so it also explains
slots that earlier releases ran.
"""

from itertools import pairwise

from msgspec import Struct

from pixrelay_scheduler.reports.taste_words import learnt_order
from pixrelay_scheduler.selection.observations import is_of_the_reserve
from pixrelay_scheduler.system_errors.skips import DUPLICATE
from pixrelay_shared.config import Target
from pixrelay_shared.events import words
from pixrelay_shared.events.scan import NAMED, NOT_NEEDED, CandidatesScanned

_KEYS_OF_RULES = {"dates": ("startDate", "endDate"), "tag": ()}


def is_by_score(scan: CandidatesScanned, target: Target) -> bool:
    """Tell whether the scores decided the order. Every scan records them, but most ignore them."""
    if target.random or (scan.ranking and not scan.ranking.fault):
        return False
    if scan.source.endswith(", popular_desc"):
        # A Premium account gets Pixiv's own order, which is only roughly that of the scores.
        scores = [each.score for each in scan.candidates if each.score]
        return all(earlier >= later for earlier, later in pairwise(scores))
    return is_of_the_reserve(scan) or scan.source.endswith(f" on {scan.day}")


def order_of(scan: CandidatesScanned, target: Target) -> str:
    """Name the source and its order, as in "search for 'sky', newest first"."""
    if scan.ranking and not scan.ranking.fault:
        return f"{words.source(scan.source)}, {learnt_order(scan.ranking)}"
    unlearnt = ", as the verdicts could not be read" if scan.ranking else ""
    return _usual_order(scan, target) + unlearnt


def _usual_order(scan: CandidatesScanned, target: Target) -> str:
    source = words.source(scan.source)
    if target.random and scan.source != NAMED:
        return f"{source}, then shuffled"
    if is_by_score(scan, target):
        return f"{source}, by score"
    is_search = scan.source.startswith("search for ")
    if is_search and target.candidate_selection.preferred_tags:
        return f"{source}, with preferred tags ahead on each page"
    return source


def reasons(scan: CandidatesScanned, target: Target, limit: int) -> list[str]:
    """Say for each candidate why it met its fate."""
    settings = {rule: _setting(rule, target) for rule in {each.rule for each in scan.candidates}}
    said, picks = [], 0
    for each in scan.candidates:
        if each.fate == "picked" and scan.source == NAMED:
            said.append("only blocks and the R-18 rule apply to a work that is sent by hand")
        elif each.fate == "picked":
            picks += 1
            place = f"the {_ordinal(picks)} usable work in this order"
            said.append(f"it was {place}, and the limit is {limit}")
        elif each.why == NOT_NEEDED:
            enough = f"the limit of {limit} was" if picks == limit else "enough picks were"
            said.append(f"{enough} reached before its turn")
        elif each.is_taken:  # earlier releases recorded that it was sent, which may be untrue
            said.append(DUPLICATE.why)
        else:
            why = each.why.replace("has 1 bookmarks", "has 1 bookmark")  # as they recorded it
            said.append(f"{why} ({settings[each.rule]})" if each.rule else why)
        if each.seen_at and not each.is_taken:
            said[-1] += f"; judged as Pixiv listed it at {words.moment(each.seen_at)}"
    return said


def _setting(rule: str, target: Target) -> str:
    """Name a filter with its threshold, as in "minBookmarks is 5". A rule has its key's name."""
    keys = _KEYS_OF_RULES.get(rule, (rule,))
    shown = [f"{key} is {value}" for key in keys if (value := _value(target, key))]
    return ", ".join(shown) or rule


def _value(section: Struct, key: str) -> str | None:
    """Find a key in the target or in one of its sections. A switch has no value to show."""
    for name, its_key in zip(
        section.__struct_fields__, section.__struct_encode_fields__, strict=True
    ):
        match getattr(section, name):
            case Struct() as inner if found := _value(inner, key):
                return found
            case bool() | None | Struct():
                pass
            case value if its_key == key:
                return ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return None


def _ordinal(number: int) -> str:
    if number <= 3:
        return ("first", "second", "third")[number - 1]
    endings = {} if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{endings.get(number % 10, 'th')}"
