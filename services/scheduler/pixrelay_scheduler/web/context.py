"""What the API and the dashboard read besides the runtime."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

from psycopg.rows import DictRow

from pixrelay_scheduler.projection.database import DatabaseUnavailable
from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_scheduler.web.backtests import Backtests

_CATCH_UP_S = 10


@dataclass(frozen=True, kw_only=True)
class Admin:
    """The sources of the endpoints and pages behind the admin token."""

    query: Query
    history: SelectionHistory
    log_directory: Path
    backtests: Backtests = field(default_factory=Backtests)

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
