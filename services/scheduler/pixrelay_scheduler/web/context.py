"""What the API and the dashboard read besides the runtime."""

from dataclasses import dataclass
from pathlib import Path

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.selection.history import SelectionHistory


@dataclass(frozen=True, kw_only=True)
class Admin:
    """The sources of the endpoints and pages behind the admin token."""

    query: Query
    history: SelectionHistory
    log_directory: Path
