"""Finds the target that an operator names."""

from pixrelay_shared.config import Config, Target
from pixrelay_shared.config.problems import did_you_mean, quoted
from pixrelay_shared.errors import UsageError


def find_target(config: Config, id: str) -> Target:
    targets = config.targets_of(None)
    if id not in targets:
        raise UsageError(
            f"there is no target {quoted(id)}{did_you_mean(id, targets)}",
            remedy=f"The config has: {', '.join(targets) or 'none'}.",
        )
    return targets[id]
