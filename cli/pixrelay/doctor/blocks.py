"""Checks that each block of an operator still binds a target."""

import shlex

from pixrelay.doctor.findings import Section
from pixrelay_shared.blocks.store import BlockStore
from pixrelay_shared.config import Config
from pixrelay_shared.eventlog.log import EventLog


async def check_blocks(section: Section, log: EventLog, config: Config) -> None:
    """Warn of a block whose target has left the config, since a renamed target loses it."""
    for block in await BlockStore(log).load():
        if block.target_id and block.target_id not in config.targets_of(None):
            lift = ["pixrelay", "unblock", block.kind, block.value, "--target", block.target_id]
            section.warn(
                f"the block of {block} binds nothing, since the config has no such target",
                f"If the target has a new id, block it for that. Then run `{shlex.join(lift)}`.",
            )
