import pytest

from pixrelay_shared.config import ConfigError, load_config
from pixrelay_shared.config.formats import MAX_BYTES

JSON = """{
  // a comment, with a "quote
  "targets": [ /* another */
    {"type": "illustration", "tag": "風景 //x /*y*/ #z ,]", "limit": 2,},
  ],
}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_json_loads_as_editors_save_it(load, encoding, newline):
    (target,) = load(JSON.replace("\n", newline).encode(encoding)).config.targets

    assert (target.tag, target.limit) == ("風景 //x /*y*/ #z ,]", 2)


def test_the_three_formats_give_the_same_config(load):
    json = """{"targets": [{"id": "7", "type": "novel", "tag": "1.10", "r18": false,
        "startDate": "2024-01-31", "topicDiscovery": {"seedTier": "on", "minScore": 0.5}}]}"""
    yaml = """
targets:
  - {id: 7, type: novel, tag: 1.10, r18: no, startDate: 2024-01-31,
     topicDiscovery: {seedTier: on, minScore: .5}}
"""
    toml = """[[targets]]
id = 7
type = "novel"
tag = 1.10
startDate = 2024-01-31
topicDiscovery = {seedTier = "on", minScore = 0.5}
"""

    assert load(json).config == load(yaml, name="c.yml").config == load(toml, name="c.toml").config


@pytest.mark.parametrize("text", ["no", "off", "10:00", "007", "1e3", "1.50", "0x1F", "2024-01-01"])
def test_unquoted_yaml_text_stays_as_typed(load, text):
    yaml = f"targets:\n- type: novel\n  tag: {text}\n  delivery:\n    fields:\n      note: {text}\n"

    (target,) = load(yaml, name="c.yaml").config.targets

    assert (target.tag, target.delivery.fields["note"]) == (text, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.json", '{"targets":~[{"type":~"novel",~"tag":~"a~b"}]}'),
        ("c.yaml", "targets:\n-~type:~novel\n~~tag:~a~b\n"),
        ("c.toml", '[[targets]]\ntype~=~"novel"\n~tag~=~"a~b"\n'),
    ],
)
def test_no_break_spaces_count_as_spaces_outside_values(load, name, text):
    assert load(text.replace("~", "\xa0"), name=name).config.targets[0].tag == "a\xa0b"


def test_fields_keep_their_types(load):
    fields = {"a": True, "b": 3, "c": 1.5, "d": "3", "e": ["x", 2]}

    (target,) = load(
        {"targets": [{"type": "novel", "tag": "猫", "delivery": {"fields": fields}}]}
    ).config.targets

    assert repr(target.delivery.fields) == repr(fields | {"e": ("x", "2")})


def test_yaml_merges_anchors_and_own_keys_win(load):
    yaml = "_base: &base {type: novel, tag: 猫, limit: 1}\ntargets:\n- {limit: 2, <<: *base}\n"

    loaded = load(yaml, name="c.yaml")

    assert [(t.tag, t.limit) for t in loaded.config.targets] == [("猫", 2)]
    assert loaded.warnings == ()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.json", '{"_c": 1, "_c": 2, "initialDelay": 1, "initialDelay": 2, "targets": []}'),
        ("c.yaml", "initialDelay: 1\ninitialDelay: 2\ntargets: []"),
    ],
)
def test_a_repeated_key_is_reported_and_its_last_value_used(load, name, text):
    loaded = load(text, name=name)

    assert loaded.config.initial_delay == 2
    assert [warning.path for warning in loaded.warnings] == ["initialDelay"]


@pytest.mark.parametrize(
    ("name", "content", "where"),
    [
        ("c.json", '{/* a\nb */ "a": "hunter2"\n  "b": 1}', "line 3, column 3"),
        ("c.json", '{"a": "hunter2",\n', "line 2, column 1"),
        ("c.json", '{\n"a": "風景 hunter2"}'.encode("shift_jis"), "line 2, column 7"),
        ("c.yaml", "a: 1\nb: *hunter2\n", "line 2, column 4"),
        ("c.yaml", "a: 1\nb: !hunter2\n", "line 2, column 4"),
        ("c.yaml", "a:\n\tb: hunter2\n", "line 2, column 1"),
        ("c.yaml", "a: hunter2\ntitle: {{title}}\n", "line 2, column 8"),
        ("c.yaml", "a: hunter2\n---\nb: 1\n", "line 3, column 1"),
        ("c.toml", "a = 1\nb = hunter2\n", "line 2, column 5"),
        ("c.toml", 'a = 1\nb = "hunter2', "line 2, column 13"),
    ],
)
def test_a_syntax_error_names_its_place_but_not_the_text_there(errors, name, content, where):
    message = errors(content, name=name)[""]

    assert message.startswith(where)
    assert "hunter2" not in message


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(28))


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("c.json", " " * MAX_BYTES + "{}", "larger than 1 MiB"),
        ("c.json", "[" * 100_000, "nested"),
        ("c.json", '{"_":' * 40 + "1" + "}" * 40, "nested"),
        ("c.toml", "a = " + "[" * 100_000, "nested"),
        ("c.toml", "a = 0x" + "f" * 5000, "64 bits"),
        ("c.yaml", "a: &a [*a]", "nested"),
        ("c.yaml", BOMB, "more than 50,000 values"),
        ("c.yaml", "# nothing", "one block of keys"),
        ("c.json", "[]", "one block of keys"),
        ("c.json", "\n", "is empty"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_beyond_the_limits_is_refused(errors, name, text, problem):
    assert problem in errors(text, name=name)[""]


def test_a_missing_file_points_to_init(tmp_path):
    with pytest.raises(ConfigError, match="no such file") as raised:
        load_config(tmp_path / "absent.json", {})

    assert "pixrelay init" in raised.value.remedy


def test_a_directory_is_not_a_config(tmp_path):
    with pytest.raises(ConfigError, match="directory"):
        load_config(tmp_path, {})
