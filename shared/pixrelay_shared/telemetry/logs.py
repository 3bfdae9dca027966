"""Writes log lines in PixivFlow's two formats, to a stream and to rotated files."""

import asyncio
import gzip
import json
import logging
import shutil
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TextIO

import structlog
from structlog.typing import EventDict, WrappedLogger

from pixrelay_shared.background import Step
from pixrelay_shared.config import LogLevel

# Which file a task's lines go to. Tasks inherit it, so two services can share a process.
current_service: ContextVar[str] = ContextVar("current_service", default="scheduler")

_LEVELS = {"debug": 10, "info": 20, "warn": 30, "error": 40}


async def as_service(service: str, step: Step) -> float | None:
    """Run a step, and the tasks that it starts, in the name of another service of this process."""
    outer = current_service.set(service)
    try:
        return await step()
    finally:
        current_service.reset(outer)


def configure_logging(
    level: LogLevel, env: Mapping[str, str], *, stream: TextIO | None, directory: Path | None
) -> None:
    max_bytes = _positive(env.get("PIXIV_LOG_MAX_BYTES"), 20 * 2**20)
    days = _positive(env.get("PIXIV_LOG_RETENTION_DAYS"), 30)
    files = _RotatedFiles(directory, max_bytes, retention_s=days * 86400) if directory else None
    as_json = env.get("PIXIV_LOG_FORMAT", "").strip().lower() == "json"
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.format_exc_info,
            partial(_render, as_json=as_json),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(_LEVELS[level]),
        logger_factory=lambda *_: _Output(stream, files),
    )
    # Libraries log whole URLs at lower levels, and a route's URL may hold a secret.
    # The handler has the level too, since psycopg sets a lower one for its own logger.
    logging.basicConfig(level=logging.ERROR, handlers=[_Forward(logging.ERROR)], force=True)


def _positive(text: str | None, default: float) -> float:
    with suppress(ValueError):
        if 0 < (number := float(text or "")) < float("inf"):
            return number
    return default


def _render(_: WrappedLogger, method: str, fields: EventDict, *, as_json: bool) -> str:
    timestamp = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    level = {"warning": "warn", "exception": "error"}.get(method, method)
    message = str(fields["event"])
    if " " in message:  # a one-word message stays among the fields too
        del fields["event"]
    if as_json:
        return _dumps({"timestamp": timestamp, "level": level, "message": message, **fields})
    # A message may quote Pixiv or TelePost, whose text must not start a line of its own.
    line = f"[{timestamp}] [{level.upper()}] {' '.join(message.split())}"
    return f"{line} {_dumps(fields)}" if fields else line


def _dumps(fields: EventDict) -> str:
    return json.dumps(fields, ensure_ascii=False, default=str)


@dataclass(frozen=True)
class _RotatedFiles:
    """Appends to `<service>.log`, and archives it when it is full. I/O errors are ignored."""

    directory: Path
    max_bytes: float
    retention_s: float

    def write(self, service: str, line: str) -> None:
        path = self.directory / f"{service}.log"
        with suppress(OSError):
            self.directory.mkdir(parents=True, exist_ok=True)
            # Opened for each line, because another process may have rotated the file.
            with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(line + "\n")
                if file.tell() < self.max_bytes:
                    return
            name = f"{service}-{datetime.now(UTC):%Y-%m-%dT%H-%M-%S-%f}"[:-3] + "Z.log"
            if not any(self.directory.glob(f"{name}*")):  # else the next line rotates it
                full = path.rename(path.with_name(name))
                # Compressing would stall the event loop. The process waits for this at exit.
                with suppress(RuntimeError):  # no thread can start, so the file stays plain
                    threading.Thread(target=self._archive, args=(service, full)).start()

    def _archive(self, service: str, full: Path) -> None:
        unfinished = Path(f"{full}.gz.part")  # which no reader lists
        with suppress(OSError):
            with full.open("rb") as plain, gzip.open(unfinished, "wb", compresslevel=1) as packed:
                shutil.copyfileobj(plain, packed)
            unfinished.rename(f"{full}.gz")
            full.unlink()
            for archive in self.directory.glob(f"{service}-*.log*"):
                if archive.stat().st_mtime < time.time() - self.retention_s:
                    archive.unlink()


@dataclass(frozen=True)
class _Output:
    """The logger to which structlog hands each finished line."""

    stream: TextIO | None
    files: _RotatedFiles | None

    def msg(self, line: str) -> None:
        if self.stream:
            with suppress(OSError, ValueError):
                print(line, file=self.stream, flush=True)
        if self.files:
            self.files.write(current_service.get(), line)

    debug = info = warning = error = exception = critical = msg


class _Forward(logging.Handler):
    """Passes the libraries' log records to structlog."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError):
            return  # pixrelay ended the task itself, as it does a request that outlasts a stop
        message = f"{record.name}: {record.getMessage()}"
        structlog.get_logger().error(message, exc_info=record.exc_info or False)
