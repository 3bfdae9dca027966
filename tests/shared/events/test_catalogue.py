"""The catalogue is the one list of events, and mypy holds the rest of the code to it."""

import shutil
import subprocess
import sys
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import pytest

from pixrelay_shared import events
from pixrelay_shared.eventlog import records
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.events.catalogue import EVENT_TYPES, TYPES_BY_KIND
from pixrelay_shared.events.supply import SupplyRecovered

NEW_EVENT = """
class SupplyTripled(Event, frozen=True):
    stored_as: ClassVar[str] = "pixrelay.SupplyTripled.v1"
"""
APPENDS_IT = """
from pixrelay_shared.eventlog.log import EventLog, append_once
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import descriptions, supply

async def append(log: EventLog) -> None:
    await append_once(log, "supply.art", supply.SupplyTripled(), Cause("test"))
"""


def test_it_lists_every_event_class_under_a_name_of_its_own():
    modules = [import_module(f"{events.__name__}.{m.name}") for m in iter_modules(events.__path__)]
    classes = (each for module in modules for each in vars(module).values())

    defined = {each for each in classes if isinstance(each, type) and "stored_as" in vars(each)}

    assert defined == set(EVENT_TYPES.values())


@pytest.mark.parametrize("kind", sorted(TYPES_BY_KIND))
def test_an_event_is_unreadable_on_any_other_kind_of_subject(kind):
    event, subject = SupplyRecovered(target_id="art"), f"{kind}.art"
    envelope = {"event_id": "1", "source": "/test", "time": datetime.now(UTC)}
    raw = records.encode(event, subject=subject, cause=records.Cause("test"), **envelope)

    decoded = records.decode(1, subject, raw).event

    misplaced = Unreadable(f"{event.stored_as} does not belong on this subject")
    assert decoded == (event if kind == "supply" else misplaced)


@pytest.mark.slow
def test_mypy_reports_a_new_event_that_the_catalogue_and_then_the_descriptions_miss(tmp_path):
    copy = shutil.copytree(Path(events.__file__).parents[1], tmp_path / "pixrelay_shared")
    with (copy / "events/supply.py").open("a") as module:
        module.write(NEW_EVENT)
    (tmp_path / "handler.py").write_text(APPENDS_IT)

    def files_with_errors():
        command = [sys.executable, "-m", "mypy", "--strict", "handler.py"]
        output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
        return {line.partition(":")[0] for line in output.splitlines() if ": error:" in line}

    assert files_with_errors() == {"handler.py"}

    catalogue = copy / "events/catalogue.py"
    listed = "supply.SupplyRecovered | supply.SupplyTripled"
    catalogue.write_text(catalogue.read_text().replace("supply.SupplyRecovered", listed))

    assert files_with_errors() == {"pixrelay_shared/events/descriptions.py"}
