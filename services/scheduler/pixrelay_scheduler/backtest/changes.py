"""Reads the changes that a backtest tries, and applies them to what a cell ran under."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self, TypeVar, get_origin
from unicodedata import normalize

from msgspec import DecodeError, Struct, json, structs
from msgspec.structs import replace

from pixrelay_scheduler.jobs.plans import relaxed
from pixrelay_scheduler.selection.reading import SharedSettings, shared_settings
from pixrelay_shared.config import Config, Target
from pixrelay_shared.config.checks import check
from pixrelay_shared.config.model import Download
from pixrelay_shared.config.problems import Findings, did_you_mean, quoted
from pixrelay_shared.config.reader import Reader, keys_of, unwrap
from pixrelay_shared.config.section import Section
from pixrelay_shared.config.target_reader import ignored_keys
from pixrelay_shared.errors import UsageError
from pixrelay_shared.events.slot import SlotOpened
from pixrelay_shared.text import printable

S = TypeVar("S", bound=Section)

MOST_CHANGES = 50
LONGEST_CHANGE = 2000

_EXAMPLE = "targets.landscape.minBookmarks=500"
_ALL = "*"
_SHARED_KEYS = (
    *("blocklist", "nearDuplicates", "learnFromReviews"),
    *("download.candidateScanLimit", "download.maxFallbackStages"),
)
# Where works go, and who is told, stays as it was.
_FIXED_KEYS = ("id", "type", "delivery", "storageMode", "supplyForecast", "noMatchPolicy.notify")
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


class _Assignment(Struct, frozen=True):
    """One `KEY=VALUE`. With no `target_id`, its path starts at the top of the config."""

    target_id: str | None
    path: tuple[structs.FieldInfo, ...]
    value: object


@dataclass(frozen=True)
class Changes:
    """A whole other config, or single keys, or both. With neither, nothing changes."""

    today: Config
    other: Config | None = None
    assignments: tuple[_Assignment, ...] = ()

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
            elif each.target_id in (_ALL, target_id):
                target = _assigned(target, each.path, each.value)
        return Settings(target, config)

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

    def in_order(self, target_ids: Collection[str]) -> list[str]:
        """Put a slot's targets in the other config's order. One that it lacks keeps its place."""
        theirs = self.other.targets_of(None) if self.other else {}
        moved = iter([id for id in theirs if id in target_ids])
        return [next(moved) if id in theirs else id for id in target_ids]

    def new_targets(self, known: Collection[str]) -> dict[str, Target]:
        """Return the other config's targets that neither today's config nor the log knows."""
        theirs = self.other.targets_of(None) if self.other else {}
        return {id: target for id, target in theirs.items() if id not in known}

    def notes(self, known: Collection[str], shown: Iterable[str]) -> list[str]:
        """Say which changes a backtest cannot try, or could not try on the targets `shown`."""
        ours, theirs = self.today.targets_of(None), (self.other or self.today).targets_of(None)
        names_targets = any(each.target_id not in (None, _ALL) for each in self.assignments)
        notes = [
            f"{id} has left the config, so its slots keep the target's own keys of the time. "
            "Only a change of targets.* reaches those."
            for id in shown
            if (self.other or names_targets) and id not in ours and id not in theirs
        ]
        if self.other is None:
            return notes
        notes += [
            f"{id} is a new target. It has no scans, so its own picks are left out."
            for id in self.new_targets(known)
        ]
        notes += [
            f"{id} has other routes in that file. Its works count where they really went."
            for id, target in theirs.items()
            if id in ours and target.routes != ours[id].routes
        ]
        if self.other.schedules != self.today.schedules:
            notes.append("That file has other schedules. The slots are those that really ran.")
        return notes


def read_changes(today: Config, texts: Sequence[str], other: Config | None = None) -> Changes:
    """Read each `KEY=VALUE` as the config's reader would, and refuse what it only warns of."""
    if len(texts) > MOST_CHANGES or any(len(text) > LONGEST_CHANGE for text in texts):
        raise UsageError(
            f"a backtest takes up to {MOST_CHANGES} changes of {LONGEST_CHANGE} characters each",
            remedy="Put them in a copy of the config, and name that with --with.",
        )
    base = other or today
    assignments = tuple(_read(text, base) for text in texts)
    _check_together(base, assignments)
    return Changes(today, other, assignments)


