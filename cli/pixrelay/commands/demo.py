"""`pixrelay demo`: the real services, between a simulated Pixiv and TelePost."""

import json
import os
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from pixrelay.commands.output import console, print_table, say
from pixrelay.commands.run import run_with_progress
from pixrelay.demo import scene
from pixrelay.demo.inbox import Inbox
from pixrelay.hosting.actor import operator
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import Settings, find_schedule
from pixrelay.simulator import PixivSimulator
from pixrelay.simulator.loopback import LoopbackServer
from pixrelay_scheduler.reports.deliveries import DeliveryRow, list_deliveries
from pixrelay_shared.config import load_config
from pixrelay_shared.config.environment import Environment
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.telemetry.logs import configure_logging


def demo(*, data_dir: Path | None = None) -> int:
    """Send one work from a simulated Pixiv to a stand-in for TelePost, and print each step.

    It starts its own nats-server and PostgreSQL, needs no account and leaves nothing behind.

    Parameters
    ----------
    data_dir
        Keep the demo's log and tables here, for `pixrelay events --data-dir` and the like.
    """
    inbox = Inbox()
    say("Starting nats-server, PostgreSQL, a simulated Pixiv and a stand-in for TelePost.\n")
    with (
        TemporaryDirectory(prefix="pixrelay-demo-") as scratch,
        PixivSimulator() as pixiv,
        LoopbackServer(inbox.respond) as receiver,
    ):
        scene.publish_works(pixiv)
        path = Path(scratch, "demo.json")
        path.write_text(json.dumps(scene.config(pixiv.refresh_token, receiver.url)))
        # The user's token, proxy and servers stay out of the demo.
        env = {"PATH": os.environ.get("PATH", ""), "PIXRELAY_PIXIV_BASE_URL": pixiv.url}
        directory = (data_dir or Path(scratch)).absolute()
        settings = Settings(loaded=load_config(path, env), env=Environment(env), data_dir=directory)
        configure_logging("info", env, stream=None, directory=directory / "logs")

        async def play(backend: Backend) -> tuple[SlotOutcome, list[DeliveryRow]]:
            schedule, actor = find_schedule(settings.config, "demo"), operator(settings, None)
            outcome = await run_with_progress(backend, schedule, actor, console(), timeline=True)
            return outcome, await list_deliveries(backend.query, slot=outcome.slot_id)

        outcome, deliveries = with_backend(settings, play)

    _print_inbox(inbox)
    say("\nPostgreSQL shows:\n", style="bold")
    columns = ("route", "item", "status", "attempts", "http_status")
    print_table(columns, map(attrgetter(*columns), reversed(deliveries)))
    say("\nNext: `pixrelay init` writes a config for your own account and TelePost.")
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
