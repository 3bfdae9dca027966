"""What a process sees of itself, its disks and the other service, on a real NATS."""

import shutil
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from pixrelay.alerts.process_faults import ProcessFaults
from pixrelay_shared.config import Config
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.presence import Process, announce
from pixrelay_shared.web.monitor import Monitor, NotConsuming
from tests.support.memory import memory_runtime
from tests.support.waiting import eventually

GIB = 2**30


@pytest.fixture
async def seen(nats_url, namespace, tmp_path):
    """A delivery service that runs alone. Set `process` and `unready` to give it faults."""

    async def check():
        if state.unready:
            raise state.unready

    async with connect(nats_url) as client:
        state = SimpleNamespace(process=Process(name="here:1"), unready=None)
        state.faults = ProcessFaults(
            runtime=memory_runtime(Config(targets=())),
            services=["delivery"],
            describe=lambda: state.process,
            monitor=Monitor(faults=list, check=check, scrape=None, guard=None),
            nats=client,
            namespace=namespace,
            database=None,
            data_dir=tmp_path / "not" / "made",
        )
        yield state


async def problems(seen):
    return {fault.key: fault.problem for fault in (await seen.faults.look()).present}


def with_disk(monkeypatch, free, size):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free, total=size))


@pytest.mark.parametrize(
    ("free", "size", "is_low"),
    [
        (GIB, 500 * GIB, False),
        (GIB - 1, 500 * GIB, True),
        (GIB // 4, GIB, False),
        (GIB // 6, GIB, True),
        (0, 0, False),
    ],
)
async def test_a_disk_is_low_under_a_gibibyte_or_a_fifth(seen, monkeypatch, free, size, is_low):
    with_disk(monkeypatch, free, size)

    assert list(await problems(seen)) == [f"disk:the disk of {seen.faults.data_dir}"] * is_low


async def test_an_account_and_a_stream_that_are_nearly_full_are_low(seen, start_nats, monkeypatch):
    with_disk(monkeypatch, GIB, GIB)
    limits = "jetstream: {max_file: 10485760}, users: [{user: u, password: p}]"
    server, stream = start_nats(f"accounts: {{A: {{{limits}}}}}"), seen.faults.namespace
    async with connect(f"u:p@{server.address}") as seen.faults.nats:
        js = seen.faults.nats.jetstream()
        await js.add_stream(name=stream, subjects=["log"], max_bytes=9 * 2**20)
        lows = []
        for _ in range(17):
            await js.publish("log", bytes(2**19))
            lows.append(await problems(seen))

    assert [len(each) for each in lows] == [0] * 14 + [1, 2, 2]
    assert lows[-1] == {
        f"disk:the stream {stream}": f"the stream {stream} has 0 MiB free, of 9",
        "disk:the JetStream account": "the JetStream account has 1 MiB free, of 10",
    }


async def test_the_loss_of_nats_names_a_full_disk_too(seen, monkeypatch):
    with_disk(monkeypatch, 2**20, GIB)
    seen.unready = LogUnavailable("NATS takes no appends")

    fault = (await seen.faults.nats_fault()).fault

    assert fault.key == "nats:delivery on here:1"
    assert fault.problem.endswith("has 1 MiB free, of 1,024")


async def test_a_failed_append_counts_until_any_process_has_appended(seen):
    seen.process = replace(seen.process, cannot_append=True)
    assert await seen.faults.nats_fault()
    assert await seen.faults.nats_fault()

    seen.faults.runtime.log.append_raw("slot.a", b"")

    assert await seen.faults.nats_fault() is None


async def test_stalled_consumers_are_no_loss_of_nats(seen):
    seen.unready = NotConsuming({"pixrelay-slots": "deleted"})

    assert await seen.faults.nats_fault() is None
    assert not seen.faults.is_consuming


async def test_a_scheduler_is_missed_once_it_has_run_unless_it_may_sleep(
    seen, nats_url, namespace, monkeypatch
):
    with_disk(monkeypatch, GIB, GIB)
    assert (await seen.faults.look()).gone(["absent:scheduler", "postgres:"]) == set()
    async with connect(nats_url) as other:
        await announce(other, namespace, "scheduler", lambda: Process(faults=("postgres:",)))
        await other.flush()
        assert await eventually(seen.faults.seen_by_others) == {"postgres:"}
        assert (await seen.faults.look()).gone(["absent:scheduler"]) == {"absent:scheduler"}

    assert await eventually(lambda: problems(seen)) == {
        "absent:scheduler": "no scheduler service answers"
    }
    config = seen.faults.runtime.config
    sleepy = replace(config.scheduler_runtime, exit_when_idle=True)
    seen.faults.runtime.config = replace(config, scheduler_runtime=sleepy)
    assert await problems(seen) == {}
