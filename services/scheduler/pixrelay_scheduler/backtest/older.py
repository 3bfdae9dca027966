"""Replays the scans of version 0.1.0, which kept their candidates but not Pixiv's pages.

The real sources say which pools a cell asks for, and with what limits. The recorded candidates
then fill those pools, so only keys that leave a pool's contents alone can be tried.
"""

from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import replace as with_fields
from itertools import islice

from msgspec.structs import replace

from pixrelay_scheduler.backtest.changes import Settings, differing
from pixrelay_scheduler.backtest.facts import Facts
from pixrelay_scheduler.backtest.ledger import Ledger
from pixrelay_scheduler.backtest.past import PastCell, picks_of
from pixrelay_scheduler.backtest.recording import RecordedPixiv, Unknowable
from pixrelay_scheduler.backtest.replay import Replay
from pixrelay_scheduler.pixiv.models import DECLARED_AI, Listing, Malformed, Work
from pixrelay_scheduler.pixiv.session import Recall
from pixrelay_scheduler.selection import rules
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.reading import SharedSettings, shared_settings, unpack
from pixrelay_scheduler.selection.sources import pools
from pixrelay_scheduler.selection.sources.pool import Page, Pool
from pixrelay_scheduler.slots.plan import limit_of, target_of
from pixrelay_scheduler.system_errors.skips import Skip
from pixrelay_shared.config import Blocklist, Config, Target
from pixrelay_shared.config.reader import keys_of
from pixrelay_shared.config.targets import LearnFromReviews
from pixrelay_shared.events.scan import Candidate, Reading
from pixrelay_shared.events.values import WorkType

_PAGE = 30
_SMALL_LIMIT = 5  # up to here, a source reads equally far whatever the limit
_FREE_FIELDS = {
    *("min_bookmarks", "blocklist", "learn_from_reviews", "no_match_policy", "near_duplicates"),
    *("ai_metadata_check", "language_filter", "strict_language_filter", "download"),
}
_ENTRIES = ("artists", "tags", "title_words", "works")
_BANS = ("blocklist.artists", "blocklist.tags", "blocklist.titleWords", "blocklist.works")
_SET_ASIDE = (rules.RELEVANCE_RULE, "excludeAI", "requiredTags")
_KEYS = {field.name: key for key, field in keys_of(Target).items()}


async def older_replay(
    past: PastCell, was: Settings, now: Settings, real: Ledger, trial: Ledger, facts: Facts
) -> Replay:
    """Prepare a cell's replay, once today's rules have proved to give its real picks.

    The proof also shows which lists had come to their end.
    """
    proof = Replay(past, _without_bans(was, was), real, facts)
    proof.sources = recorded = _RecordedPools(past, was.target, ended=None)
    await proof.advance()
    replay = Replay(past, _without_bans(now, was), trial, facts)
    replay.sources = _RecordedPools(past, now.target, ended=recorded.reached_ends)
    if key := _unserved_key(was, now):
        replay.stop(f"0.1.0 did not record enough of this scan to try another {key}")
    elif proof.has_stopped or set(picks_of(proof.state)) != set(picks_of(past.state)):
        replay.stop("0.1.0 ran this scan under rules or shared settings that the log lacks")
    elif now.learns:
        replay.doubt("0.1.0 did not record the works' pages, by which the learnt order goes too")
    elif now.target.candidate_selection.match_translated_names and now != was:
        replay.doubt("0.1.0 did not record the translations of tags")
    return replay


def likely_settings(past: PastCell, today: Config) -> SharedSettings:
    """Stand in for shared settings that are not recorded: today's, unless the cell shows others."""
    near, stored = today.near_duplicates, [pick.stored for pick in past.state.picks if pick.stored]
    if any(each.rule == "nearDuplicates" for each in past.fates().values()):
        near = replace(near, enabled=True)
    elif stored:
        near = replace(near, enabled=any(each.parcel.picture_hash for each in stored))
    is_own = target_of(past.state.plan).learn_from_reviews.enabled
    has_learnt = any(scan.ranking for _, scan in past.scans)
    learning = LearnFromReviews(enabled=has_learnt and not is_own)
    return replace(shared_settings(today), near_duplicates=near, learn_from_reviews=learning)


def only_adds_bans(was: Settings, now: Settings) -> bool:
    """Tell whether every entry of the blocklists still stands."""
    before, after = _entries(was), _entries(now)
    return all(before[kind] <= after[kind] for kind in _ENTRIES)


def _entries(settings: Settings) -> dict[str, set[str]]:
    lists = settings.config.blocklist, settings.target.blocklist
    return {kind: {e for each in lists for e in getattr(each, kind)} for kind in _ENTRIES}


