"""What users stored with a release opens, whole, in every later one."""

import json

import msgspec
import pytest

from pixrelay_scheduler.admin.backup.format import from_line
from pixrelay_shared.events.catalogue import EVENT_TYPES
from pixrelay_shared.events.descriptions import describe
from pixrelay_shared.events.error import ErrorResolved
from tests.audit.recordings import RECORDINGS, state_of

LOGS = sorted(RECORDINGS.glob("*.jsonl"))
each_log = pytest.mark.parametrize("path", LOGS, ids=lambda path: path.stem)


def read(path):
    return [from_line(line) for line in path.read_bytes().splitlines()]


def holds(now, then):
    """A later version may add fields. It may not lose or change one."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(k in now and holds(now[k], then[k]) for k in then)
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_the_recordings_hold_every_event_type():
    assert {record.type for path in LOGS for record in read(path)} == EVENT_TYPES.keys()


@each_log
def test_every_event_is_read_whole_and_can_be_described(path):
    for record in read(path):
        event = record.readable()

        assert holds(json.loads(msgspec.json.encode(event)), json.loads(record.raw)["data"]), (
            record.raw
        )
        assert describe(event), record.type


@each_log
async def test_it_replays_to_the_same_state(world, path):
    for record in read(path):
        world.log.append_raw(record.subject, record.raw)

    state = await state_of(world.log, world.projector)

    recorded = json.loads(path.with_suffix(".state.json").read_text("utf-8"))
    tables = {key.partition(" ")[0] for key in recorded}
    assert {key for key in state if key.partition(" ")[0] in tables} == recorded.keys()
    assert [key for key, row in recorded.items() if not holds(state[key], row)] == []


@each_log
async def test_handling_it_again_sends_and_appends_nothing(world, path):
    recorded = read(path)
    for record in recorded:
        world.log.append_raw(record.subject, record.raw)
    world.clock.advance((recorded[-1].time - world.clock.now()).total_seconds())
    await world.start()

    await world.consumers.settle()

    # The route has an address that the recording does not know.
    # A release that left the error of a cured dead letter open has it closed now.
    names = [record.name for record in world.log.records[len(recorded) :]]
    assert [name for name in names if name != "ErrorResolved"] == ["RoutesRecorded"]
    closed = [each.error_id for each in world.log.events(ErrorResolved)]
    assert len(closed) == len(set(closed))
    assert (world.receiver.requests, world.pixiv.requests) == ([], [])
