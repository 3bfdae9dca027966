"""Builds the names of subjects. A subject is one aggregate, and the unit that a fence covers.

Names here omit the namespace, which the log adds. An event's type is never part of its subject: two
types on two subjects could not fence each other.
"""

import re
from datetime import datetime
from functools import lru_cache
from hashlib import sha256
from urllib.parse import quote

ROUTES = "routes.directory"
RETIREMENTS = "routes.retired.>"
IMPORTS = "import.pixivflow"
BLOCKS = "block.list"
SEALS = "seal.daily"

_LONGEST_TOKEN = 160
_PLAIN = re.compile(rf"[A-Za-z0-9_%-]{{1,{_LONGEST_TOKEN}}}")


@lru_cache(maxsize=256)  # a handler names the same subjects again and again
def token(text: str) -> str:
    """Encode any text as one subject token. Different texts give different tokens."""
    # Between the servers of a cluster, a delivery is addressed as REPLY@SUBJECT and split at the
    # last "@". One in the subject would garble both.
    if _PLAIN.fullmatch(plain := text.replace("@", "%40")) and "%" not in text:
        return plain
    raw = text.encode(errors="surrogatepass")
    # `quote` spares the dot, which splits subjects, and the tilde, which marks a digest below.
    encoded = quote(raw, safe="").replace(".", "%2E").replace("~", "%7E")
    if len(encoded) > _LONGEST_TOKEN:
        return f"{encoded[:64]}~{sha256(raw).hexdigest()}"
    return encoded or "%"


def join(kind: str, *ids: str | int) -> str:
    return ".".join([kind, *(token(str(part)) for part in ids)])


def under(kind: str, *ids: str | int) -> str:
    """Return the filter for every subject that starts with these tokens."""
    return f"{join(kind, *ids)}.>"


def slot(slot_id: str) -> str:
    return join("slot", slot_id)


def run(slot_id: str, pass_number: int) -> str:
    return join("run", slot_id, pass_number)


def scan(slot_id: str, target_id: str, stage: int) -> str:
    return join("scan", slot_id, target_id, stage)


def feed(target_id: str, mode: str, work_type: str) -> str:
    return join("feed", target_id, mode, work_type)


def work(route: str, work_type: str, work_id: int) -> str:
    return join("work", route, work_type, work_id)


def tags(work_type: str, topic: str, sample: str) -> str:
    return join("tags", work_type, topic, sample)


def language(novel_id: int) -> str:
    return join("language", novel_id)


def lookalike(illustration_id: int) -> str:
    return join("lookalike", illustration_id)


def settings(digest: str) -> str:
    return join("settings", digest)


def supply(target_id: str) -> str:
    return join("supply", target_id)


def generator(illustration_id: int) -> str:
    return join("generator", illustration_id)


def imported_work(work_type: str, work_id: int) -> str:
    return join("history", "work", work_type, work_id)


def imported_slot(slot_id: str) -> str:
    return join("history", "slot", slot_id)


def job(kind: str, key: str) -> str:
    return join("job", kind, key.lower())


def schedule(schedule_id: str) -> str:
    return join("schedule", schedule_id)


def clock(schedule_id: str, cron: str, timezone: str) -> str:
    """Name the clock of one cron and zone, since replicas may run a schedule by different ones."""
    return join("clock", schedule_id, sha256(f"{cron} {timezone}".encode()).hexdigest()[:12])


def single_clock(schedule_id: str) -> str:
    """Name the one clock that version 0.1.0 kept for a schedule. It is only read."""
    return join("clock", schedule_id)


def route(name: str, lane: str) -> str:
    return join("route", name, lane)


def retirement(name: str, duty: str, through: int) -> str:
    return join("routes", "retired", name, duty, through)


def pace(key: str) -> str:
    """Name a route's or a chat's pace by too few bits to reveal a secret in its key."""
    return join("routes", "pace", sha256(key.encode(errors="surrogatepass")).hexdigest()[:10])


def subscription(subscription_id: str) -> str:
    return join("subscription", subscription_id)


def outcome(schedule_id: str, slot_id: str) -> str:
    return join("outcome", schedule_id, slot_id)


def settled(route: str, slot_id: str, target_id: str, item: str, number: int) -> str:
    return join("settled", route, slot_id, target_id, item, number)


def verdict(route: str, slot_id: str, target_id: str, item: str) -> str:
    return join("verdict", route, slot_id, target_id, item)


def restore(at: datetime) -> str:
    return join("restore", f"{at:%Y%m%dT%H%M%S%f}")


def error(key: str) -> str:
    return join("error", key)


def matches(pattern: str, subject: str) -> bool:
    """Whether `subject` falls under a filter with NATS's `*` and `>` wildcards."""
    return _compiled(pattern).fullmatch(subject) is not None


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> re.Pattern[str]:
    tokens = pattern.split(".")
    parts = ["[^.]*" if token == "*" else re.escape(token) for token in tokens]
    if tokens[-1] == ">":
        parts[-1] = ".*"
    return re.compile(r"\.".join(parts), re.DOTALL)
