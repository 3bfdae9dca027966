"""`targetDefaults`, the keys of each mode, and addresses in place of ids."""

import msgspec
import pytest

from pixrelay_shared.config import Target
from tests.shared.config.builders import delivering, search

SITE = "https://www.pixiv.net"
ARTISTS = {"id": "artists", "type": "illustration", "mode": "artists", "userIds": [1]}


@pytest.fixture
def targets(load):
    return lambda *own, **keys: load(keys | {"targets": list(own)}).config.targets


def test_defaults_fill_in_what_a_target_leaves_out(targets):
    defaults = {"type": "novel", "excludeAI": True, "limit": 3, "minBookmarks": 50}

    bare, own = targets(
        {"tag": "猫"}, search(excludeAI=False, limit=1, minBookmarks=None), targetDefaults=defaults
    )

    assert bare == Target(type="novel", tag="猫", exclude_ai=True, limit=3, min_bookmarks=50)
    assert own == Target(type="illustration", tag="猫", limit=1)


def test_blocks_are_merged_key_by_key_and_lists_are_replaced(targets):
    sending = {"targets": ["other"], "fields": {"tags": "a", "note": "b", "link": "c"}}
    defaults = {"blocklist": {"tags": ["a"], "works": [5]}, "delivery": sending}
    own = {"target": "bot", "fields": {"tags": "x", "link": None}}
    config = delivering(target={"blocklist": {"tags": ["b"]}, "delivery": own})

    [target] = targets(*config.pop("targets"), **config, targetDefaults=defaults)

    assert (target.blocklist.tags, target.blocklist.works) == (("b",), ("5",))
    assert (target.routes, target.delivery.fields) == (("bot",), {"tags": "x", "note": "b"})


def test_defaults_work_in_yaml_and_toml(load):
    yaml = "targetDefaults:\n  type: novel\n  r18: yes\ntargets:\n- tag: a\n"
    toml = '[targetDefaults]\ntype = "novel"\nr18 = true\n[[targets]]\ntag = "a"\n'

    for name, text in {"config.yaml": yaml, "config.toml": toml}.items():
        assert load(text, name=name).config.targets == (Target(type="novel", tag="a", r18=True),)


@pytest.mark.parametrize(
    ("defaults", "path"),
    [
        ({"limit": "many"}, "targetDefaults.limit"),
        ({"type": "video"}, "targetDefaults.type"),
        ({"id": "one"}, "targetDefaults.id"),
        ([], "targetDefaults"),
    ],
)
def test_a_mistake_in_the_defaults_is_reported_once(errors, defaults, path):
    assert list(errors({"targetDefaults": defaults, "targets": [search(), search()]})) == [path]


def test_a_misplaced_or_misspelt_key_gets_a_hint(warnings):
    found = warnings({"excludeAI": True, "targetDefault": {}, "targetDefaults": {"excludeAi": 1}})

    assert "put it in a target, or in targetDefaults" in found["excludeAI"]
    assert found["targetDefault"].endswith('did you mean "targetDefaults"?')
    assert found["targetDefaults.excludeAi"].endswith('did you mean "excludeAI"?')


@pytest.mark.parametrize(
    ("keys", "name", "value"),
    [
        ({"illustId": f"{SITE}/en/artworks/12"}, "illust_id", 12),
        ({"type": "novel", "novelId": f"{SITE}/novel/show.php?id=12"}, "novel_id", 12),
        ({"type": "novel", "seriesId": f"{SITE}/novel/series/12"}, "series_id", 12),
        ({"mangaSeriesId": f"{SITE}/user/7/series/12"}, "manga_series_id", 12),
        ({"userId": f" {SITE}/users/12/artworks\n"}, "user_id", 12),
        ({"mode": "artists", "userIds": [f"{SITE}/users/12", "7", 8.0]}, "user_ids", (12, 7, 8)),
        ({"mode": "artists", "userIds": "pixiv.net/u/12"}, "user_ids", (12,)),
        ({"mode": "bookmarks", "userId": 1, "bookmarkLabel": "空 "}, "bookmark_label", "空"),
        ({"mode": "related", "relatedTo": [f"{SITE}/i/12"]}, "related_to", (12,)),
    ],
)
def test_an_address_stands_for_its_id_and_spaces_do_not_count(targets, keys, name, value):
    [target] = targets({"type": "illustration"} | keys)

    assert getattr(target, name) == value
    assert msgspec.convert(msgspec.to_builtins(target), Target) == target  # as a slot stores it


@pytest.mark.parametrize(
    ("keys", "path", "message"),
    [
        ({"userIds": [1, f"{SITE}/artworks/12"]}, "userIds[1]", "the id or address of a user"),
        ({"userIds": ["1, 2"]}, "userIds[0]", "the id or address of a user"),
        ({"userIds": [0]}, "userIds[0]", "at least 1"),
        ({"userIds": []}, "userIds", "is required in artists mode"),
        ({"userIds": list(range(1, 202))}, "userIds", "over 200 artists"),
        ({"mode": "bookmarks"}, "userId", "is required in bookmarks mode"),
        ({"mode": "related", "type": "novel"}, "mode", "cannot be related for novels"),
        ({"mangaSeriesId": f"{SITE}/novel/series/12"}, "mangaSeriesId", "a series of manga"),
        ({"blocklist": {"works": ["風景"]}}, "blocklist.works[0]", "a work's id"),
    ],
)
def test_a_source_that_cannot_work_is_refused(errors, keys, path, message):
    [(where, problem)] = errors({"targets": [ARTISTS | keys]}).items()

    assert where == f"targets[0].{path}"
    assert message in problem


@pytest.mark.parametrize(
    ("key", "text", "blocked"),
    [
        ("artists", f"{SITE}/artworks/1", None),
        ("artists", f"{SITE}/novel/series/1", None),
        ("artists", "https://pixiv.me/hayashi", None),
        ("artists", f"{SITE}/users/1 {SITE}/users/2", "1"),
        ("artists", f"{SITE}/users/1/series/2", "1"),
        ("works", f"{SITE}/users/1", None),
        ("works", f"{SITE}/bookmark_add.php?type=illust&illust_id=1", "1"),
    ],
)
def test_a_blocklist_takes_any_address_and_warns_if_it_blocks_nothing(load, key, text, blocked):
    loaded = load({"blocklist": {key: [text]}})

    assert getattr(loaded.config.blocklist, key) == (blocked or text,)
    assert ["no effect" in each.message for each in loaded.warnings] == ([] if blocked else [True])


@pytest.mark.parametrize(
    ("target", "key", "message"),
    [
        (search(userIds=[1]), "userIds", 'is ignored without "mode": "artists"'),
        (search(seriesId=1), "seriesId", "a series of manga is mangaSeriesId"),
        (search(type="novel", mangaSeriesId=1), "mangaSeriesId", "on a novel target"),
        (ARTISTS | {"userId": 1}, "userId", "is ignored in artists mode"),
        (ARTISTS | {"endDate": "TODAY"}, "endDate", "is ignored in artists mode"),
        (ARTISTS | {"random": True}, "random", "sends the oldest first"),
        (ARTISTS | {"tag": "猫"}, "tag", "filters nothing in artists mode"),
        (ARTISTS | {"id": None}, "id", "loses its place"),
        ({"type": "illustration", "mode": "related"}, "relatedTo", "follows reviews"),
    ],
)
def test_a_key_with_no_effect_gets_a_warning(warnings, target, key, message):
    assert message in warnings({"targets": [target]})[f"targets[0].{key}"]
