"""Applies the changes that a backtest tries to what a cell ran under."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from msgspec import Struct, structs
from msgspec.structs import replace

from pixrelay_scheduler.jobs.plans import relaxed
from pixrelay_scheduler.selection.reading import SharedSettings, shared_settings
from pixrelay_shared.config import Config, Target
from pixrelay_shared.config.model import Download
from pixrelay_shared.config.reader import unwrap
from pixrelay_shared.config.section import Section
from pixrelay_shared.config.target_reader import without_ignored_keys
from pixrelay_shared.events.slot import SlotOpened

S = TypeVar("S", bound=Section)

ALL = "*"
# They judge or order what Pixiv has listed, and leave a scan's first requests as they are.
_FILTERS = {
    *("min_bookmarks", "max_page_count", "exclude_ai", "ai_metadata_check", "candidate_selection"),
    *("language_filter", "strict_language_filter", "detect_language", "language_candidate_limit"),
    *("blocklist", "near_duplicates", "learn_from_reviews", "candidate_scan_limit", "download"),
}
_OF_A_REFETCH = {
    *("candidate_scan_limit", "mode", "tag", "tag_relation", "r18", "filter_tag"),
    *("illust_id", "novel_id", "series_id", "manga_series_id", "user_id"),
}


class Settings(Struct, frozen=True):
    """All that one cell's selection reads of a config."""

    target: Target
    config: Config

    @classmethod
    def of(cls, target: Target, shared: SharedSettings, stages: int) -> Self:
        limits = Download(
            candidate_scan_limit=shared.candidate_scan_limit, max_fallback_stages=stages
        )
        config = Config(
            targets=(),
            download=limits,
            blocklist=shared.blocklist,
            near_duplicates=shared.near_duplicates,
            learn_from_reviews=shared.learn_from_reviews,
        )
        return cls(target, config)

    @property
    def stages(self) -> int:
        return max(self.config.download.max_fallback_stages, 1)

    @property
    def learns(self) -> bool:
        return self.config.learns(self.target)

    def differences(self, other: "Settings") -> set[str]:
        """Name the target's fields and the config's blocks whose effect differs."""
        found = differing(self.target, other.target) | differing(self.config, other.config)
        found.discard("learn_from_reviews")
        return found | {"learn_from_reviews"} if self.learns != other.learns else found

    def has_the_source_of(self, other: "Settings") -> bool:
        return self.differences(other) <= _FILTERS


def differing(one: S, other: S) -> set[str]:
    return {name for name in one.__struct_fields__ if getattr(one, name) != getattr(other, name)}


class Assignment(Struct, frozen=True):
    """One `KEY=VALUE`. With no `target_id`, its path starts at the top of the config."""

    target_id: str | None
    path: tuple[structs.FieldInfo, ...]
    value: object


@dataclass(frozen=True)
class Changes:
    """A whole other config, or single keys, or both. With neither, nothing changes."""

    today: Config
    other: Config | None = None
    assignments: tuple[Assignment, ...] = ()

    def applied(self, target_id: str, was: Settings) -> Settings | None:
        """Return a cell's settings in the trial, or None if the other config drops its target."""
        target, config = was.target, was.config
        if self.other:
            stages = self.other.download.max_fallback_stages
            config = Settings.of(target, shared_settings(self.other), max(stages, 1)).config
            if theirs := self.other.targets_of(None).get(target_id):
                target = _with_fixed_keys(theirs, target)
            elif target_id in self.today.targets_of(None):
                return None
        for each in self.assignments:
            if each.target_id is None:
                config = _assigned(config, each.path, each.value)
        if (assigned := self.assigned(target_id, target)) is not target:
            target = without_ignored_keys(assigned)
        return Settings(target, config)

    def assigned(self, target_id: str, target: Target) -> Target:
        """Set the target's own keys, those that it ignores included."""
        for each in self.assignments:
            if each.target_id in (ALL, target_id):
                target = _assigned(target, each.path, each.value)
        return target

    def applied_to_a_job(
        self, target_id: str, was: Settings, usual: Target, slot: SlotOpened
    ) -> Settings | None:
        """Keep what a refetch or a recovery asked for, which is how it differs from `usual`."""
        is_relaxed = bool(slot.request and slot.request.retry_mode == "relaxed")
        if is_relaxed and relaxed(usual) == was.target:
            now = self.applied(target_id, replace(was, target=usual))
            return now and replace(now, target=relaxed(now.target))
        now = self.applied(target_id, was)
        if now is None or slot.kind != "refetch":
            return now
        asked = {k: getattr(was.target, k) for k in differing(usual, was.target) & _OF_A_REFETCH}
        download = replace(now.config.download, max_fallback_stages=was.stages)
        return Settings(replace(now.target, **asked), replace(now.config, download=download))


def _assigned(block: S, path: Sequence[structs.FieldInfo], value: object) -> S:
    field, *rest = path
    if rest:
        kind = block_of(field)
        assert kind, "only a block has keys beneath it"
        value = _assigned(getattr(block, field.name) or kind(), rest, value)
    return replace(block, **{field.name: value})


def _with_fixed_keys(target: Target, was: Target) -> Target:
    kept: dict[str, Any] = {
        name: getattr(was, name) for name in ("id", "delivery", "storage_mode", "supply_forecast")
    }
    policy = replace(target.no_match_policy, notify=was.no_match_policy.notify)
    return replace(target, no_match_policy=policy, **kept)


def block_of(field: structs.FieldInfo) -> type[Section] | None:
    kind = unwrap(field.type)[0]
    return kind if isinstance(kind, type) and issubclass(kind, Section) else None
