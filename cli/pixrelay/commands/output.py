"""Prints tables and JSON. What comes from Pixiv or a user is never taken for markup."""

import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TypeVar

import msgspec
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.descriptions import describe
from pixrelay_shared.text import printable

T = TypeVar("T")

_COLOURS = {
    "green": ("success", "submitted", "nothing_new", "confirmed"),
    "yellow": ("partial", "waiting", "no_candidate", "duplicate", "paused"),
    "red": ("failed", "dead", "dead, uncertain", "stopped"),
}
_STYLES = {word: colour for colour, words in _COLOURS.items() for word in words}


def console(*, stderr: bool = False) -> Console:
    """Return a console that wraps no line in a pipe, so that an id can be found whole."""
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, width=None if is_terminal else 10_000, highlight=False)


def plain(value: object) -> Text:
    if isinstance(value, datetime):
        return Text(f"{value.astimezone():%Y-%m-%d %H:%M:%S}")
    text = "" if value is None else str(value)
    return Text("\n".join(map(printable, text.split("\n"))), style=_STYLES.get(text, ""))


def say(text: str, *, stderr: bool = False, style: str = "") -> None:
    console(stderr=stderr).print(plain(text), style=style)


def present(result: T, print_text: Callable[[T], None], json: bool) -> None:
    if json:
        print_json(result)
    else:
        print_text(result)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    console().print(table if table.row_count else plain(empty))


def print_json(value: object) -> None:
    print_bytes(msgspec.json.format(msgspec.json.encode(value)))


def print_bytes(line: bytes) -> None:
    """Print a line past the text layer, since JSON is UTF-8 whatever the locale."""
    sys.stdout.flush()
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def row_limit(limit: int) -> int | None:
    if not 0 <= limit < 2**63:
        raise UsageError(f"--limit is {limit}", remedy="Give a number of rows, or 0 for all.")
    return limit or None


def timeline_line(record: Record, *, with_date: bool = False) -> Text:
    local = record.time.astimezone()
    time = f"{local:%Y-%m-%d %H:%M:%S}" if with_date else f"{local:%H:%M:%S.%f}"[:-3]
    name, by = f"{printable(record.name):<21}", f"  by {record.actor}" if record.actor else ""
    return Text.assemble(
        (time, "dim"), "  ", (name, "cyan"), " ", describe(record.event), (by, "yellow")
    )
