"""Reads a config's targets: it fills in `targetDefaults`, and drops ids that have no effect."""

from typing import TypeVar

from msgspec.structs import replace

from pixrelay_shared.config.model import Config
from pixrelay_shared.config.problems import Findings, did_you_mean
from pixrelay_shared.config.reader import Reader, keys_of
from pixrelay_shared.config.section import Section
from pixrelay_shared.config.targets import Target, TargetDelivery

S = TypeVar("S", bound=Section)

_DEFAULTS = "targetDefaults"
_KEYS_OF_MODES = {
    "userIds": "artists",
    "bookmarkLabel": "bookmarks",
    "privateBookmarks": "bookmarks",
    "relatedTo": "related",
}


class TargetReader(Reader):
    """Reads the whole config. A mistake in the defaults is reported once, where it was written."""

    def __init__(self, findings: Findings, defaults: object) -> None:
        super().__init__(findings)
        given = {} if defaults is None else self._block(defaults, _DEFAULTS)
        if given.pop("id", None) is not None:
            findings.error(f"{_DEFAULTS}.id", "cannot be shared; give each target its own")
        self._has_type = "type" in given
        self._defaults = super().section(Target, {"type": "illustration"} | given, _DEFAULTS)

    def section(self, section: type[S], raw: object, path: str) -> S:
        if section is not Target or not isinstance(raw, dict):
            return super().section(section, raw, path)
        if self._has_type and raw.get("type") is None:
            raw["type"] = self._defaults.type or "illustration"
        target = _filled_in(super().section(Target, raw, path), raw, self._defaults)
        for key, why in ignored_keys(target).items():
            if key in raw and getattr(target, keys_of(Target)[key].name):
                self.findings.warn(f"{path}.{key}", f"is ignored {why}")
        return without_ignored_keys(target)  # type: ignore[return-value]

    def _unknown_key(self, section: type[Section], key: str, path: str) -> None:
        if section is Config and key in keys_of(Target):
            where = "a target" if key == "id" else f"a target, or in {_DEFAULTS} for all of them"
            self.findings.warn(path, f"is a target's key, and is ignored here; put it in {where}")
        elif section is Config and (hint := did_you_mean(key, [_DEFAULTS])):
            self.findings.warn(path, f"unknown key, ignored{hint}")
        else:
            super()._unknown_key(section, key, path)


def _filled_in(own: S, raw: dict[str, object], defaults: S) -> S:
    """Take from `defaults` each key that `raw` lacks. Blocks are merged, and lists are not."""
    given = set(raw)
    if isinstance(own, TargetDelivery) and given & {"target", "targets"}:
        given |= {"target", "targets"}  # two spellings of one choice
    values = {}
    for key, field in keys_of(type(own)).items():
        value, default = getattr(own, field.name), getattr(defaults, field.name)
        if key not in given:
            values[field.name] = default
        elif isinstance(block := raw.get(key), dict) and isinstance(default, Section):
            values[field.name] = _filled_in(value, block, default)
        elif isinstance(block, dict) and isinstance(default, dict):
            values[field.name] = {k: v for k, v in default.items() if k not in block} | value
    return replace(own, **values)


def without_ignored_keys(target: Target) -> Target:
    fields = (keys_of(Target)[key] for key in ignored_keys(target))
    return replace(target, **{field.name: field.default for field in fields})


def ignored_keys(target: Target) -> dict[str, str]:
    """Return the keys that would name something unrelated, each with the end of its warning."""
    ignored = {
        key: f'without "mode": "{mode}"'
        for key, mode in _KEYS_OF_MODES.items()
        if target.mode != mode
    }
    if target.mode not in ("search", "ranking", "topic"):
        ids = ["illustId", "novelId", "seriesId", "mangaSeriesId"]
        ids += ["userId"] * (target.mode != "bookmarks") + ["endDate"] * target.is_feed
        ignored |= dict.fromkeys(ids, f"in {target.mode} mode")
    elif target.type == "novel":
        ignored |= dict.fromkeys(("illustId", "mangaSeriesId"), "on a novel target")
    elif target.type == "illustration":
        ignored["novelId"] = "on an illustration target"
        ignored["seriesId"] = "on an illustration target; a series of manga is mangaSeriesId"
    if target.is_feed:
        ignored["random"] = f"in {target.mode} mode, which sends the oldest first"
    if target.learn_from_reviews.enabled and not target.chooses_by_rank:
        ignored["learnFromReviews"] = "with random, or on a target that sends a list in its order"
    return ignored
