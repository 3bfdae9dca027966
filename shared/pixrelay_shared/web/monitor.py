"""What a process knows of its own health, for the probes and the alerts."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pixrelay_shared.errors import PixrelayError

if TYPE_CHECKING:
    from litestar.types import Guard


@dataclass(frozen=True, kw_only=True)
class Monitor:
    """The sources of a process's `/health`, `/ready` and `/metrics`."""

    faults: Callable[[], list[str]]
    """Lists what only a restart can mend. Callers without a token see it."""
    check: Callable[[], Awaitable[object]]
    """Raises a `PixrelayError` while the service cannot do its work."""
    scrape: Callable[[], Awaitable[bytes]]
    guard: "Guard"
    """Protects `/metrics`."""


class NotConsuming(PixrelayError):
    """Some consumers have stopped, so the service is not ready."""

    def __init__(self, stalled: Mapping[str, str]) -> None:
        super().__init__(f"these consumers have stopped: {', '.join(stalled)}")
        self.stalled = dict(stalled)