def _unserved_key(was: Settings, now: Settings) -> str | None:
    changed = was.differences(now) - _FREE_FIELDS
    one, other = was.target, now.target
    if not one.random and max(limit_of(one), limit_of(other)) <= _SMALL_LIMIT:
        changed -= {"limit", "candidate_scan_limit"}
    if one.topic_profile and other.topic_profile:
        if differing(one.topic_profile, other.topic_profile) <= {"inventory", "strategy"}:
            changed.discard("topic_profile")
    elif not ((p := one.topic_profile or other.topic_profile) and (p.primary or p.related)):
        changed.discard("topic_profile")
    if was.learns and not now.learns:  # its candidates are recorded in the learnt order
        changed.add("learn_from_reviews")
    if not only_adds_bans(was, now) or _entries(was)["tags"] != _entries(now)["tags"]:
        changed.add("blocklist")
    return _KEYS[min(changed)] if changed else None


def _without_bans(settings: Settings, was: Settings) -> Settings:
    """Leave out today's shared blocklist. The recorded fates tell what it held at the time."""
    today, own = was.config.blocklist, settings.config.blocklist
    added = {k: tuple(e for e in getattr(own, k) if e not in getattr(today, k)) for k in _ENTRIES}
    blocklist = Blocklist(artist_cooldown_days=own.artist_cooldown_days, **added)
    # The candidates are recorded as they were shuffled.
    target = replace(settings.target, random=False)
    return Settings(target, replace(settings.config, blocklist=blocklist))


class _RecordedPools:
    """Fills a replay's pools with the recorded candidates.

    With no `ended`, it takes every list to be whole.
    """

    def __init__(self, past: PastCell, target: Target, ended: set[str] | None) -> None:
        self.reached_ends: set[str] = set()
        self._target, self._ended = target, ended
        self._candidates: dict[str, dict[int, Candidate]] = {}
        for _, scan in past.scans:
            known = self._candidates.setdefault(scan.source, {})
            known |= {each.work.id: each for each in scan.candidates if each.work.id not in known}

    async def __call__(self, replay: Replay, context: ScanContext) -> AsyncIterator[Pool]:
        blank = _BlankPixiv(replay, set(self._candidates))
        async for pool in pools(with_fields(context, target=self._target, pixiv=blank)):
            if not pool.reserved and pool.source != "the reserve" and self._target.source != "work":
                if pool.source not in self._candidates:
                    raise Unknowable(f"the slot never read {pool.source}")
                pool.pages = self._pages(replay, pool.source)
            yield pool

    async def _pages(self, replay: Replay, source: str) -> AsyncIterator[Page]:
        target, recorded = self._target, self._candidates[source].values()
        is_topic = target.source == "topic"
        left = (each for each in recorded if not (is_topic and each.rule in _SET_ASIDE))
        is_one_page = is_topic or bool(target.source == "ranking" and target.filter_tag)
        while page := list(islice(left, None if is_one_page else _PAGE)):
            standing = [(each, _standing_skip(each)) for each in page]
            yield Page(
                tuple(self._work(replay, each) for each, skip in standing if not skip),
                tuple((each.work, skip) for each, skip in standing if skip),
            )
        self.reached_ends.add(source)
        if not (is_one_page or self._ended is None or source in self._ended):
            raise Unknowable(f"the slot never fetched the next page of the {source}")

    def _work(self, replay: Replay, each: Candidate) -> Work:
        """Rebuild a work. Of the facts that were not recorded, its fate gives away some."""
        target, work = self._target, unpack(each.work, Reading())
        # Only the first rule that objects is recorded, so the later ones were never asked.
        if each.rule == "minBookmarks" and target.exclude_ai:
            replay.unsure[work.id] = f"0.1.0 did not record whether {work.id} is made with AI"
        if target.max_page_count and work.id not in replay.past.slot.faults:
            replay.unsure[work.id] = f"0.1.0 did not record the pages of {work.id}"
        ai_type = DECLARED_AI if each.rule == "excludeAI" else 0
        return replace(work, is_manga=each.rule == "includeManga", ai_type=ai_type)


def _standing_skip(each: Candidate) -> Skip | None:
    """Return a skip that no key which may be tried can undo, and that uses up no limit."""
    is_ban = each.rule in (*_BANS, "r18", "tag", rules.JOB_RULE)
    if each.fate == "filtered" and is_ban:
        return Skip(each.fate, each.why, each.rule, free=True)
    if each.fate == "invalid_metadata":
        return Skip(each.fate, each.why, free=True)
    return rules.HIDDEN if each.why == rules.HIDDEN.why else None


class _BlankPixiv(RecordedPixiv):
    """Lists nothing, so that a source only works out its pool's name and limits."""

    def __init__(self, replay: Replay, sources: set[str]) -> None:
        past = replay.past
        super().__init__(past.slot.recording, past.start.now, replay.detail, with_r18=False)
        self._sources = sources

    async def is_premium(self) -> bool:
        return True

    async def _pages(
        self,
        type: WorkType,
        path: str,
        query: Mapping[str, object],
        keep: Callable[[Listing], bool] = lambda _: True,
        recall: Recall | None = None,
    ) -> AsyncIterator[Listing]:
        # A source passes over an empty ranking as one that is not out yet.
        if "mode" in query and f"{query['mode']} ranking of {query['date']}" in self._sources:
            yield Listing(malformed=(Malformed(None, "it stands for the recorded page"),))
