"""The system errors that real slots record."""

from typing import get_args

import pytest

from pixrelay.simulator import Fault
from pixrelay_scheduler.system_errors.recording import recording_bugs
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events.error import ErrorRecorded, ErrorType
from pixrelay_shared.events.slot import FallbackAdvanced
from tests.support.receiver import NOTIFICATIONS, error
from tests.support.world import TAG, target

TELEGRAM = {"type": "telegram", "botToken": "123456:" + "a" * 35, "botId": "bot1"}
TELEGRAM |= {"chatId": "-1001", "publishChatId": "-1002"}
TELEGRAM |= {"controlPlaneUrl": "http://127.0.0.1", "controlPlaneToken": "unused"}


def recorded(world):
    return [
        (d.error_type, d.stage, d.http_status, d.retryable, each.pixiv_id)
        for each in world.log.events(ErrorRecorded)
        for d in [each.diagnosis]
    ]


def spoil(fault, path=None):
    return lambda world: world.pixiv.inject(fault, path=path, count=None)


def with_a_bug(world):
    async def put(*_, **__):
        raise KeyError(world.pixiv.refresh_token)

    world.files.put = put


def refused(world):
    world.receiver.always(error(400, "invalid_media", "429 auth timeout"))


DOWNLOAD = "pixiv_download"
WEB_PAGE = Fault.raw("<html></html>", content_type="text/html")
# The cause, its entry, and whether the entry names the work.
CASES = [
    (spoil(Fault.rate_limit()), ("PIXIV_RATE_LIMITED", DOWNLOAD, 403, True), False),
    (spoil(Fault.status(429), "/img-"), ("PIXIV_RATE_LIMITED", DOWNLOAD, 429, True), True),
    (spoil(Fault.status(403), "/img-"), ("PIXIV_CDN_FORBIDDEN", DOWNLOAD, 403, False), True),
    (spoil(Fault.status(401)), ("PIXIV_AUTH_FAILED", DOWNLOAD, 401, True), False),
    (spoil(Fault.status(403)), ("PIXIV_AUTH_FAILED", DOWNLOAD, 403, False), False),
    (spoil(Fault.status(400), "/auth/"), ("PIXIV_AUTH_FAILED", DOWNLOAD, 400, False), False),
    (spoil(Fault.status(404), "/img-"), ("PIXIV_NOT_FOUND", DOWNLOAD, 404, False), True),
    (spoil(Fault.cloudflare()), ("NETWORK_TIMEOUT", DOWNLOAD, 403, True), False),
    (
        spoil(Fault.status(500, user_message="author of 429 not found")),
        ("NETWORK_TIMEOUT", DOWNLOAD, 500, True),
        False,
    ),
    (spoil(WEB_PAGE, "/img-"), ("DOWNLOAD_CORRUPTED", DOWNLOAD, 200, True), True),
    (refused, ("TELEGRAM_UPLOAD_FAILED", "delivery", 400, False), True),
    (with_a_bug, ("INTERNAL_ERROR", "run", None, True), False),
]


def test_every_type_is_produced_below():
    tested_alone = {"CONFIG_ERROR", "IMAGE_PROCESS_FAILED"}

    assert {entry[0] for _, entry, _ in CASES} | tested_alone == set(get_args(ErrorType))


@pytest.mark.parametrize(("cause", "entry", "names_work"), CASES, ids=[c[1][0] for c in CASES])
async def test_a_failure_is_one_entry_however_often_the_slot_meets_it(
    world, cause, entry, names_work
):
    work = world.add()
    cause(world)
    await world.start()

    outcome = await world.run()

    assert recorded(world) == [(*entry, work.id if names_work else None)]
    [record] = await world.log.read("error.*")
    assert record.correlation_id == outcome.slot_id
    assert world.pixiv.refresh_token.encode() not in record.raw


async def test_a_failed_conversion_is_not_recorded_again_by_a_wider_scan(world):
    work = world.pixiv.add_ugoira(tags=[TAG], delays=[600_001])
    await world.start()

    await world.run()

    assert world.log.events(FallbackAdvanced)
    assert recorded(world) == [("IMAGE_PROCESS_FAILED", "image_process", None, True, work.id)]


async def test_a_refused_target_is_a_config_error(world):
    await world.start(routes={"bot": TELEGRAM})

    await world.run()

    assert recorded(world) == [("CONFIG_ERROR", "config", None, False, None)]


async def test_a_named_work_that_is_gone_is_recorded_in_each_slot(world):
    await world.start(target(tag=None, illustId=4290401))

    await world.run()
    await world.run()

    assert recorded(world) == [("PIXIV_NOT_FOUND", DOWNLOAD, 404, False, 4290401)] * 2


async def test_empty_days_and_filters_are_no_errors(world):
    await world.start(target(maxPageCount=1))
    empty = await world.run()
    world.add(pages=2)

    filtered = await world.run()

    reasons = [each.targets[0].failure.reason for each in (empty, filtered)]
    assert (reasons, recorded(world)) == (["no_candidate", "filter_exhausted"], [])


async def test_a_timeout_is_recorded(world):
    gate = world.pixiv.hold()
    await world.start(schedule={"timeout": 5000})

    await world.time_out(gate, 5)

    assert recorded(world) == [("NETWORK_TIMEOUT", "run", None, True, None)]


async def test_messages_that_return_add_no_entries(world):
    world.add()
    refused(world)
    world.receiver.always(error(400, "invalid"), path=NOTIFICATIONS)
    routes = {"bot": world.receiver.route(), "old": TELEGRAM}
    await world.start(target(), target(id="old", delivery={"target": "old"}), routes=routes)
    await world.run()
    before = recorded(world)

    for queue in world.consumers.queues.values():
        queue.read_to = 0
    await world.consumers.settle()

    kinds = {(entry[0], entry[4] is None) for entry in before}
    dead_work, dead_notice = ("TELEGRAM_UPLOAD_FAILED", False), ("TELEGRAM_UPLOAD_FAILED", True)
    assert kinds == {("CONFIG_ERROR", True), dead_work, dead_notice}
    assert recorded(world) == before


async def test_a_handler_with_a_bug_is_recorded_once_and_still_fails(world):
    async def buggy(_):
        raise ZeroDivisionError

    await world.start()
    await world.fire()

    opened = world.log.records[-1]

    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            await recording_bugs(world.log, buggy)(opened)

    assert recorded(world) == [("INTERNAL_ERROR", "run", None, True, None)]


async def test_an_entry_that_cannot_be_stored_is_logged_and_stops_nothing(world, logged):
    gone, good = world.add(), world.add()
    world.pixiv.inject(Fault.status(404), path=f"/{gone.id}_", count=None)
    append = world.log.append

    async def refuse_errors(subject, *args, **options):
        if subject.startswith("error."):
            raise LogUnavailable("the disk is full")
        return await append(subject, *args, **options)

    world.log.append = refuse_errors
    await world.start()

    await world.run()

    [line] = [line for line in logged() if line["level"] == "error"]
    assert (world.reviewed, line["pixiv_id"], "error_id" in line) == ([good.id], gone.id, False)
