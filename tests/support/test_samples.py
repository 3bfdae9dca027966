import re

import pytest

from tests.support.samples import OUTSIDE_CONFIGS, OWN_CONFIGS, read_json

pytestmark = pytest.mark.outside_data


def features(value, path=""):
    """Yield each key's path with its type, and each template variable and relative date in it."""
    yield f"{path}: {type(value).__name__}"
    if isinstance(value, str):
        yield from (f"{path}: {each}" for each in re.findall(r"\{\{\w+|YESTERDAY|LAST_\w+", value))
    elif isinstance(value, list):
        for item in value:
            yield from features(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            if key.startswith("_"):
                yield f"a comment: {type(item).__name__}"
            else:
                name = item["type"] if path == ".delivery.targets" else key
                yield from features(item, f"{path}.{name}")


def test_our_configs_have_every_feature_of_the_outside_ones():
    lacking = {
        path.name: {*features(read_json(path))} - {*features(read_json(OWN_CONFIGS / path.name))}
        for path in OUTSIDE_CONFIGS.glob("*.json")
    }

    assert lacking == {path.name: set() for path in OWN_CONFIGS.glob("*.json")}
