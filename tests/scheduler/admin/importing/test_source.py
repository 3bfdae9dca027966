import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from pixrelay_scheduler.admin.importing.source import open_source
from pixrelay_scheduler.slots.imports import ensure_imports_finished
from pixrelay_shared.errors import PixrelayError
from tests.scheduler.admin.importing.pixivflow import imported

HOLD_LOCK = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
print(flush=True)
sys.stdin.read()
"""


def ids(path):
    with open_source(path) as source:
        return [id for [id] in source.rows("downloads", "pixiv_id")]


def state_of(directory):
    files = {
        file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in directory.iterdir()
    }
    return files, directory.stat().st_mtime_ns


def test_rows_in_the_wal_file_are_read_and_the_source_is_untouched(old, tmp_path):
    old.downloaded(1)
    killed = tmp_path / "killed"
    shutil.copytree(old.path.parent, killed, ignore=shutil.ignore_patterns("*-shm"))
    (alone := tmp_path / "alone.db").write_bytes(old.path.read_bytes())
    killed.chmod(0o555)
    before = state_of(killed)

    assert (ids(killed / old.path.name), ids(alone)) == (["1"], [])
    assert state_of(killed) == before


def test_a_link_leads_to_the_wal_file_of_its_target(old, tmp_path):
    old.downloaded(1)
    (link := tmp_path / "odd ?#% name.db").symlink_to(old.path)

    assert ids(link) == ["1"]


def test_a_column_or_table_that_a_version_lacks_is_empty(old):
    old.downloaded(1)

    with open_source(old.path) as source:
        assert list(source.rows("downloads", "newer", "pixiv_id")) == [["", "1"]]
        assert list(source.rows("newer", "id")) == []


def foreign(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE downloads (url TEXT)")


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda path: None, "there is no file"),
        (lambda path: path.mkdir(), "is not a file"),
        (lambda path: path.touch(), "is not PixivFlow's database"),
        (lambda path: path.write_text('{"targets": []}' * 20), "is not an SQLite database"),
        (foreign, "is not PixivFlow's database"),
    ],
)
def test_a_wrong_file_is_named_for_what_it_is(tmp_path, make, problem):
    make(tmp_path / "wrong.db")

    with pytest.raises(PixrelayError, match=problem):
        ids(tmp_path / "wrong.db")


@pytest.mark.parametrize("spoil", [lambda raw: raw[:-8192], lambda raw: raw[:-8192] + bytes(8192)])
async def test_a_damaged_file_imports_nothing_and_blocks_no_start(world, old, run_import, spoil):
    for work_id in range(1, 500):
        old.downloaded(work_id)
    old.stop()
    old.path.write_bytes(spoil(old.path.read_bytes()))

    with pytest.raises(PixrelayError, match="is damaged"):
        await run_import()

    assert imported(world) == []
    await ensure_imports_finished(world.log)


def test_a_locked_file_is_refused(old):
    old.stop()
    command = [sys.executable, "-c", HOLD_LOCK, old.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()

        with pytest.raises(PixrelayError, match="is locked by another program"):
            ids(old.path)
