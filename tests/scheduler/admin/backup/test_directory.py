"""`--keep` deletes old backups of this log, and nothing else."""

import os
import shutil
from zipfile import ZipFile

import pytest

from pixrelay_scheduler.admin.backup.directory import prune
from pixrelay_scheduler.admin.backup.format import from_line
from tests.scheduler.admin.audit.logs import OLD_BACKUP, grow, save
from tests.support.clock import FakeClock
from tests.support.memory import MemoryLog


@pytest.fixture
def log():
    return MemoryLog(FakeClock())


@pytest.fixture
def on(tmp_path):
    return lambda day: tmp_path / f"pixrelay-202601{day:02}T030000Z.zip"


async def test_only_the_oldest_of_its_own_backups_go(log, on, tmp_path):
    for day in (10, 11, 12, 13):
        await grow(log, 1)
        save(on(day), log.records)
    for name in ("nightly.zip", "pixrelay-test-20260101T030000Z.zip", f"{on(1).name}.bak"):
        shutil.copy(on(10), tmp_path / name)
    on(1).write_text("my notes")
    on(2).mkdir()
    on(3).symlink_to(on(13))
    on(20).write_bytes(on(13).read_bytes()[:-200])
    before = set(tmp_path.iterdir())

    pruned = await prune(log, "pixrelay", on(13), keep=2)

    assert before - set(tmp_path.iterdir()) == {on(10), on(11)} == set(pruned.deleted)
    assert pruned.spared == [on(20), on(1)]


async def test_two_backups_at_once_never_delete_each_other(log, on):
    earlier, later = save(on(5), []), save(on(6), [])

    assert (await prune(log, "pixrelay", earlier, keep=1)).deleted == []
    assert (await prune(log, "pixrelay", later, keep=1)).deleted == [earlier]


@pytest.mark.parametrize("grown_to", [1, 9])
async def test_the_backups_of_a_lost_log_are_never_pushed_out(log, on, grown_to):
    await grow(log, 3)
    lost = save(on(1), log.records)
    anew = MemoryLog(log.clock)
    for _ in range(grown_to):
        anew.append_raw("supply.art", log.records[0].raw.replace(b"event-1", b"another"))

    pruned = await prune(anew, "pixrelay", save(on(2), anew.records), keep=1)

    assert (pruned.spared, lost.exists()) == ([lost], True)


async def test_a_backup_of_the_first_release_goes_only_if_it_is_of_this_log(log, on):
    shutil.copy(OLD_BACKUP, on(1))
    other = MemoryLog(log.clock)
    await grow(other, 60)
    with ZipFile(OLD_BACKUP) as archive:
        for record in map(from_line, archive.read("events.jsonl").splitlines()):
            log.append_raw(record.subject, record.raw)

    assert (await prune(other, "pixrelay", on(2), keep=1)).spared == [on(1)]
    assert (await prune(log, "pixrelay", on(2), keep=1)).deleted == [on(1)]


async def test_what_a_killed_backup_left_goes_after_a_day(log, on, tmp_path):
    killed, running = (tmp_path / f".pixrelay-backup-{name}/partial" for name in "ab")
    for partial in (killed, running):
        partial.parent.mkdir()
        partial.touch()
    os.utime(killed, (0, 0))

    await prune(log, "pixrelay", on(1), keep=1)

    assert list(tmp_path.iterdir()) == [running.parent]
