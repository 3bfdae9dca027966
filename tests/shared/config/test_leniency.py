"""What PixivFlow loads must load, even where a value makes no sense."""

import pytest

from tests.shared.config.builders import search


def nested(path, value):
    for key in reversed(path.split(".")):
        value = {"targets": [search(**value)]} if key == "targets[0]" else {key: value}
    return value


def read(config, path):
    for key in path.split("."):
        name = "".join(f"_{c.lower()}" if c.isupper() else c for c in key)
        config = config.targets[0] if key == "targets[0]" else getattr(config, name)
    return config


@pytest.mark.parametrize(
    ("path", "given", "used"),
    [
        ("schedulerRuntime.stallTimeoutMs", 90000.5, 900_000),
        ("schedulerRuntime.queuedTimeoutMs", "soon", 1_800_000),
        ("schedulerRuntime.queuedTimeoutMs", False, 1_800_000),
        ("network.timeoutMs", "30s", 30_000),
        ("network.timeoutMs", 1500.5, 1501),
        ("network.retryDelay", -1, 1000),
        ("network.requestPacingMs", 0.5, 1),
        ("download.timeout", 0, 60_000),
        ("download.timeout", 2**53 - 1, 10**13),
        ("download.concurrency", True, 3),
        ("download.candidateScanLimit", 2.5, 3),
        ("download.maxFallbackStages", 1e30, 10),
        ("initialDelay", -5, 0),
        ("targets[0].limit", 1.5, 2),
        ("targets[0].minBookmarks", -1, None),
        ("targets[0].maxPageCount", -1, None),
        ("targets[0].illustId", 0, None),
        ("targets[0].mode", "", "search"),
        ("targets[0].searchTarget", "", "partial_match_for_tags"),
        ("targets[0].rankingDate", "", "TODAY"),
        ("network.proxy.port", "none", None),
        ("network.proxy.protocol", "socks", "http"),
    ],
)
def test_an_odd_value_loads_with_one_warning(load, path, given, used):
    loaded = load(nested(path, given))

    assert read(loaded.config, path) == used
    assert {warning.path for warning in loaded.warnings} == {path}


@pytest.mark.parametrize(
    ("given", "zone"),
    [("asia/tokyo", "Asia/Tokyo"), (" America/New York ", "America/New_York"), ("", "UTC")],
)
def test_a_zone_may_be_in_any_case(load, given, zone):
    loaded = load({"schedules": [{"id": "a", "timezone": given}]})

    assert loaded.config.schedules[0].timezone == zone


def test_a_proxy_that_is_enabled_is_still_checked(errors):
    proxy = {"enabled": True, "host": "127.0.0.1", "port": "none"}

    assert list(errors({"network": {"proxy": proxy}})) == ["network.proxy.port"]


async def test_a_page_count_of_0_is_no_cap(world):
    work = world.add(pages=3)
    target = search(tag="風景", limit=1, maxPageCount=0, storageMode="cache")
    await world.start(target | {"delivery": {"target": "bot"}})

    await world.run()

    (sent,) = world.receiver.submissions
    assert (sent.fields["work_id"], len(sent.files)) == (str(work.id), 3)
