import gzip
import io
import json
import os
import re
import shutil
import threading

import pytest
import structlog

from pixrelay_shared.telemetry.logs import configure_logging
from tests.support.waiting import LIMIT_S, wait_until


@pytest.fixture
def logging_to(tmp_path):
    def configure(level="info", directory=tmp_path, **env):
        stream = io.StringIO()
        configure_logging(level, env, stream=stream, directory=directory)
        return structlog.get_logger(), stream

    yield configure
    structlog.reset_defaults()


def test_a_text_line_has_time_level_message_and_context(logging_to):
    log, stream = logging_to()

    with structlog.contextvars.bound_contextvars(slot_id="朝"):
        log.warning("two\nlines here", attempt=2)

    expected = r'\[\d{4}-.*Z\] \[WARN\] two lines here \{"attempt": 2, "slot_id": "朝"\}\n'
    assert re.fullmatch(expected, stream.getvalue())


def test_a_json_line_keeps_a_named_event(logging_to, tmp_path):
    log, _ = logging_to(PIXIV_LOG_FORMAT="json")

    log.debug("too quiet")
    log.info("schedule.outcome", status="success")

    line = json.loads((tmp_path / "scheduler.log").read_text())
    assert (line["level"], line["event"], line["status"]) == ("info", "schedule.outcome", "success")


def test_a_full_file_is_gzipped_and_old_archives_go(logging_to, tmp_path):
    stale = tmp_path / "scheduler-2020-01-01T00-00-00-000Z.log.gz"
    stale.touch()
    os.utime(stale, (0, 0))
    log, _ = logging_to(PIXIV_LOG_MAX_BYTES="100", PIXIV_LOG_RETENTION_DAYS="soon")

    log.info("a long line " * 10)
    log.info("the next")

    wait_until(lambda: not stale.exists())
    [archive] = tmp_path.glob("scheduler-*Z.log.gz")
    assert b"a long line" in gzip.decompress(archive.read_bytes())
    assert (tmp_path / "scheduler.log").read_text().endswith("the next\n")


def test_logging_does_not_wait_for_the_gzip_and_loses_no_line(logging_to, tmp_path, monkeypatch):
    all_logged, copy = threading.Event(), shutil.copyfileobj

    def copy_later(*files):
        all_logged.wait(LIMIT_S)
        copy(*files)

    monkeypatch.setattr(shutil, "copyfileobj", copy_later)
    log, stream = logging_to(PIXIV_LOG_MAX_BYTES="1")

    for number in range(20):
        log.info(f"line {number}")
    assert not list(tmp_path.glob("*.gz"))
    all_logged.set()

    wait_until(lambda: not list(tmp_path.glob("*Z.log")))
    parts = [gzip.decompress(path.read_bytes()) for path in sorted(tmp_path.glob("*.gz"))]
    parts += [path.read_bytes() for path in tmp_path.glob("scheduler.log")]
    assert b"".join(parts).decode() == stream.getvalue()


def test_an_unwritable_directory_stops_nothing(logging_to, tmp_path):
    (tmp_path / "file").touch()
    log, stream = logging_to(directory=tmp_path / "file" / "logs")

    log.info("still here")

    assert "still here" in stream.getvalue()
