"""Two options for pytest: `--quick` for a run without servers, and `--no-skips` for CI."""

import re
import sys

import pytest

from tests.support.paths import OUTSIDE_DATA, ROOT

# A test is quick unless it has one of these fixtures, folders, markers or names in its body.
SERVER_FIXTURES = {"nats_url", "database_url", "embedded_deployment", "start_nats", "telepost"}
NOT_QUICK_FOLDERS = (
    "chaos",
    "cli/servers",
    "e2e",
    "packaging",
    "scheduler/web",
    "shared/jetstream",
    "shared/web",
    "simulation",
)
NOT_QUICK_MARKERS = ("slow", "outside_data", "hypothesis")  # Hypothesis marks its own tests
SERVER_STARTERS = {"TelePost", "TelePress", "open_servers"}
_STARTS_A_SERVER = re.compile(
    r"(^|/)(nats-server|postgres|initdb|chromium|confine\.py)\b(?!/)|/playwright/driver/"
    r"|pixrelay (demo|up|scheduler|delivery|run)\b"
)
_ADVICE = "a quick test has no server. Name the server's fixture as an argument, or mark it slow"


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only fast tests that need no server")
    parser.addoption("--no-skips", action="store_true", help="fail a test that skips")


def pytest_configure(config):
    if config.getoption("quick"):
        config.pluginmanager.register(Quick())
    if config.getoption("no_skips"):
        config.pluginmanager.register(NoSkips())


def pytest_runtest_setup(item):
    if item.get_closest_marker("outside_data") and not OUTSIDE_DATA.is_dir():
        pytest.skip(f"an extra on others' data, which is not in {OUTSIDE_DATA}")


class Quick:
    """Selects the quick tests, and fails one that starts a server after all."""

    def __init__(self):
        sys.addaudithook(self._refuse_servers)

    def pytest_ignore_collect(self, collection_path):
        return any(collection_path == ROOT / "tests" / each for each in NOT_QUICK_FOLDERS) or None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config, items):
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)

    def pytest_fixture_setup(self, fixturedef):
        if fixturedef.argname in SERVER_FIXTURES:
            pytest.fail(f"it asked for {fixturedef.argname}, but {_ADVICE}")

    def _refuse_servers(self, event, args):
        if event == "subprocess.Popen":
            command = args[1] if isinstance(args[1], str) else " ".join(map(str, args[1]))
            if _STARTS_A_SERVER.search(command):
                pytest.fail(f"it ran {command}, but {_ADVICE}")


def _is_quick(item):
    return (
        SERVER_FIXTURES.isdisjoint(item.fixturenames)
        and SERVER_STARTERS.isdisjoint(item.function.__code__.co_names)
        and not any(map(item.get_closest_marker, NOT_QUICK_MARKERS))
    )


class NoSkips:
    """Turns a skip into a failure, so that a missing tool cannot leave a run green."""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        lacks_data = item.get_closest_marker("outside_data") and not OUTSIDE_DATA.is_dir()
        may_skip = lacks_data or item.get_closest_marker("needs_mount")
        return report if may_skip or hasattr(report, "wasxfail") else _failed_if_skipped(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self):
        return _failed_if_skipped((yield))


def _failed_if_skipped(report):
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]}, and --no-skips allows no skip"
    return report
