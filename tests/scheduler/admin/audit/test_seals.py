"""The formula of a seal, its checker in `examples/`, and seals as people paste them."""

import subprocess
import sys
from hashlib import sha256

import pytest

from pixrelay_scheduler.admin.audit.seals import Seal, parse_seals
from pixrelay_scheduler.admin.audit.verify import audit_backup
from pixrelay_shared.errors import UsageError
from tests.scheduler.admin.audit.logs import OLD_BACKUP, edited, grow, save, seal_of
from tests.support.paths import ROOT

DIGEST = "106dffea7ab1ea13dd5b5ec7d4dab36463dc8b0d624bb4e7884f9a2954bc36c2"
SEAL = f"54:{DIGEST}"
OTHER = f"1200:{DIGEST[::-1]}"


def example_checker(backup, seal):
    # Without `site`, Python can import nothing that is installed.
    command = [sys.executable, "-I", "-S", ROOT / "examples/check_seal.py", backup, str(seal)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_seal_that_someone_has_kept_holds_for_ever():
    assert str(audit_backup(OLD_BACKUP).seal) == SEAL
    assert example_checker(OLD_BACKUP, SEAL).stdout == "The seal holds for events 1 to 54.\n"


def test_the_manuals_worked_example_is_right(log):
    seal = seal_of([log.append_raw("a.b", b"{}")])

    assert seal == Seal(1, sha256(bytes(32) + b"1 2 a.b\n{}").hexdigest())
    assert str(seal) in (ROOT / "docs/reference/audit.md").read_text("utf-8")


async def test_the_example_checker_agrees_on_odd_messages_and_finds_a_change(log, tmp_path):
    await grow(log, 2)
    for raw in (b"", b"\xff\r\n", log.records[0].raw.replace(b",", b",\r ")):
        log.append_raw('foreign."猫"\\,"event":', raw)
    await grow(log, 1)
    seal, whole = seal_of(log.records), save(tmp_path / "whole.zip", log.records)
    forged = save(tmp_path / "forged.zip", [edited(log.records[0]), *log.records[1:]])

    assert audit_backup(whole).seal == seal
    assert example_checker(whole, seal).returncode == 0
    assert example_checker(forged, seal).stderr == "The seal does not hold.\n"
    assert "ends before event 7" in example_checker(whole, Seal(7, seal.digest)).stderr


@pytest.mark.parametrize(
    "pasted",
    [
        f"\ufeff {SEAL}\r\n",
        SEAL.upper(),
        f"“{SEAL}”.",
        f"`{SEAL}`",
        f"封印：54：{DIGEST}。",
        f"54: {DIGEST[:40]}\r\n  {DIGEST[40:]}",
        f"54:{DIGEST[:20]}\u200b{DIGEST[20:]}\xa0",
        f"2026-01-05 08:00:03,{SEAL},kept by Ada",
        f"     55  2026-01-05 08:00:03  LogSealed             {SEAL}",
        f'{{"time":"2026-01-05T00:00:03Z","through":54,"digest":"{DIGEST}","seal":"{SEAL}"}}',
    ],
)
def test_a_seal_is_read_however_it_was_pasted(pasted):
    assert parse_seals(pasted) == [Seal(54, DIGEST)]


def test_a_list_of_seals_is_read_whole():
    assert list(map(str, parse_seals(f"# seals\n{SEAL}\n\n{OTHER}\n"))) == [SEAL, OTHER]


@pytest.mark.parametrize(
    "pasted",
    [
        "",
        "seals.txt",
        DIGEST,
        SEAL[:-1],
        f"{SEAL}0",
        f"0:{DIGEST}",
        f"{'9' * 30}:{DIGEST}",
        SEAL.replace("0", "O"),
        f"{SEAL[:-4]}\n{OTHER}",
        f"{OTHER}\n{SEAL[:30]}…",
        f"{OTHER}\n{SEAL.replace('0', 'O')}",
    ],
)
def test_a_seal_that_is_not_whole_is_refused_and_never_passed_over(pasted):
    with pytest.raises(UsageError, match="is not a whole seal"):
        parse_seals(pasted)
