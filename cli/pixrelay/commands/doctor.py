"""`pixrelay doctor`: what is wrong with a deployment, and what to do about it."""

import asyncio
import signal
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from rich.text import Text

from pixrelay.commands.output import console, present
from pixrelay.doctor.alerts import check_alerts
from pixrelay.doctor.findings import Finding, Section
from pixrelay.doctor.local import check_config, check_disks
from pixrelay.doctor.pixiv import check_pixiv
from pixrelay.doctor.replies import prepare_directory
from pixrelay.doctor.routes import check_routes
from pixrelay.doctor.servers import ServerCheck
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, Settings, load_settings
from pixrelay.hosting.shared_usage import shared_usage
from pixrelay_shared.config import ConfigError
from pixrelay_shared.errors import UsageError
from pixrelay_shared.telemetry.logs import configure_logging
from pixrelay_shared.text import count, printable

_COLOURS = {"ok": "green", "unknown": "dim", "warning": "yellow", "failure": "red"}


def doctor(
    *,
    pixiv: bool = False,
    save: Path | None = None,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> int:
    """Check the config, both servers, the services, the Pixiv token and each route.

    Submits nothing. Exits with 0, or 1 if a check fails, or 2 if the config cannot be used.

    Parameters
    ----------
    pixiv
        Also try each of Pixiv's endpoints that the config needs, once.
    save
        Keep Pixiv's replies in this directory, without tokens or personal details, for a bug
        report. Implies --pixiv.
    """
    try:
        settings = load_settings(where)
        _ = settings.namespace, settings.delivery_port
    except UsageError as error:
        problems = error.problems if isinstance(error, ConfigError) else [error.problem]
        findings = [Finding("config", "failure", str(each), error.remedy) for each in problems]
        present(findings, _print, json)
        return error.exit_code
    if save:
        prepare_directory(save := save.expanduser())
    configure_logging("error", settings.env, stream=None, directory=None)
    # SIGTERM must unwind too, or it would leave embedded servers running.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        findings = asyncio.run(_run_checks(settings, pixiv or bool(save), save))
    finally:
        signal.signal(signal.SIGTERM, previous)
    present(findings, _print, json)
    return int(any(finding.status == "failure" for finding in findings))


async def _run_checks(settings: Settings, endpoints: bool, save_in: Path | None) -> list[Finding]:
    local = [check_config(settings), check_disks(settings), await check_alerts(settings)]
    # Servers are opened alone, since starting one blocks the loop.
    check, sharing = ServerCheck(settings), Section("pixiv")
    servers = await check.run()
    opening = shared_usage(settings, lambda error: sharing.fail(error.problem, error.remedy))
    async with opening if check.has_found_log else nullcontext() as usage:
        pixiv, routes = await asyncio.gather(
            check_pixiv(settings, usage, endpoints=endpoints, save_in=save_in),
            check_routes(settings),
        )
    sections = (*local, *servers, sharing, *pixiv, *routes)
    return [each for section in sections for each in section.findings]


def _print(findings: list[Finding]) -> None:
    out, check = console(), None
    for finding in findings:
        if finding.check != check:
            check = finding.check
            out.print(Text(printable(check), "bold"))
        status = (f"{finding.status:<8}", _COLOURS[finding.status])
        out.print(Text.assemble("  ", status, " ", printable(finding.message)), soft_wrap=True)
        if finding.remedy:
            remedy = printable(" ".join(finding.remedy.split()))
            out.print(Text(f"{'':11}{remedy}", "dim"), soft_wrap=True)
    statuses = Counter(finding.status for finding in findings)
    out.print(f"\n{count(statuses['failure'], 'failure')}, {count(statuses['warning'], 'warning')}")
