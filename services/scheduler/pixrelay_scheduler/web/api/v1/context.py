"""Gives each handler the runtime and the tables, and cuts its rows to a page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from litestar.di import NamedDependency
from msgspec import Struct

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_scheduler.web.backtests import Backtests
from pixrelay_scheduler.web.first_reading import FirstReading
from pixrelay_shared.runtime import Runtime

T = TypeVar("T")


@dataclass(frozen=True)
class Sources:
    """What the handlers read from and write to."""

    runtime: Runtime
    query: Query
    history: SelectionHistory
    backtests: Backtests
    first_reading: FirstReading


Api = NamedDependency[Sources]


class Page(Struct, frozen=True):
    """Part of a list. `next_cursor` is null on the last page."""

    next_cursor: int | None


def cut(rows: list[T], limit: int, key: Callable[[T], int]) -> tuple[int | None, list[T]]:
    """Return the next cursor and the page, given rows that were read with `limit + 1`."""
    return key(rows[limit - 1]) if len(rows) > limit else None, rows[:limit]
