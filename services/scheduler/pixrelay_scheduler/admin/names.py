"""Reads the targets and the works that an operator names."""

import re

from pixrelay_shared.config import Config, Target
from pixrelay_shared.config.addresses import KIND_NAMES, parse_address
from pixrelay_shared.config.problems import did_you_mean, quoted
from pixrelay_shared.errors import UsageError
from pixrelay_shared.events.values import WorkType
from pixrelay_shared.text import normalize


def find_target(config: Config, id: str) -> Target:
    targets = config.targets_of(None)
    if id not in targets:
        raise UsageError(
            f"there is no target {quoted(id)}{did_you_mean(id, targets)}",
            remedy=f"The config has: {', '.join(targets) or 'none'}.",
        )
    return targets[id]


def parse_work(text: str) -> tuple[WorkType | None, int]:
    """Return the type and id of a work. Only an address tells the type, as the two share ids."""
    if re.fullmatch(r"[1-9][0-9]{0,17}", digits := normalize(text)):
        return None, int(digits)
    address = parse_address(text)
    if address and (address.kind == "illustration" or address.kind == "novel"):
        return address.kind, address.id
    found = f": it is the address of {KIND_NAMES[address.kind]}" if address else ""
    raise UsageError(
        f"{quoted(text)} names no work{found}",
        remedy="Give its id, or an address such as https://www.pixiv.net/artworks/123.",
    )
