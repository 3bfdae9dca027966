"""What the API and the dashboard read besides the runtime."""

import asyncio
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from psycopg.rows import DictRow

from pixrelay_scheduler.projection.database import DatabaseUnavailable
from pixrelay_scheduler.projection.history import ProjectedHistory
from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.web.backtests import Backtests
from pixrelay_scheduler.web.first_reading import FirstReading

_CATCH_UP_S = 10


@dataclass(frozen=True, kw_only=True)
class Admin:
    """The sources of the endpoints and pages behind the admin token."""

    query: Query
    history: ProjectedHistory
    log_directory: Path
    patience_s: float = 0.05
    """How long a request waits for long work, before it answers with the progress."""

    @cached_property
    def backtests(self) -> Backtests:
        return Backtests(self.patience_s)

    @cached_property
    def first_reading(self) -> FirstReading:
        return FirstReading(self.history, self.patience_s)

    async def aclose(self) -> None:
        """Stop the work that requests have left running."""
        await self.backtests.stop()
        await self.first_reading.stop()

    async def query_in_time(self, name: str, /, **parameters: object) -> list[DictRow]:
        """Run a statement, unless the projection takes longer to catch up than a request may."""
        try:
            async with asyncio.timeout(_CATCH_UP_S):
                return await self.query(name, **parameters)
        except TimeoutError:
            raise DatabaseUnavailable(
                f"PostgreSQL did not catch up with the log in {_CATCH_UP_S} s",
                remedy="After a rebuild or an outage this passes. Slots run and deliver meanwhile.",
            ) from None
