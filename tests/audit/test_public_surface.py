"""Nothing that a release made public goes away. The lists are written by record_surface.py."""

import json
from collections import defaultdict
from pathlib import Path

import pytest

from tests.audit import surface

PINNED = defaultdict(set)
for path in Path(__file__).with_name("surfaces").glob("*.json"):
    for kind, names in json.loads(path.read_text()).items():
        PINNED[kind].update(names)


def assert_kept(found):
    assert all(PINNED[kind] for kind in found)
    gone = [f"{kind}: {name}" for kind in found for name in sorted(PINNED[kind] - found[kind])]
    assert not gone, "\n".join(["these were public and are gone:", *gone])


@pytest.mark.slow
def test_every_command_and_flag_is_in_the_help():
    assert_kept(surface.of_the_command_line())


@pytest.mark.slow
def test_every_module_event_type_subject_and_schema_is_published():
    assert_kept(surface.of_the_modules())


def test_the_loader_reads_every_key_and_variable(tmp_path):
    assert_kept(surface.of_the_loader(tmp_path, PINNED["config keys"]))


def test_the_loader_check_rejects_what_never_existed(tmp_path):
    invented = {"colour", "targets[].mode=guess", "delivery.targets.<pigeon>.url"}

    assert surface.of_the_loader(tmp_path, invented)["config keys"] == set()


def test_the_services_keep_their_endpoints_metrics_variables_columns_and_json_fields(
    deployment, pixiv, receiver
):
    invented = {"scheduler GET /admin/colours", "scheduler DELETE /jobs", "delivery GET /jobs"}

    found = surface.of_the_services(deployment, pixiv, receiver, PINNED["endpoints"] | invented)

    assert_kept(found)
    assert not found["endpoints"] & invented
