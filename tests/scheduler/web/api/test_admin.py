"""The system errors and the log files over HTTP."""

import gzip

import pytest
import structlog

from pixrelay.simulator import Fault
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_shared.telemetry.logs import configure_logging, current_service
from tests.support.relay import Relay
from tests.support.waiting import wait_until

ERRORS = "/admin/system-errors"


async def fail(world, status):
    work = world.add()
    world.pixiv.inject(Fault.status(status), path=f"/{work.id}_", count=None)
    return work, await world.run()


async def statuses(admin, **params):
    rows = (await admin.get(ERRORS, params=params)).json()["errors"]
    return [row["http_status"] for row in rows]


async def test_an_entry_has_every_field_and_is_resolved_once(world, admin):
    work, outcome = await fail(world, 404)
    [entry] = await world.log.read("error.*")

    first = await admin.post(f"{ERRORS}/{entry.seq}/resolve")
    world.clock.advance(60)
    second = await admin.post(f"{ERRORS}/{entry.seq}/resolve")

    assert second.json() == first.json()
    assert (await admin.get(ERRORS)).json()["errors"] == [
        {
            "id": entry.seq,
            "service": "pixivflow",
            "component": "illustration_target",
            "bot_id": "daily",
            "schedule_id": "daily",
            "slot_id": outcome.slot_id,
            "target_id": "art",
            "pixiv_id": work.id,
            "stage": "pixiv_download",
            "error_type": "PIXIV_NOT_FOUND",
            "message": "Pixiv's image host answered 404",
            "remedy": "If it refuses every file, try another address through network.proxy.",
            "http_status": 404,
            "retryable": False,
            "trace_id": outcome.slot_id,
            "created_at": f"{entry.time:%Y-%m-%dT%H:%M:%SZ}",
            "resolved_at": first.json()["resolved_at"],
        }
    ]


async def test_each_filter_narrows_the_list(world, admin):
    await fail(world, 404)
    await fail(world, 403)  # and meets the first work again
    oldest, *_, newest = await world.log.read("error.*")
    await admin.post(f"{ERRORS}/{oldest.seq}/resolve")

    assert await statuses(admin, stage="pixiv_download", bot_id="daily", to="") == [404, 403, 404]
    assert await statuses(admin, limit=2) == [404, 403]
    assert await statuses(admin, error_type="PIXIV_NOT_FOUND") == [404, 404]
    assert await statuses(admin, resolved="true") == [404]
    assert await statuses(admin, resolved="0") == [404, 403]
    assert await statuses(admin, to=oldest.time.isoformat()) == [404]
    assert await statuses(admin, **{"from": newest.time.isoformat()}) == [404, 403]
    assert await statuses(admin, bot_id="other") == await statuses(admin, stage="run") == []


async def test_a_bad_filter_is_named_and_another_event_is_no_error(world, admin):
    await world.run()
    bad = {"limit": "501", "bot_id": "a\0", "from": "0001-01-01T00:00+09:00", "resolved": "maybe"}

    for name, value in bad.items():
        answer = await admin.get(ERRORS, params={name: value})
        assert (answer.status_code, name in answer.json()["error"]) == (400, True)
    for id in (1, 0, -1, "x", "9" * 19, "9" * 5000):
        assert (await admin.post(f"{ERRORS}/{id}/resolve")).status_code == 404


async def test_without_postgres_only_the_list_is_away(world, admin, database_url, namespace):
    await fail(world, 404)
    [entry] = await world.log.read("error.*")
    with Relay(database_url) as relay:
        world.projector = Projector(Database(relay.url, namespace), world.log)
        relay.down()

        listed = await admin.get(ERRORS)
        resolved = await admin.post(f"{ERRORS}/{entry.seq}/resolve")

    assert (listed.status_code, resolved.status_code) == (503, 200)
    assert "PostgreSQL" in listed.json()["error"]


@pytest.fixture(params=["text", "json"])
def logs(request, world):
    """An archive and two current files. Each message starts with its name."""
    directory, log = world.directory / "logs", structlog.get_logger()
    env = {"PIXIV_LOG_FORMAT": request.param}
    configure_logging("info", env | {"PIXIV_LOG_MAX_BYTES": "1"}, stream=None, directory=directory)
    log.info("archived line", bot_id="bot1")
    wait_until(lambda: [path.suffix for path in directory.iterdir()] == [".gz"])
    configure_logging("info", env, stream=None, directory=directory)
    log.error('braces line {"bot_id": "bot1"}', bot_id="bot2", stage="run", service="pixivflow")
    outer = current_service.set("delivery")
    log.warning("sent line")
    current_service.reset(outer)
    structlog.reset_defaults()
    return directory


async def downloaded(admin, **params):
    answer = await admin.get("/admin/logs/download", params=params)
    lines = gzip.decompress(answer.content).decode().splitlines()
    return [name for line in lines for name in ("archived", "braces", "sent") if name in line]


async def test_a_download_is_filtered_in_either_format(admin, logs):
    assert await downloaded(admin) == ["sent", "archived", "braces"]
    assert await downloaded(admin, bot_id="bot1") == ["archived"]
    assert await downloaded(admin, level="warn") == ["sent"]
    assert await downloaded(admin, stage="run", level="error") == ["braces"]
    assert await downloaded(admin, service="scheduler") == ["archived", "braces"]
    assert await downloaded(admin, service="pixivflow") == ["braces"]
    assert await downloaded(admin, file="delivery.log", **{"from": "2020-01-01"}) == ["sent"]
    assert await downloaded(admin, to="2020-01-01") == []
    assert await downloaded(admin, **{"from": "2999-01-01"}) == []


async def test_only_listed_files_can_be_downloaded(world, admin, logs):
    outside = world.directory / "outside.log"
    outside.write_text("sent line\n")
    (logs / "link.log").symlink_to(outside)
    (logs / "scheduler-broken.log.gz").write_bytes(b"\x1f\x8b")

    files = (await admin.get("/admin/logs")).json()["files"]

    assert [file["name"][:11] for file in files] == [
        "delivery.lo",
        "scheduler-2",
        "scheduler-b",
        "scheduler.l",
    ]
    assert files[0]["size"] == (logs / "delivery.log").stat().st_size
    assert await downloaded(admin) == ["sent", "archived", "braces"]
    for name in ("../outside.log", str(outside), "link.log", "delivery.log\0"):
        assert (await admin.get("/admin/logs/download", params={"file": name})).status_code == 404
