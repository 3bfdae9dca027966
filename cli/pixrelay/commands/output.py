"""Prints tables and JSON. What comes from Pixiv or a user is never taken for markup."""

import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TypeVar

import msgspec
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import words
from pixrelay_shared.events.descriptions import describe
from pixrelay_shared.text import printable

T = TypeVar("T")

_LINE = 100
_GAP = 3
_INDENT = "    "
_COLOURS: dict[words.Mark, str] = {"good": "green", "partial": "yellow", "bad": "red"}
_COLOURS |= {"empty": "yellow", "paused": "yellow"}


def console(*, stderr: bool = False) -> Console:
    """Return a console that wraps no line in a pipe, so that an id can be found whole."""
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, width=None if is_terminal else 10_000, highlight=False)


def plain(value: object) -> Text:
    if isinstance(value, datetime):
        return Text(words.moment(value))
    if isinstance(value, words.Label):
        return Text(value.text, style=_COLOURS.get(value.mark, ""))
    text = "" if value is None else str(value)
    return Text("\n".join(map(printable, text.split("\n"))))


def shortened(text: str, width: int) -> str:
    """Return a title or a name on one line of at most that many columns."""
    line = Text(printable(text))
    line.truncate(width, overflow="ellipsis")
    return line.plain


def say(text: str, *, stderr: bool = False, style: str = "") -> None:
    console(stderr=stderr).print(plain(text), style=style)


def tell_of_pause(seconds: float) -> None:
    """Explain the wait after a rate limit, which would otherwise look like a hang."""
    say(f"Pixiv is limiting requests, so the next waits {seconds:.0f} s.", stderr=True)


def present(result: T, print_text: Callable[[T], None], json: bool) -> None:
    if json:
        print_json(result)
    else:
        print_text(result)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    """Print a table. Values past the last column are notes, which are wrapped beneath their row."""
    out = console()
    lines = [([plain(each) for each in row[: len(headings)]], row[len(headings) :]) for row in rows]
    if not lines:
        out.print(plain(empty))
        return
    columns = zip(map(Text, headings), *(cells for cells, _ in lines), strict=True)
    widths = [max(cell_len(line) for c in each for line in c.plain.split("\n")) for each in columns]
    while sum(widths) + _GAP * (len(widths) - 1) > out.width and max(widths) > 1:
        widths[widths.index(max(widths))] -= 1

    # A note cannot span a table's columns, so the rows after one go on in a table of their own.
    def part(*, show_header: bool) -> Table:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, show_header=show_header)
        for heading, width in zip(headings, widths, strict=True):
            table.add_column(heading, overflow="fold", width=width)
        return table

    table = part(show_header=True)
    for cells, notes in lines:
        table.add_row(*cells)
        if any(notes):
            out.print(table)
            table = part(show_header=False)
        for note in filter(None, notes):
            print_wrapped(out, note)
    if table.row_count:
        out.print(table)


def print_wrapped(out: Console, value: object, indent: str = _INDENT) -> None:
    for line in plain(value).wrap(out, min(out.width, _LINE) - len(indent)):
        line.rstrip()
        out.print(Text(indent) + line)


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
    time = (
        words.moment(local, layout="%Y-%m-%d %H:%M:%S")
        if with_date
        else f"{local:%H:%M:%S.%f}"[:-3]
    )
    name, by = f"{printable(record.name):<21}", f"  by {record.actor}" if record.actor else ""
    return Text.assemble(
        (time, "dim"), "  ", (name, "cyan"), " ", describe(record.event), (by, "yellow")
    )
