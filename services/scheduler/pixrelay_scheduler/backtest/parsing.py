"""Reads the `KEY=VALUE` changes that a backtest tries, as people type them."""

import re
from collections.abc import Sequence
from typing import get_origin
from unicodedata import normalize

from msgspec import DecodeError, json, structs
from msgspec.structs import replace

from pixrelay_scheduler.backtest.changes import ALL, Assignment, Changes, block_of
from pixrelay_shared.config import Config, Target
from pixrelay_shared.config.checks import check
from pixrelay_shared.config.problems import Findings, did_you_mean, quoted
from pixrelay_shared.config.reader import Reader, keys_of, unwrap
from pixrelay_shared.config.section import Section
from pixrelay_shared.config.target_reader import ignored_keys, without_ignored_keys
from pixrelay_shared.errors import UsageError
from pixrelay_shared.text import printable

MOST_CHANGES = 50
LONGEST_CHANGE = 2000

_QUOTES = "\"'\u2018\u2019\u201c\u201d"  # a phone's keyboard curls them
_EXAMPLE = "targets.landscape.minBookmarks=500"
_TOGETHER = "Change the keys that depend on each other together."
_SHARED_KEYS = (
    *("blocklist", "nearDuplicates", "learnFromReviews"),
    *("download.candidateScanLimit", "download.maxFallbackStages"),
)
# Where works go, and who is told, stays as it was.
_FIXED_KEYS = ("id", "type", "delivery", "storageMode", "supplyForecast", "noMatchPolicy.notify")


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


def _read(text: str, config: Config) -> Assignment:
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
        if target_id not in (*ids, ALL):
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
    return Assignment(target_id, path, _value(key, section, path[-1], value.strip()))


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
        parent, block = block, block_of(known[name])
    if block:
        raise _refused(key, "it is a block", f"Add one of its keys: {', '.join(keys_of(block))}.")
    return tuple(path), parent


def _value(key: str, section: type[Section], field: structs.FieldInfo, text: str) -> object:
    kind, _, is_optional = unwrap(field.type)
    raw: object = text
    if text == "null":
        return field.default
    if get_origin(kind) is tuple:
        items = re.split("[,，、]", text[1:-1] if re.fullmatch(r"\[[^][]*]", text) else text)
        raw = [each.strip().strip(_QUOTES) for each in items if each.strip()]
    if text.startswith(("[", '"')):
        try:
            raw = json.decode(text)
        except DecodeError as error:
            if re.match(r'\[\s*"', text):  # otherwise a shell has taken the quotes off its items
                raise _refused(key, str(error), 'Write a list as a,b or ["a", "b"].') from None
    if not text and not is_optional and get_origin(kind) is not tuple:
        raise _refused(key, "it has no value", "Give one, or null for its default.")
    findings = Findings()
    given = {field.encode_name: raw} | ({"type": "illustration"} if section is Target else {})
    read = Reader(findings).section(section, given, "")
    for problem in (*findings.errors.values(), *findings.warnings):
        raise _refused(key, f"it {problem.message.split('; the default')[0]}")
    return getattr(read, field.name)


def _check_together(config: Config, assignments: tuple[Assignment, ...]) -> None:
    changes = Changes(config, None, assignments)
    targets = {id: changes.assigned(id, each) for id, each in config.targets_of(None).items()}
    for each in assignments:
        field = each.path[0]
        named = [target for id, target in targets.items() if each.target_id in (ALL, id)]
        whys = [getattr(t, field.name) and ignored_keys(t).get(field.encode_name) for t in named]
        if whys and all(whys):
            key = f"targets.{each.target_id}.{field.encode_name}"
            raise _refused(key, f"it is ignored {whys[0]}", _TOGETHER)
    before, after = Findings(), Findings()
    check(config, before)
    check(replace(config, targets=tuple(map(without_ignored_keys, targets.values()))), after)
    warnings = (each for each in after.warnings if each not in before.warnings)
    if problems := [str(each) for each in (*after.errors.values(), *warnings)]:
        raise UsageError(
            f"the changes make the config invalid: {'; '.join(problems)}", remedy=_TOGETHER
        )


def _is_under(names: Sequence[str], keys: Sequence[str]) -> bool:
    return any(f"{'.'.join(names)}.".startswith(f"{key}.") for key in keys)


def _refused(key: str, problem: str, remedy: str = "") -> UsageError:
    return UsageError(
        printable(f"cannot set {key[:200]}: {problem}"),
        remedy=printable(remedy) or f"Write a change as in {_EXAMPLE}.",
    )
