import json

import pytest

from pixrelay_shared.config import ConfigError, load_config
from pixrelay_shared.config.digest import config_digest
from pixrelay_shared.config.subscriptions import SECRET_FORM, signing_key
from tests.support.subscriber import NEXT_SECRET, SECRET

USUAL = {"id": "crm", "url": "http://127.0.0.1:9/in/path-secret", "secret": SECRET}


@pytest.fixture
def load(tmp_path):
    def load(*subscriptions, env=None):
        document = {
            "targets": [{"type": "illustration", "tag": "風景"}],
            "delivery": {"targets": {"bot": {"type": "webhook", "url": USUAL["url"]}}},
            "subscriptions": [USUAL | each for each in subscriptions],
        }
        (path := tmp_path / "config.json").write_text(json.dumps(document))
        return load_config(path, {"PIXIV_REFRESH_TOKEN": "a-long-value"} | (env or {}))

    return load


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"id": "my crm"}, "id: must be 1 to 64 ASCII"),
        ({"id": "bot"}, 'id: "bot" is taken by a route'),
        ({"url": "crm.example/path-secret"}, "url: must be an http:// or https:// URL"),
        ({"secret": None}, "secret: is required"),
        ({"secret": []}, "secret: must not be empty"),
        ({"secret": ""}, "secret: must be whsec_ and base64"),
        ({"secret": [SECRET, "path-secret"]}, "secret: must be whsec_ and base64"),
        ({"secret": "whsec_ｗｉｄｅ"}, "secret: must be whsec_ and base64"),
        ({"events": []}, "events: must not be empty"),
        ({"events": ["slot_outcome"]}, 'did you mean "SlotOutcome"?'),
        ({"events": ["WorkLocked"]}, "events[0]: must be one of "),
        ({"start": "yesterday"}, "start: must be one of now, beginning"),
    ],
)
def test_a_mistake_is_named_without_a_secret(load, changes, problem):
    with pytest.raises(ConfigError) as refusal:
        load(changes)

    [found] = map(str, refusal.value.problems)
    assert found.startswith("subscriptions[0].")
    assert problem in found
    assert "path-secret" not in found


def test_two_cannot_share_an_id(load):
    with pytest.raises(ConfigError, match=r'"crm" is taken by subscriptions\[0\]'):
        load({}, {})


@pytest.mark.parametrize("first", [{}, {"id": "new", "renamedFrom": "crm"}])
def test_a_former_id_goes_to_only_one(load, first):
    with pytest.raises(ConfigError, match=r'subscriptions\[1\].renamedFrom: "crm" is still'):
        load(first, {"id": "copy", "renamedFrom": "crm"})


def test_an_unset_variable_is_a_warning(load):
    loaded = load({"url": "${URL}", "secret": ["${NEW}", "${OLD}"]}, env={"NEW": SECRET})

    assert [each.message.split()[0] for each in loaded.warnings] == ["URL", "OLD"]


@pytest.mark.parametrize("value", ["correct horse!", f"<{SECRET}>", f"{SECRET};{NEXT_SECRET}"])
def test_a_variable_that_holds_no_secret_is_a_warning_without_its_value(load, value):
    warnings = [str(each) for each in load({"secret": "${KEY}"}, env={"KEY": value}).warnings]

    assert f"$KEY: must be {SECRET_FORM}" in warnings
    assert not any(part in each for part in (SECRET[6:14], "horse") for each in warnings)


def test_the_url_and_the_secret_are_in_neither_the_repr_nor_the_digest(load):
    first, second = load({}), load({"url": "http://127.0.0.1:9/other", "secret": NEXT_SECRET})

    assert "url='***', secret='***'" in repr(first.config.subscriptions)
    assert config_digest(first.config) == config_digest(second.config)


@pytest.mark.parametrize("secret", ["whsec_a2V5cw==", "whsec_a2V5cw", "a2V5cw=="])
def test_a_secret_needs_neither_its_prefix_nor_its_padding(secret):
    assert signing_key(secret) == b"keys"
