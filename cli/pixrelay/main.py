"""The `pixrelay` command. Subcommands are imported when called, so that light ones start fast."""

import atexit
import gc
import io
import os
import sys
import textwrap
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from pixrelay.startup import skip_unused_extras
from pixrelay_shared.errors import PixrelayError, UsageError

_COMMANDS = {
    "demo": ("demo:demo", "Run the whole flow on a simulated Pixiv, with no account."),
    "init": ("init:init", "Write a config for TelePost and a .env to fill in."),
    "login": ("login:login", "Get a Pixiv refresh token through your browser."),
    "download": ("download:download", "Save works, series or an artist's works to disk."),
    "up": ("serve:up", "Run both services in one process."),
    "scheduler": ("serve:scheduler", "Run the scheduler alone."),
    "delivery": ("serve:delivery", "Run the delivery service alone."),
    "run": ("run:run", "Run targets once, now, and print the outcome."),
    "send": ("send:send", "Send the works that you name, now."),
    "block": ("blocks:block", "Block an artist, a tag or a work."),
    "unblock": ("blocks:unblock", "Lift a block."),
    "blocks": ("blocks:blocks", "List what is blocked."),
    "schedules": ("schedules:app", "List, pause, resume, trigger or backfill schedules."),
    "slots": ("slots:app", "List slots, the runs of a schedule, and how they ended."),
    "works": ("works:works", "List or find the works that were sent, with their verdicts."),
    "deliveries": ("deliveries:app", "List, retry, confirm or discard deliveries."),
    "subscriptions": ("subscriptions:app", "List subscriptions, or replay their events."),
    "explain": ("explain:explain", "Tell a work's story, or say why a run picked its works."),
    "doctor": ("doctor:doctor", "Check the config, the servers, the tokens and the routes."),
    "stats": ("stats:stats", "Show what reviewers accept, and suggest blocks."),
    "taste": ("taste:taste", "Show what has been learnt from the reviewers' verdicts."),
    "supply": ("supply:supply", "Show how long each target's new works will last."),
    "requests": ("requests:requests", "Show the requests to Pixiv of each day, and the budget."),
    "backtest": ("backtest:backtest", "Show what a changed config would have picked."),
    "replay": ("replay:replay", "Check or rebuild the database, or show a past moment."),
    "backup": ("backup:backup", "Save the event log and the unsent files."),
    "restore": ("backup:restore", "Repair a lost or damaged event log."),
    "audit": ("audit:app", "Seal the event log, or prove that it is unchanged."),
    "errors": ("errors:app", "List or resolve system errors."),
    "alerts": ("alerts:app", "Send a test message to the alert URLs."),
    "import-pixivflow": ("import_pixivflow:import_pixivflow", "Import what PixivFlow has sent."),
    "events": ("events:events", "Print the event log."),
}
_INTERRUPTED = 130


def _version() -> str:
    from pixrelay_shared.version import VERSION  # reading it would slow `--help`

    return VERSION


def _names_a_command(arguments: Sequence[str]) -> bool:
    return any(not each.startswith("-") for each in arguments)


def _app(arguments: Sequence[str]) -> App:
    app = App(
        name="pixrelay",
        help="Picks works on Pixiv on a schedule and submits them to TelePost.",
        version=_version,
        # The list of commands has no markup, and a Markdown parser is slow to load.
        help_format="markdown" if _names_a_command(arguments) else "plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_int_as_exit_code_else_zero",
    )
    for order, (name, (target, summary)) in enumerate(_COMMANDS.items()):
        # A summary would hide the docstring of the command that is called.
        help = None if name in arguments[:1] else summary
        app.command(f"pixrelay.commands.{target}", name=name, help=help, sort_key=order)
    config = app.command(App(name="config", help="Check a config.", sort_key=1))
    config.command("pixrelay.commands.config:check", name="check", help="Report all its problems.")
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(20_000)  # at the default of 700, collecting takes a fifth of a start
    atexit.register(gc.freeze)  # which spares the exit its collections of all that was loaded
    arguments = sys.argv[1:] if arguments is None else arguments
    if _names_a_command(arguments):
        skip_unused_extras()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # titles, under an ASCII locale
    try:
        return int(_app(arguments)(arguments, exit_on_error=False))
    except CycloptsError:
        return UsageError.exit_code
    except PixrelayError as error:
        print(f"error: {error.problem}", file=sys.stderr)
        if error.remedy:
            print(f"\n{textwrap.indent(error.remedy, '  ')}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # as under `| head`; Python would complain again on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
