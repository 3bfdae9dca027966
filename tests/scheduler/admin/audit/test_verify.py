"""Any change of a sealed log or backup is found, and narrowed down."""

from hashlib import sha256
from io import BytesIO

import pytest
from msgspec.structs import replace

from pixrelay_scheduler.admin.audit.daily import DailySeal
from pixrelay_scheduler.admin.audit.seals import Seal
from pixrelay_scheduler.admin.audit.verify import audit_backup, audit_log
from pixrelay_scheduler.admin.backup.format import UnsentFile
from pixrelay_shared.eventlog import records
from pixrelay_shared.events.values import StoredFile
from tests.scheduler.admin.audit.logs import (
    OLD_BACKUP,
    each_byte_changed,
    edited,
    grow,
    members_of,
    pack,
    renumbered,
    save,
    seal_of,
    with_lines,
)

PICTURE = b"a picture"


@pytest.fixture
async def three_days(runtime, log):
    """Events 1 to 35, of which 11, 22 and 33 are daily seals."""
    for _ in range(3):
        await grow(log, 10)
        runtime.clock.advance(86400)
        await DailySeal(runtime).seal_if_due()
    await grow(log, 2)
    return list(log.records)


@pytest.fixture
async def small_backup(log, tmp_path):
    await grow(log, 1)
    log.append_raw("foreign.thing", b"\xff")
    file = StoredFile(name="1.png", key="k", size=9, sha256=sha256(PICTURE).hexdigest())
    return save(tmp_path / "b.zip", log.records, [(UnsentFile("slot", file), BytesIO(PICTURE))])


def place(fault):
    return fault.first, fault.last


async def test_any_one_changed_byte_of_a_log_is_found_and_placed_on_its_day(runtime, log):
    for _ in range(2):
        await grow(log, 1)
        runtime.clock.advance(86400)
        await DailySeal(runtime).seal_if_due()
    whole, seal = list(log.records), seal_of(log.records)
    assert (await audit_log(log, [seal])).holds

    for seq, subject, raw in ((each.seq, each.subject, each.raw) for each in whole):
        forgeries = [(subject, changed) for _, changed in each_byte_changed(raw)]
        forgeries += [(s.decode("latin-1"), raw) for _, s in each_byte_changed(subject.encode())]
        for forgery in forgeries:
            log.records[:] = [*whole[: seq - 1], records.decode(seq, *forgery), *whole[seq:]]
            change = (await audit_log(log, [seal])).change
            assert change.first <= seq <= change.last, forgery


@pytest.mark.slow
def test_any_one_changed_byte_of_a_backup_file_is_found(small_backup, log):
    seals = [seal_of(log.records)]
    assert audit_backup(small_backup, seals).damage is None

    for at, changed in each_byte_changed(small_backup.read_bytes()):
        small_backup.write_bytes(changed)
        assert audit_backup(small_backup, seals).damage, at


@pytest.mark.slow
def test_any_one_changed_byte_of_a_member_is_found_after_packing_again(small_backup, log):
    seals, members = [seal_of(log.records)], members_of(small_backup)
    assert audit_backup(pack(small_backup, members | {".DS_Store": b""}), seals).damage is None

    for name, content in members.items():
        assert audit_backup(
            pack(small_backup, {n: c for n, c in members.items() if n != name})
        ).damage
        for at, changed in each_byte_changed(content):
            damage = audit_backup(pack(small_backup, members | {name: changed}), seals).damage
            assert damage, (name, at)
            if name == "events.jsonl":
                assert damage.first == content[:at].count(b"\n") + 1


@pytest.mark.parametrize(
    ("change", "first", "problem"),
    [
        (lambda lines: lines[:6] + lines[7:], 7, "event 7 was dropped"),
        (lambda lines: lines[:6] + lines[7:] + lines[6:7], 7, "event 7 was moved"),
        (lambda lines: lines[:7] + lines[6:], 8, "event 7 is there twice"),
        (lambda lines: lines[:30], 31, "ends at event 30"),
        (lambda lines: [], 1, "ends at event 0"),
    ],
)
@pytest.mark.parametrize("is_old", [False, True], ids=["new", "0.1.0"])
def test_a_dropped_or_moved_line_is_named(three_days, tmp_path, is_old, change, first, problem):
    source = OLD_BACKUP if is_old else save(tmp_path / "whole.zip", three_days)
    seal = audit_backup(source).seal

    audit = audit_backup(with_lines(source, tmp_path / "b.zip", change), [seal])

    assert (audit.holds, audit.damage.first) == (False, first)
    assert problem in audit.damage.problem


def test_an_edited_title_in_a_backup_without_checksums_breaks_its_seal(tmp_path):
    def retitle(lines):
        return [line.replace(b'"title":"Study', b'"title":"Stud!') for line in lines]

    forged = with_lines(OLD_BACKUP, tmp_path / "b.zip", retitle)
    audit = audit_backup(forged, [audit_backup(OLD_BACKUP).seal])

    assert (audit.damage, place(audit.change)) == (None, (1, 54))


@pytest.mark.parametrize(
    "forge",
    [
        lambda events: [*events[:14], edited(events[14]), *events[15:]],
        lambda events: [*events[:14], replace(events[14], subject="supply.other"), *events[15:]],
        lambda events: [*events[:14], events[15], events[14], *events[16:]],
        lambda events: [*events[:14], *events[15:]],
        lambda events: [*events[:14], events[0], *events[14:]],
    ],
    ids=["changed", "on another subject", "moved", "dropped", "inserted"],
)
def test_a_forgery_with_right_checksums_is_placed_by_the_daily_seals(three_days, tmp_path, forge):
    forged = save(tmp_path / "b.zip", renumbered(forge(three_days)))

    audit = audit_backup(forged, [seal_of(three_days[:34])])

    assert (audit.holds, audit.damage, audit.change.first) == (False, None, 11)
    assert 21 <= audit.change.last <= 23


async def test_more_kept_seals_narrow_it_down_further(three_days, log):
    kept = [seal_of(three_days[:seq]) for seq in (35, 13, 16)]
    log.records[14] = edited(three_days[14])

    assert place((await audit_log(log, kept)).change) == (14, 16)


async def test_a_change_after_the_kept_seal_is_found_by_the_daily_seals(three_days, log):
    log.records[24] = edited(three_days[24])

    audit = await audit_log(log, [seal_of(three_days[:5])])

    assert (audit.holds, place(audit.change)) == (True, (22, 33))


async def test_a_log_that_was_cut_short_or_has_a_gap_is_found(three_days, log):
    async def batches_without_8():
        yield [each for each in log.records if each.seq != 8]

    seals = [seal_of(three_days)]
    del log.records[34]
    short = await audit_log(log, seals)
    log.batches = batches_without_8
    gapped = await audit_log(log, seals)

    assert "covers 35 events, and it has only 34" in short.change.problem
    assert (gapped.holds, place(gapped.damage)) == (False, (8, 8))


async def test_a_miscopied_seal_is_told_from_a_change(three_days, log):
    seal = seal_of(three_days)
    typo = Seal(seal.seq, ("1" if seal.digest[0] == "0" else "0") + seal.digest[1:])

    audit = await audit_log(log, [typo])

    assert (audit.holds, "seems miscopied" in audit.change.problem) == (False, True)
