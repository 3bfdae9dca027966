"""Small logs and backups, and the ways to tamper with them."""

from datetime import UTC, datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from msgspec.structs import replace

from pixrelay_scheduler.admin.audit.chain import Chain
from pixrelay_scheduler.admin.backup.format import VERSION, Manifest, to_line
from pixrelay_scheduler.admin.backup.writing import writing_backup
from pixrelay_shared.eventlog import records
from pixrelay_shared.eventlog.log import append_last
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.supply import SupplyRecovered
from tests.support.paths import ROOT

OLD_BACKUP = ROOT / "tests/audit/stores/a55f5bf/backup.zip"


async def grow(log, events):
    for _ in range(events):
        await append_last(log, "supply.art", SupplyRecovered(target_id="風景"), Cause("test"))


def seal_of(events):
    chain = Chain()
    for record in events:
        chain.add(record.subject, record.raw)
    return chain.seal


def edited(record, old=b"test", new=b"best"):
    assert old in record.raw
    return records.decode(record.seq, record.subject, record.raw.replace(old, new, 1))


def renumbered(events):
    return [replace(record, seq=seq) for seq, record in enumerate(events, start=1)]


def save(path, events, files=()):
    """Write a backup whose checksums are right, whatever was done to the events."""
    with writing_backup(path) as writer:
        writer.add_lines(b"".join(map(to_line, events)))
        for unsent, content in files:
            writer.add_file(unsent, content)
        manifest = Manifest(
            version=VERSION,
            created_at=datetime(2026, 1, 5, tzinfo=UTC),
            events=len(events),
            files=[unsent for unsent, _ in files],
            handled=[],
            has_checksums=True,
            last_event_id=events[-1].id if events else None,
        )
        writer.add_manifest(manifest)
    return path


def members_of(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pack(path, members):
    """Zip the members as any tool would, with none of their checksums corrected."""
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return Path(path)


def with_lines(source, path, change):
    members = members_of(source)
    lines = members["events.jsonl"].splitlines(keepends=True)
    return pack(path, members | {"events.jsonl": b"".join(change(lines))})


def each_byte_changed(whole):
    """Yield a copy for each byte, with one bit of it flipped, another for each next byte."""
    for at in range(len(whole)):
        yield at, whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
