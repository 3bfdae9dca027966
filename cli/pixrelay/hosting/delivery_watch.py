"""Warns a scheduler that runs alone while no delivery service sends what it picks.

PixivFlow's `scheduler` command is its whole daemon, so people who move over start only that.
"""

from dataclasses import dataclass

import structlog
from nats.aio.client import Client

from pixrelay_shared.jetstream.presence import is_running
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

CHECK_S = 10


@dataclass
class DeliveryWatch:
    """Logs once when the delivery service is missing, and once when it is back."""

    runtime: Runtime
    client: Client
    namespace: str
    _misses: int = 0

    async def check(self) -> None:
        """Call it every `CHECK_S`. One miss is let pass, since the services start side by side."""
        is_needed = any(target.routes for target in self.runtime.config.targets)
        if not is_needed:
            self._misses = 0
        elif await is_running(self.client, self.namespace, "delivery"):
            if self._misses > 1:
                logger.info("a delivery service is running")
            self._misses = 0
        else:
            self._misses += 1
            if self._misses == 2:
                logger.warning(
                    "no delivery service is running, so works are picked but not sent",
                    remedy="Start `pixrelay delivery` too, or run `pixrelay up`, which is both. "
                    "The works wait for it.",
                )
