"""What a command loads, which is most of the time that it takes and of a service's memory."""

import subprocess
import sys

import pytest

from pixrelay.main import _COMMANDS
from tests.support.task_faults import LIST_MODULES_AT_EXIT, with_code

ON_DEMAND = {"PIL", "apprise", "jinja2", "prometheus_client", "pygments"}
SERVING = {"faststream", "litestar", "pydantic", "uvicorn", "pixrelay_scheduler.backtest.run"}
SENDING = {"httpx", "pixrelay_delivery", "pixrelay_scheduler.pixiv.session"}
LISTINGS = ("slots", "works", "deliveries", "schedules", "blocks", "subscriptions", "events")
LISTINGS += ("explain", "stats", "supply", "taste", "audit", "replay")


def modules_in(output):
    return set(output.rpartition("modules:")[2].split())


def loaded_by(code):
    command = [sys.executable, "-c", f"{code}\nimport sys\nprint('modules:', *sys.modules)"]
    return modules_in(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def importing(*commands):
    modules = {_COMMANDS[each][0].partition(":")[0] for each in commands}
    return "\n".join(f"import pixrelay.commands.{each}" for each in modules)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        (
            "from pixrelay.main import main; main(['--help'])",
            {"pixrelay.commands", "asyncio", "markdown_it", "importlib.metadata"},
        ),
        (importing(*LISTINGS), SERVING | SENDING | {"PIL", "jinja2", "yaml"}),
        (importing("errors", "download", "login", "alerts"), SERVING | {"PIL", "jinja2"}),
        (importing("run", "send", "backup"), {"litestar", "PIL", "jinja2"}),
    ],
    ids=["help", "listings", "clients", "one-off services"],
)
def test_a_command_loads_nothing_heavy_that_it_has_no_use_for(code, unwanted):
    loaded = loaded_by(code)

    assert "pixrelay" in loaded
    assert loaded & unwanted == set()


def test_an_idle_service_loads_nothing_that_waits_for_its_first_use(deployment, receiver, tmp_path):
    deployment.configure(receiver.route())
    up = deployment.start("up", env=with_code(tmp_path, LIST_MODULES_AT_EXIT))

    up.stop()

    loaded = modules_in(up.output)
    unused = {"rich", "pydantic.v1"}
    assert "litestar" in loaded
    assert loaded & (ON_DEMAND | unused) == set()


def test_with_a_token_the_templates_are_loaded_ahead(deployment, receiver, tmp_path):
    deployment.configure(receiver.route())
    env = with_code(tmp_path, LIST_MODULES_AT_EXIT) | {"PIXRELAY_READ_TOKEN": "a-token"}
    scheduler = deployment.start("scheduler", env=env)

    scheduler.stop()

    assert "jinja2" in modules_in(scheduler.output)
