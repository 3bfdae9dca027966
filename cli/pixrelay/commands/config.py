"""`pixrelay config`: look at a config without starting anything."""

import asyncio
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pixrelay.alerts.courier import alert_urls, objections
from pixrelay.alerts.heartbeat import heartbeat_url
from pixrelay.hosting.settings import PathOptions, Settings, load_settings
from pixrelay_shared.config import Config, ConfigError, Trigger, UnsetVariable, find_config
from pixrelay_shared.config.advice import blind_spots
from pixrelay_shared.config.cron import Cron
from pixrelay_shared.config.problems import Problem
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.text import count, printable


def check(
    file: Path | None = None, /, *, config: Path | None = None, data_dir: Path | None = None
) -> int:
    """Report every error and warning in a config, and when its schedules fire next.

    Exits with 0 if the config can be used, else 2. Needs no server.

    Parameters
    ----------
    file
        The config. Default: PIXIV_DOWNLOADER_CONFIG, else config/standalone.config.json.
    config
        The same as FILE.
    data_dir
        Where `pixrelay login --save` kept the token, if not in the default place.
    """
    if file and config and file != config:
        raise UsageError("two configs were named", remedy="Give either FILE or --config.")
    path = find_config(file or config, os.environ)
    try:
        settings = load_settings(PathOptions(path, data_dir), needs_pixiv=True)
        _check_alerts(settings)
    except ConfigError as invalid:
        for problem in invalid.problems:
            print(f"error: {problem}", file=sys.stderr)
        for warning in invalid.warnings:
            print(f"warning: {warning}", file=sys.stderr)
        errors = count(len(invalid.problems), "error")
        print(f"\n{path} has {errors}. {invalid.remedy}", file=sys.stderr)
        return invalid.exit_code

    loaded = settings.loaded
    warnings = [*loaded.warnings, *blind_spots(loaded.config, settings.env)]
    for warning in warnings:
        print(f"warning: {warning}")
    counts = (
        count(len(loaded.config.targets), "target"),
        count(len(loaded.config.delivery.targets), "route"),
        count(len(warnings), "warning"),
    )
    print(f"{path} is valid: {', '.join(counts)}.")
    for line in describe_schedules(loaded.config, SystemClock().now()):
        print(printable(line))
    return 0


def _check_alerts(settings: Settings) -> None:
    """Raise for a URL that cannot be used. An unset variable has its warning already."""
    urls = [url for url in alert_urls(settings) if not url.unset(settings.env)]
    unusable = asyncio.run(objections(urls, settings)) if urls else {}
    problems = [Problem(str(url), why) for url, why in unusable.items()]
    if problems:
        raise ConfigError(settings.loaded.path, problems, settings.loaded.warnings)
    with suppress(UnsetVariable):
        heartbeat_url(settings)


def describe_schedules(config: Config, now: datetime) -> Iterator[str]:
    clocks: dict[str, Cron] = {}
    for schedule in config.schedules:
        yield ""
        title = schedule.id if schedule.name == schedule.id else f"{schedule.id} ({schedule.name})"
        if not (schedule.enabled and schedule.cron):
            yield f"Schedule {title} is disabled."
            continue
        cron = clocks[schedule.id] = Cron(schedule.cron, schedule.timezone)
        targets = count(len(config.targets_of(schedule)), "target")
        yield f'Schedule {title} runs {targets} at "{schedule.cron}", next:'
        for fire in cron.upcoming(now):
            clock = "%H:%M:%S" if fire.second else "%H:%M"
            yield f"  {fire:%a %Y-%m-%d {clock}} {schedule.timezone}"

    if not clocks:
        yield from ("", "No schedule is enabled, so targets run only with: pixrelay run")
    elif config.scheduler_runtime.mode == "external":
        yield from _crontab(clocks, config.scheduler_runtime.trigger)


def _crontab(clocks: dict[str, Cron], trigger: Trigger) -> Iterator[str]:
    host = "127.0.0.1" if trigger.host in ("0.0.0.0", "::") else trigger.host
    origin = f"http://[{host}]:{trigger.port}" if ":" in host else f"http://{host}:{trigger.port}"
    yield ""
    yield "In external mode nothing fires by itself. This crontab can be the clock:"
    yield ""
    yield "  # Debian's and macOS's cron ignore CRON_TZ: there, convert to the machine's zone."
    yield "  SCHEDULER_TRIGGER_TOKEN=your-trigger-token"
    for schedule_id, cron in clocks.items():
        yield f"  CRON_TZ={cron.zone.key}"
        yield (
            f"  {cron.crontab_fields} curl -fsS --retry 5 --retry-connrefused -X POST"
            ' -H "Authorization: Bearer $SCHEDULER_TRIGGER_TOKEN"'
            f" {origin}/internal/schedules/{schedule_id}/run"
        )
