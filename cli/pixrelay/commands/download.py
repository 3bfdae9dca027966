"""`pixrelay download`: saves works, series and artists' works to disk."""

import asyncio
import re
import signal
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from msgspec.structs import replace
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn
from rich.progress import TimeRemainingColumn as Remaining

from pixrelay.commands.output import console, print_json, say, tell_of_pause
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, Settings, find_settings
from pixrelay.hosting.shared_usage import shared_usage
from pixrelay_scheduler.admin.download import Downloader, Result, Wanted
from pixrelay_scheduler.pixiv.errors import RENEWAL, BudgetExhausted
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_shared.config import Config
from pixrelay_shared.config.addresses import parse_address
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.telemetry.logs import configure_logging
from pixrelay_shared.text import count, printable

_FORMS = """\
Give the address of a work, a series or an artist, such as:

  https://www.pixiv.net/artworks/ID
  https://www.pixiv.net/novel/show.php?id=ID
  https://www.pixiv.net/novel/series/ID
  https://www.pixiv.net/user/ID/series/ID
  https://www.pixiv.net/users/ID"""
_USERS_PAGE = re.compile(r"/users/\d+/(\w+)(/[^/?#\s])?|/(novel|bookmark)[/.]", re.IGNORECASE)


def download(
    *urls: Annotated[str, Parameter(name="URL", required=True)],
    to: Path | None = None,
    again: bool = False,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> int:
    """Save works, series or all of an artist's works to disk.

    It needs a refresh token, and no config or server. Beside a deployment, it shares the pace and
    the daily budget. Exits with 1 if a work could not be saved.

    Parameters
    ----------
    urls
        Addresses on Pixiv.
    to
        Where to save. Default: the config's download directory, else downloads/.
    again
        Also download the works that are there already. No file is overwritten.
    """
    if not urls:
        raise UsageError("no address was given", remedy=_FORMS)
    wanted = [_read(url) for url in urls]
    settings = find_settings(where, needs_servers=False)
    if not settings.config.pixiv.refresh_token:
        remedy = "Run `pixrelay login --save`, or set PIXIV_REFRESH_TOKEN."
        raise UsageError("no Pixiv refresh token is set", remedy=remedy)
    config = _with_storage(settings, to)
    configure_logging("error", settings.env, stream=sys.stderr, directory=None)
    results: list[Result] = []

    def report(result: Result) -> None:
        results.append(result)
        if not json:
            _print(result)

    # SIGTERM must unwind too, or it would leave a work's staged files behind.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        asyncio.run(_download(settings, config, wanted, report, again=again))
    except BudgetExhausted as error:
        remedy = f"Run the command again after {RENEWAL}, or raise network.dailyRequestBudget."
        raise PixrelayError(error.problem, remedy=f"{remedy} It skips what is saved.") from None
    except PixrelayError as error:
        if not results:
            raise
        remedy = f"{error.remedy}\n\nRun the command again to go on. It skips what is saved."
        raise PixrelayError(error.problem, remedy=remedy.strip()) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
        if json:
            print_json(results)
        elif results:
            _print_totals(results, config.storage.download_directory)
    return int(any(result.status == "failed" for result in results))


def _read(url: str) -> Wanted:
    if number := re.fullmatch(r"\s*([0-9]{1,18})\s*", url):
        problem = f"{number[1]} may be a picture, a novel or a user, which Pixiv numbers apart"
        raise UsageError(problem, remedy=re.sub("(?m)ID$", number[1], _FORMS))
    if (address := parse_address(url)) is None:
        raise UsageError(f"{url[:200]!r} is not one address on Pixiv", remedy=_FORMS)
    wanted = Wanted(url.strip(), address)
    if address.kind != "user" or not (page := _USERS_PAGE.search(url)):
        return wanted
    tab, has_filter = (page[1] or page[3]).lower(), page[2]
    if has_filter or tab not in ("novel", "novels", "artworks", "illustrations", "manga"):
        # Saving all of that user's own works instead would be a surprise, and maybe a long one.
        remedy = f"For all of that user's own works, give https://www.pixiv.net/users/{address.id}"
        raise UsageError(f"{url[:200]!r} is a page that cannot be downloaded", remedy=remedy)
    if tab.startswith("novel"):
        return wanted._replace(types=("novel",))
    is_manga = None if tab == "artworks" else tab == "manga"
    return wanted._replace(types=("illustration",), is_manga=is_manga)


def _with_storage(settings: Settings, to: Path | None) -> Config:
    """Keep everything, the metadata too, beneath one directory, unless a config says where."""
    config, storage = settings.config, settings.config.storage
    if to:
        root = to.expanduser().absolute()
        storage = replace(
            storage,
            download_directory=root,
            illustration_directory=root / "illustrations",
            novel_directory=root / "novels",
        )
    if to or not settings.loaded.path.exists():
        beside = storage.download_directory / storage.database_path.name
        storage = replace(storage, database_path=beside)
    # Links to Pixiv's image host would not open from a saved novel.
    eager = replace(config.download, materialization_policy="eager")
    return replace(config, storage=storage, download=eager)


async def _download(
    settings: Settings,
    config: Config,
    addresses: list[Wanted],
    report: Callable[[Result], None],
    *,
    again: bool,
) -> None:
    clock = SystemClock()
    async with (
        shared_usage(settings, _warn_of_own_pace) as usage,
        settings.pixiv_account(clock, usage) as account,
    ):
        account.watch_pauses(tell_of_pause)
        downloader = Downloader(config, account.session(), clock, again=again)
        with _progress() as progress:
            for wanted in addresses:
                task = progress.add_task(f"Listing {printable(wanted.text)}", total=None)
                works: list[Work] = []
                async for found in downloader.works(wanted):
                    if isinstance(found, Result):
                        report(found)
                    else:
                        works.append(found)
                        progress.advance(task)
                progress.reset(task, total=len(works))
                for work in works:
                    progress.update(task, description=printable(work.title[:30]))
                    report(await downloader.save(work, wanted))
                    progress.advance(task)
                progress.remove_task(task)


def _warn_of_own_pace(error: PixrelayError) -> None:
    alone = "the pace, the pause and the budget hold for this command alone"
    say(f"warning: {alone}: {error.problem}", stderr=True)


def _progress() -> Progress:
    """Draw a bar on a terminal. Elsewhere, the line for each work is the progress."""
    title = TextColumn("{task.description}", markup=False)
    return Progress(
        *(SpinnerColumn(), title, BarColumn(), MofNCompleteColumn(), Remaining()),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )


def _print(result: Result) -> None:
    files = f"({count(len(result.files), 'file')})" if result.files else ""
    line = " ".join(filter(None, (f"{result.status:<7}", result.url, result.title, files)))
    print(printable(line), *(f"{'':8}{printable(note)}" for note in result.notes), sep="\n")
    sys.stdout.flush()


def _print_totals(results: list[Result], directory: Path) -> None:
    totals = Counter(result.status for result in results)
    counts = (
        f"{totals['saved']} saved, {totals['skipped']} there already, {totals['failed']} failed"
    )
    say(f"\n{counts}, in {directory}")
