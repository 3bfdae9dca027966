"""The context and the named events of log lines, in both formats."""

from pixrelay.simulator import Fault
from pixrelay_shared.events.slot import FallbackAdvanced
from tests.support.api import api_client

SCHEDULE = {"id": "bot1-daily"}


def named(lines, prefix):
    return [line for line in lines if line.get("event", "").startswith(prefix)]


async def test_an_entry_logs_one_error_line_and_downloads_share_its_context(world, logged):
    gone, _ = world.add(), world.add()
    world.pixiv.inject(Fault.status(404), path=f"/{gone.id}_", count=None)
    await world.start(schedule=SCHEDULE)

    slot_id = (await world.run("bot1-daily")).slot_id

    context = {"service": "pixivflow", "component": "illustration_target", "pixiv_id": gone.id}
    context |= {"bot_id": "bot1", "schedule_id": "bot1-daily"}
    context |= {"slot_id": slot_id, "trace_id": slot_id, "http_status": 404}
    [entry] = await world.log.read("error.*")
    [error] = [line for line in logged() if line["level"] == "error"]
    refused, _of_the_copy = named(logged(), "download_http_failed")
    assert error.items() >= (context | {"stage": "pixiv_download", "error_id": entry.seq}).items()
    assert (error["message"], error["error_type"]) == ("system_error recorded", "PIXIV_NOT_FOUND")
    assert error["error"] == entry.event.diagnosis.message
    assert refused.items() >= (context | {"stage": "download", "attempt": 1}).items()
    assert "pixiv_id" not in named(logged(), "schedule.outcome")[0]


async def test_each_wider_scan_logs_the_line_that_pixivflow_does(world, logged):
    await world.start()

    await world.run()

    stages = [event.stage for event in world.log.events(FallbackAdvanced)]
    lines = [line for line in logged() if line["message"] == "Candidate fallback advanced"]
    assert [line["fallback_stage"] for line in lines] == stages != []


async def test_a_download_logs_each_attempt_and_its_end(world, logged):
    work = world.add()
    world.pixiv.inject(Fault.status(500), path="/img-original/", count=None)
    await world.start(download={"maxRetries": 2, "retryDelay": 70})

    await world.run()

    lines = named(logged(), "download_")
    assert [(line["event"], line["attempt"], line.get("http_status")) for line in lines] == [
        ("download_started", 1, None),
        ("download_retry", 1, 500),
        ("download_started", 2, None),
        ("download_failed", 2, 500),
        ("download_started", 1, None),  # the smaller copy
        ("download_completed", 1, None),
        ("download_started", 1, None),  # the preview
        ("download_completed", 1, None),
    ]
    assert {(line["pixiv_id"], line["stage"]) for line in lines} == {(work.id, "download")}
    assert (lines[1]["retry_delay_ms"], "500" in lines[3]["error"]) == (70, True)


async def test_a_trigger_logs_its_arrival_and_one_result(world, logged):
    await world.start(schedulerRuntime={"mode": "external"})
    path = "/internal/schedules/daily/run"
    headers = {"X-Attempt-Id": "run:7 <b>", "X-Schedule-Provider": "cron:job"}

    async with api_client(world, "trigger-token") as client:
        await client.post(path, headers={"Authorization": "Bearer wrong-token"})
        await client.post("/internal/schedules/other/run")
        slot_id = (await client.post(path, headers=headers)).json()["schedule"]["slotId"]
        await world.consumers.settle()
        await client.post(path)
        world.clock.advance(20 * 3600)
        await client.post(path)

    lines = named(logged(), "schedule.trigger_")
    assert [line["event"] for line in lines[::2]] == ["schedule.trigger_received"] * 5
    assert [(line["event"].partition("_")[2], line["http_status"]) for line in lines[1::2]] == [
        ("unauthorized", 401),
        ("not_found", 404),
        ("accepted", 202),
        ("already_completed", 200),
        ("rejected", 410),
    ]
    accepted = {"path": path, "method": "POST", "attempt_id": "run:7b", "provider": "cronjob"}
    accepted |= {"schedule_id": "daily", "slot_id": slot_id, "disposition": "accepted"}
    assert lines[5].items() >= (accepted | {"trigger_source": "http"}).items()
    assert all(line["elapsed_ms"] >= 0 for line in lines[1::2])
    assert "attempt_id" not in lines[1]
    assert "-token" not in str(lines)
