"""Names a filter's value that the config lacks, so that a typo does not pass for an empty list."""

from collections.abc import Collection
from difflib import get_close_matches

from pixrelay_shared.config import Config


def unknown_names(config: Config, *, target: str | None, route: str | None = None) -> list[str]:
    """Return a sentence for each. It is no error, since the log outlives a target or a route."""
    if not config.targets:  # a command that was given only the servers
        return []
    asked = (("target", target, config.targets_of(None)), ("route", route, config.delivery.targets))
    return [
        _unknown(kind, name, known) for kind, name, known in asked if name and name not in known
    ]


def _unknown(kind: str, name: str, known: Collection[str]) -> str:
    near = get_close_matches(name[:200], known, n=1)
    return f"The config has no {kind} {name[:200]!r}." + (
        f" Did you mean {near[0]}?" if near else ""
    )
