"""`pixrelay download`, in an empty directory, with only a token in the environment."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from pixrelay.hosting.data_dir import save_token
from pixrelay.main import main
from pixrelay.simulator import Fault, PixivSimulator
from pixrelay_shared.eventlog.clock import SystemClock

SITE = "https://www.pixiv.net"


@pytest.fixture
def pixiv(tmp_path, monkeypatch):
    async def no_wait(self, seconds):
        pass

    with PixivSimulator() as simulator:
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("PIXRELAY_PIXIV_BASE_URL", simulator.url)
        monkeypatch.setenv("PIXIV_REFRESH_TOKEN", simulator.refresh_token)
        monkeypatch.setattr(SystemClock, "sleep", no_wait)
        yield simulator


@pytest.fixture
def download(pixiv, capsys):
    def download(*arguments):
        return main(["download", *arguments]), *capsys.readouterr()

    return download


def names(directory):
    return sorted(path.name for path in directory.iterdir())


def statuses(out):
    return {each["url"].rpartition("/")[2]: each["status"] for each in json.loads(out)}


def test_an_artists_works_of_every_kind_are_saved_with_no_config(download, pixiv, tmp_path):
    pages = pixiv.add_illust(id=1, title="山/川", pages=2, x_restrict=1, ai_type=2)
    pixiv.add_ugoira(id=2, title="風")
    pixiv.add_novel(id=3, title="灯塔", text="[chapter:一]雨[uploadedimage:7]")
    pixiv.add_illust(id=4, author_id=2002)

    code, out, err = download(f"{SITE}/en/users/1001")

    root = tmp_path / "downloads"
    assert (code, err, names(tmp_path)) == (0, "", ["downloads"])
    assert names(root / "illustrations") == [
        *("1_山_川_1.png", "1_山_川_2.png"),
        *("2_風_ugoira.gif", "2_風_ugoira.zip", "2_風_ugoira_frames.json"),
    ]
    assert (root / "illustrations/1_山_川_2.png").read_bytes() == pages.page(1)
    assert "## 一" in (root / "novels/3_灯塔.md").read_text("utf-8")
    assert names(root / "novels/images") == ["7.png"]
    assert "3_novel.json" in names(root / "metadata")
    assert f"saved   {SITE}/artworks/1 山/川 (2 files)\n" in out
    assert out.endswith(f"3 saved, 0 there already, 0 failed, in {root}\n")
    assert not any("filter" in each.query for each in pixiv.api_requests)


def test_both_kinds_of_series_are_read_to_their_ends_and_no_work_twice(download, pixiv, tmp_path):
    novels = [pixiv.add_novel(series="灯塔") for _ in range(31)]
    manga = [pixiv.add_illust(manga=True, series="山") for _ in range(2)]

    code, out, _ = download(
        f"{SITE}/novel/series/{novels[0].series_id}",
        f"{SITE}/user/1001/series/{manga[0].series_id}",
        f"{SITE}/artworks/{manga[0].id}#1",
        *("--to", "my works", "--json"),
    )

    assert (code, [each["status"] for each in json.loads(out)]) == (0, ["saved"] * 33)
    saved = {str(path) for path in (tmp_path / "my works").glob("[in]*/*")}
    assert {file for each in json.loads(out) for file in each["files"]} == saved


@pytest.mark.parametrize(
    ("page", "saved"),
    [("novels", "3"), ("artworks?p=2", "12"), ("manga/", "2"), ("illustrations", "1")],
)
def test_a_tab_of_an_artists_page_gives_the_works_that_it_shows(download, pixiv, page, saved):
    pixiv.add_illust(id=1), pixiv.add_illust(id=2, manga=True), pixiv.add_novel(id=3)

    code, out, _ = download(f"{SITE}/users/1001/{page}", "--json")

    assert (code, sorted(each["url"][-1] for each in json.loads(out))) == (0, list(saved))


def test_what_is_there_costs_no_request_and_what_is_missing_is_added(download, pixiv, tmp_path):
    renamed, _ = pixiv.add_illust(id=1, title="a_2"), pixiv.add_illust(id=2, title="b", pages=2)
    pixiv.add_ugoira(id=3), pixiv.add_novel(id=1)
    download(f"{SITE}/users/1001")
    before = names(tmp_path / "downloads/illustrations")
    (tmp_path / "downloads/illustrations/2_b_2.png").unlink()
    renamed.title = "another"
    pixiv.requests.clear()

    code, out, _ = download(f"{SITE}/users/1001", "--json")

    done = {"1": "skipped", "2": "saved", "3": "skipped", "show.php?id=1": "skipped"}
    assert (code, statuses(out), len(pixiv.api_requests)) == (0, done, 2)
    assert names(tmp_path / "downloads/illustrations") == before


def test_again_fetches_an_original_for_which_a_copy_stood_in(download, pixiv, tmp_path):
    work = pixiv.add_illust(id=1, title="a")
    pixiv.inject(Fault.status(404), path=work.page_path())
    assert "page 1 is Pixiv's smaller copy" in download(f"{SITE}/artworks/1")[1]

    download(f"{SITE}/artworks/1", "--again")

    assert names(tmp_path / "downloads/illustrations") == ["1_a_1.jpg", "1_a_1.png"]


def test_it_goes_on_past_each_failure_and_keeps_no_part_of_a_work(download, pixiv, tmp_path):
    pixiv.add_illust(id=1, title="a"), pixiv.add_illust(id=2, pages=2)
    pixiv.add_illust(id=3, visible=False), pixiv.add_ugoira(id=4, delays=[700_000])
    pixiv.add_illust(id=5, raw_overrides={"page_count": 3})
    pixiv.inject(Fault.status(500), path="/2_p1", count=None)

    addresses = ("artworks/404", "users/405", "novel/series/406", "users/1001")
    code, out, _ = download(*(f"{SITE}/{each}" for each in addresses), "--json")

    failed = dict.fromkeys(["404", "405", "406", "2", "3", "4", "5"], "failed")
    assert (code, statuses(out)) == (1, failed | {"1": "saved"})
    assert all(each["notes"] for each in json.loads(out) if each["status"] == "failed")
    assert names(tmp_path / "downloads/illustrations") == ["1_a_1.png"]


def test_an_outage_stops_it_and_the_next_run_goes_on(download, pixiv):
    pixiv.add_illust(id=1), pixiv.add_illust(id=2), pixiv.add_illust(id=3)
    pixiv.inject(Fault.status(503), path="/img-", after=1, count=None)

    code, out, err = download(f"{SITE}/users/1001")
    pixiv.clear_faults()

    assert (code, "1 saved, 0 there already, 0 failed" in out) == (1, True)
    assert "is down (503)" in err
    assert "Run the command again" in err
    assert "2 saved, 1 there already" in download(f"{SITE}/users/1001")[1]


def test_a_rate_limit_is_announced_and_waited_out(download, pixiv):
    pixiv.add_illust(id=1)
    pixiv.inject(Fault.rate_limit())

    code, out, err = download(f"{SITE}/artworks/1")

    assert (code, "1 saved" in out, "limiting requests" in err) == (0, True, True)


@pytest.mark.parametrize(
    "text",
    [
        "12345",
        "https://example.com/artworks/1",
        f"{SITE}/tags/山",
        f"{SITE}/users/1001/bookmarks/artworks",
        f"{SITE}/users/1001/artworks/山",
        f"{SITE}/bookmark.php?id=1001",
    ],
)
def test_what_names_no_works_is_refused_before_any_request(download, pixiv, text):
    code, out, err = download(f"{SITE}/artworks/1", text)

    assert (code, out, pixiv.requests) == (2, "", [])
    assert text in err
    assert f"{SITE}/users/" in err


def test_a_directory_that_cannot_be_written_is_named(download, pixiv, tmp_path):
    pixiv.add_illust(id=1)
    (tmp_path / "file").touch()

    code, _, err = download(f"{SITE}/artworks/1", "--to", "file")

    assert (code, f"cannot write to {tmp_path / 'file'}" in err, "--to" in err) == (2, True, True)


def test_a_locale_that_cannot_spell_a_title_is_named(download, pixiv, monkeypatch):
    pixiv.add_illust(id=1, title="山")
    monkeypatch.setattr("pathlib.Path.replace", lambda _, to: str(to).encode("ascii"))

    code, _, err = download(f"{SITE}/artworks/1")

    assert (code, "locale's ascii" in err, "PYTHONUTF8=1" in err) == (2, True, True)


@pytest.mark.parametrize("place", [".env", "login"])
def test_the_token_may_be_in_dotenv_or_saved_by_login(
    download, pixiv, monkeypatch, tmp_path, place
):
    pixiv.add_illust(id=1)
    monkeypatch.delenv("PIXIV_REFRESH_TOKEN")
    code, _, err = download(f"{SITE}/artworks/1")
    assert (code, "pixrelay login --save" in err) == (2, True)

    if place == "login":
        save_token(tmp_path / "data/pixrelay", pixiv.refresh_token)
    else:
        (tmp_path / ".env").write_text(f"PIXIV_REFRESH_TOKEN={pixiv.refresh_token}\n")

    assert download(f"{SITE}/artworks/1")[0] == 0


def test_a_config_gives_the_folders_and_none_of_its_filters(download, pixiv, tmp_path):
    pixiv.add_illust(id=1, title="a", author="林")
    storage = {"downloadDirectory": "art", "illustrationOrganization": "byAuthor"}
    config = {"storage": storage, "blocklist": {"works": ["1"]}, "targets": []}
    (tmp_path / "my.json").write_text(json.dumps(config))

    download(f"{SITE}/artworks/1", "--config", "my.json")

    assert names(tmp_path / "art/illustrations/林") == ["1_a_1.png"]
    assert "1 there already" in download(f"{SITE}/artworks/1", "--config", "my.json")[1]


@pytest.mark.slow
def test_a_terminal_shows_a_bar_and_acts_on_no_title(pixiv):
    pixiv.add_illust(id=1, title="[/red]\x1b[2J")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "pixrelay", "download", f"{SITE}/artworks/1"]

    env, shown = os.environ | {"TERM": "xterm"}, b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        # Linux reports the end of a terminal's output as an error.
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                shown += chunk

    assert process.returncode == 0
    assert "━" in shown.decode()
    assert b"1 saved" in shown
    assert b"\x1b[2J" not in shown
