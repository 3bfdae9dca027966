"""`pixrelay demo`: the real services, between a simulated Pixiv and TelePost."""

import json
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from operator import attrgetter
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from rich.progress import Progress

from pixrelay.commands.output import console, print_table, say
from pixrelay.commands.run import run_with_progress
from pixrelay.commands.serve import run_services
from pixrelay.demo import channel, scene
from pixrelay.demo.history import PastClock, live_through
from pixrelay.demo.inbox import Inbox
from pixrelay.demo.reviewers import Reviewers
from pixrelay.hosting.actor import operator
from pixrelay.hosting.backend import Backend, Stopped, with_backend
from pixrelay.hosting.settings import Settings, find_schedule
from pixrelay.simulator import PixivSimulator
from pixrelay.simulator.loopback import LoopbackServer
from pixrelay_scheduler.reports.deliveries import DeliveryRow, list_deliveries
from pixrelay_shared.config import load_config
from pixrelay_shared.config.environment import Environment
from pixrelay_shared.errors import UsageError
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.telemetry.logs import configure_logging
from pixrelay_shared.text import count
from pixrelay_shared.web.server import listen

_MOST_DAYS = 90


def demo(
    *, serve: bool = False, days: int = 21, port: int = 0, data_dir: Path | None = None
) -> int:
    """Send one work from a simulated Pixiv to a stand-in for TelePost, and print each step.

    It starts its own nats-server and PostgreSQL, needs no account and leaves nothing behind.

    Parameters
    ----------
    serve
        Fill in some weeks of history instead, and leave the console running until Ctrl-C.
    days
        With --serve, how many days of history.
    port
        With --serve, the console's port on 127.0.0.1; 0 for any that is free.
    data_dir
        Keep the demo's log and tables here, for `pixrelay events --data-dir` and the like.
    """
    return _serve(days, port, data_dir) if serve else _send_one(data_dir)


@contextmanager
def _settings(
    config: dict[str, object], pixiv: PixivSimulator, data_dir: Path | None, **variables: str
) -> Iterator[Settings]:
    say("Starting nats-server, PostgreSQL, a simulated Pixiv and a stand-in for TelePost.\n")
    with TemporaryDirectory(prefix="pixrelay-demo-") as scratch:
        path = Path(scratch, "demo.json")
        path.write_text(json.dumps(config))
        # The user's token, proxy and servers stay out of the demo.
        env = {"PATH": os.environ.get("PATH", ""), "PIXRELAY_PIXIV_BASE_URL": pixiv.url} | variables
        directory = (data_dir or Path(scratch)).absolute()
        configure_logging("info", env, stream=None, directory=directory / "logs")
        yield Settings(loaded=load_config(path, env), env=Environment(env), data_dir=directory)


def _serve(days: int, port: int, data_dir: Path | None) -> int:
    if not 1 <= days <= _MOST_DAYS:
        raise UsageError(f"--days is {days}", remedy=f"Give a number from 1 to {_MOST_DAYS}.")
    if not 0 <= port <= 65535:
        raise UsageError(f"--port is {port}", remedy="Give a port up to 65535, or leave it out.")
    clock, token = PastClock(timedelta(days=days)), token_hex(6)
    reviewers = Reviewers(clock)
    with (
        listen("127.0.0.1", port, setting="--port") as listener,
        PixivSimulator(clock.now) as pixiv,
        LoopbackServer(reviewers.respond) as receiver,
        _settings(
            channel.config(pixiv.refresh_token, receiver.url),
            pixiv,
            data_dir,
            PIXRELAY_ADMIN_TOKEN=token,
        ) as settings,
        suppress(Stopped),
    ):

        async def play(backend: Backend) -> None:
            if await backend.log.head():
                raise UsageError(
                    f"{settings.data_dir} already holds a log, and a history starts from nothing",
                    remedy="Name a new directory, or leave --data-dir out. Nothing was changed.",
                )
            with Progress(console=console(), transient=True) as progress:
                bar = progress.add_task(f"Living through {count(days, 'day')}", total=1)
                await live_through(
                    backend, clock, pixiv, reviewers, lambda n: progress.update(bar, completed=n)
                )
            address = "127.0.0.1:{1}/dashboard".format(*listener.getsockname())
            say(f"The console is at http://guest:{token}@{address}", style="bold")
            say(f"If the browser asks, give any name and the password {token}.")
            say("Every button works, and nothing leaves this machine. Ctrl-C stops the demo.")
            await run_services(("scheduler", "delivery"), listener, backend, reloads=False)

        # A closed terminal ends the demo, where it would make `pixrelay up` reload.
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
        with_backend(settings, play, clock=clock)
    return 0


def _send_one(data_dir: Path | None) -> int:
    inbox = Inbox()
    with (
        PixivSimulator() as pixiv,
        LoopbackServer(inbox.respond) as receiver,
        _settings(scene.config(pixiv.refresh_token, receiver.url), pixiv, data_dir) as settings,
    ):
        scene.publish_works(pixiv)

        async def play(backend: Backend) -> tuple[SlotOutcome, list[DeliveryRow]]:
            schedule, actor = find_schedule(settings.config, "demo"), operator(settings, None)
            outcome = await run_with_progress(backend, schedule, actor, console(), timeline=True)
            return outcome, await list_deliveries(backend.query, slot=outcome.slot_id)

        outcome, deliveries = with_backend(settings, play)

    _print_inbox(inbox)
    say("\nPostgreSQL shows:\n", style="bold")
    columns = ("route", "item", "status", "attempts", "http_status")
    print_table(columns, map(attrgetter(*columns), reversed(deliveries)))
    say("\nNext: `pixrelay init` writes a config for your own account and chat.")
    return 1 if outcome.alertable else 0


def _print_inbox(inbox: Inbox) -> None:
    say("\nThe stand-in for TelePost received:\n", style="bold")
    for name, content in inbox.files.items():
        say(f"  {'file':<16} {name} ({len(content):,} bytes)")
    for name, value in inbox.fields.items():
        if name != "media_assets":
            say(f"  {name:<16} {value}")
    for summary in inbox.outcomes:
        say(f"  {'outcome':<16} {summary['slot_id']}: {summary['status']}")
