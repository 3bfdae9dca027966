"""`pixrelay slots`: what became of each occurrence."""

from typing import Literal

from cyclopts import App
from psycopg.rows import DictRow

from pixrelay.backend import with_backend
from pixrelay.output import print_json, print_table, row_limit
from pixrelay.settings import ANYWHERE, Json, Limit, Where, find_settings

app = App(name="slots", help="List slots and how they ended.")


@app.default
@app.command(name="list")
def list_slots(
    *,
    schedule: str | None = None,
    status: Literal["pending", "running", "success", "partial", "failed"] | None = None,
    limit: Limit = 50,
    json: Json = False,
    where: Where = ANYWHERE,
) -> None:
    """List slots, newest first.

    Parameters
    ----------
    schedule
        Only this schedule's.
    status
        Only those with this status.
    """
    filters = {"schedule": schedule, "status": status, "limit": row_limit(limit)}
    slots = with_backend(find_settings(where), lambda backend: backend.query("slots", **filters))
    if json:
        print_json(slots)
    else:
        print_slots(slots)


def print_slots(slots: list[DictRow]) -> None:
    rows = [
        (slot["slot_id"], slot["opened_at"], slot["status"], "\n".join(map(_cell, slot["cells"])))
        for slot in slots
    ]
    print_table(("Slot", "Opened", "Status", "Targets"), rows, empty="No slots.")


def _cell(cell: DictRow) -> str:
    works = ", ".join(map(str, cell["work_ids"] or ()))
    reason = cell["reason"] and f"({cell['reason']})"
    return " ".join(filter(None, (f"{cell['target_id']}:", cell["status"], works, reason)))