def _read(text: str, config: Config) -> _Assignment:
    key, has_value, value = text.replace("＝", "=", "=" not in text).partition("=")
    key = normalize("NFKC", key).strip()
    if not (key and has_value):
        raise UsageError(
            printable(f"the change {quoted(text)} is not KEY=VALUE"),
            remedy=f"Write it as in {_EXAMPLE}.",
        )
    names, target_id = key.split("."), None
    if names[0] == "targets" and len(names) > 2:
        _, target_id, *names = names
        ids = list(config.targets_of(None))
        if target_id not in (*ids, _ALL):
            problem = f"there is no target {quoted(target_id)}{did_you_mean(target_id, ids)}"
            raise _refused(key, problem, f"The config has {', '.join(ids) or 'none'}; * is all.")
    elif names[0].startswith(("targets", "targetDefaults")) or (
        names[0] in keys_of(Target) and names[0] not in keys_of(Config)
    ):
        own = key if names[0] in keys_of(Target) else names[-1]
        own = own if own.split(".")[0] in keys_of(Target) else "KEY"
        remedy = f"Write targets.ID.{own} for one target, or targets.*.{own} for all."
        raise _refused(key, "a target's key needs the target's id", remedy)
    path, section = _path(key, names, Target if target_id else Config)
    if _is_under(names, _FIXED_KEYS) if target_id else not _is_under(names, _SHARED_KEYS):
        remedy = f"It tries a target's sources, filters and ranking, and {', '.join(_SHARED_KEYS)}."
        raise _refused(key, "a backtest cannot try this key", remedy)
    return _Assignment(target_id, path, _value(key, section, path[-1], value.strip()))


def _path(
    key: str, names: Sequence[str], root: type[Section]
) -> tuple[tuple[structs.FieldInfo, ...], type[Section]]:
    """Return the fields along a key, and the block that holds the last."""
    path: list[structs.FieldInfo] = []
    parent = root
    block: type[Section] | None = root
    for name in names:
        if block is None:
            raise _refused(key, f"{path[-1].encode_name} has no keys beneath it")
        if name not in (known := keys_of(block)):
            problem = f"there is no key {quoted(name)}{did_you_mean(name, known)}"
            raise _refused(key, problem, "docs/reference/configuration.md lists the keys.")
        path.append(known[name])
        parent, block = block, _block_of(known[name])
    if block:
        raise _refused(key, "it is a block", f"Add one of its keys: {', '.join(keys_of(block))}.")
    return tuple(path), parent


def _value(key: str, section: type[Section], field: structs.FieldInfo, text: str) -> object:
    kind, _, is_optional = unwrap(field.type)
    raw: object = text
    if text == "null":
        return field.default
    if get_origin(kind) is tuple:
        items = re.split("[,，、]", text[1:-1] if re.fullmatch(r"\[.*]", text) else text)
        raw = [each.strip().strip("\"'") for each in items if each.strip()]
    if text.startswith(("[", '"')):
        with suppress(DecodeError):  # a shell may have taken the quotes off a list's items
            raw = json.decode(text)
    if not text and not is_optional and get_origin(kind) is not tuple:
        raise _refused(key, "it has no value", "Give one, or null for its default.")
    findings = Findings()
    given = {field.encode_name: raw} | ({"type": "illustration"} if section is Target else {})
    read = Reader(findings).section(section, given, "")
    for problem in (*findings.errors.values(), *findings.warnings):
        raise _refused(key, f"it {problem.message.split('; the default')[0]}")
    return getattr(read, field.name)


def _check_together(config: Config, assignments: Sequence[_Assignment]) -> None:
    changes = Changes(config, None, tuple(assignments))
    targets = []
    for id, target in config.targets_of(None).items():
        changed = changes.applied(id, Settings(target, config))
        targets.append(changed.target if changed else target)
        ignored = ignored_keys(targets[-1])
        for field in (each.path[0] for each in assignments if each.target_id == id):
            if (why := ignored.get(field.encode_name)) and getattr(targets[-1], field.name):
                raise _refused(f"targets.{id}.{field.encode_name}", f"it is ignored {why}")
    findings = Findings()
    check(replace(config, targets=tuple(targets)), findings)
    if problems := [str(each) for each in findings.errors.values()]:
        raise UsageError(
            f"the changes make the config invalid: {'; '.join(problems)}",
            remedy="Change the keys that depend on each other together.",
        )


def _assigned(block: S, path: Sequence[structs.FieldInfo], value: object) -> S:
    field, *rest = path
    if rest:
        kind = _block_of(field)
        assert kind, "only a block has keys beneath it"
        value = _assigned(getattr(block, field.name) or kind(), rest, value)
    return replace(block, **{field.name: value})


def _with_fixed_keys(target: Target, was: Target) -> Target:
    kept: dict[str, Any] = {
        name: getattr(was, name) for name in ("id", "delivery", "storage_mode", "supply_forecast")
    }
    policy = replace(target.no_match_policy, notify=was.no_match_policy.notify)
    return replace(target, no_match_policy=policy, **kept)


def _block_of(field: structs.FieldInfo) -> type[Section] | None:
    kind = unwrap(field.type)[0]
    return kind if isinstance(kind, type) and issubclass(kind, Section) else None


def _is_under(names: Sequence[str], keys: Sequence[str]) -> bool:
    return any(f"{'.'.join(names)}.".startswith(f"{key}.") for key in keys)


def _refused(key: str, problem: str, remedy: str = "") -> UsageError:
    return UsageError(
        printable(f"cannot set {key[:200]}: {problem}"),
        remedy=printable(remedy) or f"Write a change as in {_EXAMPLE}.",
    )
