"""`pixrelay doctor --pixiv` and `--save`."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from pixrelay.doctor import pixiv as checks
from pixrelay.hosting.settings import PathOptions, load_settings
from pixrelay.simulator import Fault, PixivSimulator
from pixrelay_scheduler.pixiv import decode
from tests.support.clock import FakeClock

SEARCH = {"type": "illustration", "tag": "landscape"}
NOVELS = {"type": "novel", "tag": "landscape"}


@pytest.fixture
def clock(monkeypatch):
    clock = FakeClock()
    monkeypatch.setattr(checks, "SystemClock", lambda: clock)
    return clock


@pytest.fixture
def simulator(clock):
    with PixivSimulator(clock.now) as running:
        created = clock.now() - timedelta(days=2)
        running.add_illust(id=71234561, created=created, series="山")
        running.add_ugoira(id=71234562, created=created)
        running.add_novel(id=71234563, created=created, series="灯塔")
        yield running


@pytest.fixture
def examine(simulator, tmp_path, monkeypatch):
    monkeypatch.setenv("PIXRELAY_PIXIV_BASE_URL", simulator.url)
    monkeypatch.setenv("PIXIV_REFRESH_TOKEN", simulator.refresh_token)

    async def examine(*targets, endpoints=True, save_in=None):
        (tmp_path / "config.json").write_text(json.dumps({"targets": targets}))
        settings = load_settings(PathOptions(config=tmp_path / "config.json"))
        sections = await checks.check_pixiv(settings, endpoints=endpoints, save_in=save_in)
        findings = [each for section in sections for each in section.findings]
        assert all(each.remedy for each in findings if each.status != "ok")
        return [f"{each.status}: {each.message}" for each in findings]

    return examine


def faults(lines):
    return [line for line in lines if not line.startswith("ok")]


def paths(simulator):
    return [each.path for each in simulator.requests if not each.path.startswith("/img-")]


def as_user(simulator, **user):
    simulator.inject(Fault.override(user=user), path="/auth/token")


async def test_each_endpoint_that_the_config_needs_is_asked_once_and_paced(
    examine, simulator, clock
):
    novel = simulator.find(71234563, novel=True)
    began = clock.now()

    lines = await examine(
        SEARCH,
        SEARCH | {"sort": "popular_desc", "tag": "(landscape OR sky) -3D"},
        {"type": "illustration", "mode": "topic", "topic": "landscape"},
        {"type": "illustration", "mode": "ranking"},
        {"type": "novel", "mode": "ranking", "rankingMode": "week_original"},
        {"type": "illustration", "userId": 1001},
        {"type": "novel", "seriesId": novel.series_id},
    )

    assert faults(lines) == []
    assert paths(simulator) == [
        *("/auth/token", "/v1/search/illust", "/v1/search/popular-preview/illust"),
        *("/v2/search/autocomplete", "/v1/illust/ranking", "/v1/novel/ranking", "/v1/user/illusts"),
        *("/v2/novel/series", "/v1/illust/detail", "/v1/ugoira/metadata", "/v2/novel/detail"),
        *("/webview/v2/novel", "/ajax/novel/71234563"),
    ]
    assert clock.now() - began >= timedelta(seconds=len(paths(simulator)) - 1)
    assert any("without Premium" in line and "target #2" in line for line in lines)
    assert any(line.startswith("ok: image host: a whole picture") for line in lines)


@pytest.mark.parametrize(
    ("keys", "listings"),
    [
        ({"mode": "artists", "userIds": [1001, 1002]}, ["/v1/user/illusts"]),
        ({"mode": "following"}, ["/v2/illust/follow"]),
        ({"mode": "following", "type": "novel"}, ["/v1/novel/follow"]),
        (
            {"mode": "bookmarks", "userId": 66612345, "bookmarkLabel": "keepsakes"},
            ["/v1/user/bookmarks/illust"],
        ),
        ({"mode": "related", "relatedTo": [71234562]}, ["/v2/illust/related"]),
        ({"mode": "related"}, ["/v1/illust/ranking", "/v2/illust/related"]),
        ({"mangaSeriesId": 5001}, ["/v1/illust/series"]),
        ({"illustId": 71234562}, []),
    ],
)
async def test_each_source_has_its_endpoint_tried(examine, simulator, tmp_path, keys, listings):
    simulator.follow(1001)
    for _ in range(31):  # so that the saved reply has a cursor
        simulator.bookmark(simulator.add_illust(), user_id=66612345, labels=["keepsakes"])

    lines = await examine({"type": "illustration"} | keys, save_in=tmp_path)

    assert [line for line in faults(lines) if "no ugoira" not in line] == []
    *asked, detail = paths(simulator)[1 : len(listings) + 2]
    assert (asked, detail.endswith("/detail")) == (listings, True)
    saved = "".join(path.read_text() for path in tmp_path.glob("[0-9]*.json"))
    assert [each for each in ("keepsakes", "12345", "1000000") if each in saved] == []


@pytest.mark.parametrize(
    ("limit", "keys", "line"),
    [
        (
            0,
            {"r18": True},
            "warning: the account's settings hide R-18 and R-18G works, which target",
        ),
        (0, {}, "ok: the account's settings hide R-18 and R-18G works, which no target"),
        (1, {"r18": True}, "ok: the account's settings hide R-18G works"),
        (
            1,
            {"mode": "ranking", "rankingMode": "week_r18g"},
            "warning: the account's settings hide",
        ),
        (2, {"r18": True}, "ok: the account's settings show R-18"),
        (None, {"r18": True}, "unknown: Pixiv did not say"),
    ],
)
async def test_a_setting_that_hides_r18_is_seen_in_the_token(examine, simulator, limit, keys, line):
    as_user(simulator, x_restrict=limit, is_premium=True)

    token, viewing = await examine(SEARCH | keys, endpoints=False)

    assert ("a premium account" in token, viewing[: len(line)]) == (True, line)
    assert paths(simulator) == ["/auth/token"]


async def test_it_names_what_it_could_not_understand(examine, simulator):
    changed = {"total_bookmarks": ..., "create_date": "5 Jan 2026", "tags": [{"tag": "landscape"}]}
    simulator.add_illust(raw_overrides=changed, created=datetime(2026, 1, 1, tzinfo=UTC))
    simulator.add_illust(raw_overrides={"page_count": 2})
    simulator.inject(Fault.raw('{"artwork": {}}'), path="/illust/detail")
    simulator.inject(Fault.raw("<html></html>"), path="/webview/")
    simulator.inject(Fault.raw("no picture", content_type="image/png"), path="/img-")

    lines = await examine(SEARCH | {"id": "art"}, NOVELS)

    assert faults(lines) == [
        "warning: illustration search, for target art: 1 of 4 cannot be read: "
        "only 1 of 2 pages have an image URL",
        "warning: illustration search, for target art: missing or not understood: "
        "total_bookmarks (1 of 4), tags (1 of 4), create_date (1 of 4)",
        "failure: illustration detail: Pixiv's reply describes no usable work: the entry has no id",
        "failure: image host: the file is not a picture",
        "warning: novel text: Pixiv's novel page holds no `novel:` object with a text",
    ]


async def test_novels_fail_only_when_both_sources_do(examine, simulator):
    simulator.inject(Fault.raw("<html></html>"), path="/webview/")
    simulator.inject(Fault.cloudflare(), path="/ajax/")

    assert faults(await examine(NOVELS))[-1] == "failure: no source gave the text of a novel"


async def test_an_empty_listing_is_no_proof_that_all_is_well(examine):
    lines = await examine(SEARCH | {"tag": "nothing"})

    assert [line.partition(":")[0] for line in faults(lines)] == ["warning", "unknown"]


@pytest.mark.parametrize("fault", [Fault.rate_limit(), Fault.cloudflare()])
async def test_it_asks_no_more_after_a_limit_or_a_block(examine, simulator, clock, fault):
    simulator.inject(fault, path="/search/novel")

    lines = await examine(SEARCH, NOVELS, {"type": "illustration", "mode": "ranking"})

    assert paths(simulator) == ["/auth/token", "/v1/search/illust", "/v1/search/novel"]
    assert "unknown: illustration ranking: not tried" in lines
    assert max(clock.sleeps) < 2


async def test_saved_replies_keep_their_form_and_nothing_personal(examine, simulator, tmp_path):
    me = {"id": "55512345", "name": "Mio Arai", "account": "mio_a", "mail_address": "mio@mail.test"}
    as_user(simulator, **me, x_restrict=2, phone=8190123456, new_field={"city": "Sendai"})
    personal = {
        "title": "秘密の題",
        "caption": "call Ren",
        "author": "林さん",
        "author_id": 66612345,
    }
    simulator.add_illust(id=77712345, pages=2, raw_overrides={"is_bookmarked": True}, **personal)
    simulator.add_novel(text="A tale for Ren. 雨[uploadedimage:88812345]", **personal)
    echo = f"Mio Arai (55512345) may not use {simulator.refresh_token}"
    simulator.inject(Fault.status(403, user_message=echo), path="/ugoira/")

    await examine(SEARCH, NOVELS, {"type": "illustration", "userId": 66612345}, save_in=tmp_path)

    files = {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("[0-9]*.json")}
    everything = json.dumps(files, ensure_ascii=False)
    assert len(files) == len(paths(simulator))
    for private in (*me.values(), *map(str, personal.values()), "simulated-", "12345", "Sendai"):
        assert private not in everything
    for private in ("Ren", "landscape", "2026", '"is_bookmarked": true', "u96e8"):
        assert private not in everything
    listing = decode.listing(
        "illustration", json.dumps(files["02-v1-search-illust"]["body"]).encode()
    )
    assert [(w.page_count, w.is_ugoira, w.bookmarks, w.visible) for w in listing.works] == [
        (2, False, 100, True),
        (1, True, 100, True),
        (1, False, 100, True),
    ]
    assert "*** (***) may not use ***" in everything
    assert '\\"coverUrl\\":' in everything


def test_the_command_saves_also_a_refusal(deployment, receiver, pixiv, tmp_path):
    deployment.configure(receiver.route())
    pixiv.inject(Fault.cloudflare())
    (tmp_path / "file").touch()
    refused = deployment.cli("doctor", "--save", tmp_path / "file")
    assert (refused.returncode, "--save" in refused.stderr, pixiv.requests) == (2, True, [])

    result = deployment.cli("doctor", "--pixiv", "--save", tmp_path / "report")

    assert (result.returncode, "Cloudflare blocked" in result.stdout) == (1, True)
    _, blocked = (json.loads(path.read_text()) for path in sorted(tmp_path.glob("report/*")))
    assert (blocked["status"], blocked["headers"]["cf-mitigated"]) == (403, "challenge")
