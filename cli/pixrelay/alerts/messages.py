"""Words an alert."""

from collections.abc import Iterator
from datetime import UTC
from typing import Literal

from msgspec import Struct

from pixrelay.alerts.faults import Kind, parts_of
from pixrelay_shared.events.alert import Fault, News
from pixrelay_shared.text import count, printable

# What a fault is called when it starts, and when it is over.
_HEADLINES: dict[Kind, tuple[str, str]] = {
    "nats": ("{} cannot use NATS", "{} can use NATS again"),
    "postgres": ("PostgreSQL is away", "PostgreSQL is back"),
    "absent": ("the {} service is not running", "the {} service is running again"),
    "stuck": ("a process is stuck", "no process is stuck any more"),
    "disk": ("{} is running out of space", "{} has room again"),
    "reload": ("a changed config was refused", "no config is refused any more"),
    "token": ("Pixiv refused the token", "the Pixiv token was replaced, or works again"),
    "budget": ("the daily budget of Pixiv requests is used up", "Pixiv may be asked again"),
    "small_budget": ("the daily budget is too small", "the daily budget is enough again"),
    "stopped": ("schedule {} has stopped", "schedule {} is no longer stopped"),
    "missed": ("schedule {} missed a fire", "schedule {} is no longer behind"),
    "paused": ("{} is paused", "{} is resumed"),
    "dead": ("{} has a dead letter", "{} has no dead letter left"),
}
# Discord takes 2,000 characters, with the title.
_LONGEST_BODY_BYTES = 1600
_LONGEST_TITLE = 200


class Message(Struct, frozen=True):
    """What Apprise sends. It picks a colour or an icon by `type`."""

    title: str
    body: str
    type: Literal["info", "success", "failure"]


def compose(news: News, namespace: str) -> Message:
    """Word the news. The namespace tells deployments apart that share an alert URL."""
    starts = [headline(fault.key) for fault in news.started]
    ends = [headline(key, is_over=True) for key in news.ended]
    if len(starts) + len(ends) == 1:
        [title] = starts + ends
        body = _explain(news.started[0]) if starts else f"Over: {title}."
    else:
        title = ", ".join(_counts(len(starts), len(ends)))
        body = _digest(news, ends)
    kind: Literal["failure", "success"] = "failure" if starts else "success"
    return Message(f"{namespace}: {title}"[:_LONGEST_TITLE], body, kind)


def trial(namespace: str) -> Message:
    body = "`pixrelay alerts test` sent this. Alerts about faults will arrive in the same way."
    return Message(f"{namespace}: this is a test", body, "info")


def headline(key: str, *, is_over: bool = False) -> str:
    kind, name = parts_of(key)
    # A newer version may have told of a kind that this one does not know.
    return printable(_HEADLINES.get(kind, (key, key))[is_over].format(name))


def _counts(started: int, ended: int) -> Iterator[str]:
    if started:
        yield count(started, "new fault")
    if ended:
        yield f"{count(ended, 'fault')} over"


def _explain(fault: Fault) -> str:
    since = f"Since {fault.since.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return f"{since}: {fault.problem or headline(fault.key)}\n{fault.remedy}".strip()


def _digest(news: News, ends: list[str]) -> str:
    """List every fault, and explain the first ones for as long as there is room."""
    lines = [f"New: {headline(fault.key)}." for fault in news.started]
    lines += [f"Over: {end}." for end in ends]
    shown = len(lines)
    while shown > 1 and _size(lines[:shown]) > _LONGEST_BODY_BYTES // 2:
        shown -= 1
    if shown < len(lines):
        lines[shown:] = [f"And {len(lines) - shown} more. `pixrelay errors` lists what stands."]
    for fault in news.started:
        paragraph = f"\n{_explain(fault)}"
        if fault.problem and _size([*lines, paragraph]) <= _LONGEST_BODY_BYTES:
            lines.append(paragraph)
    return "\n".join(lines)


def _size(lines: list[str]) -> int:
    return len("\n".join(lines).encode())
