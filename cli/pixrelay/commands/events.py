"""`pixrelay events`: print the log."""

import sys
from collections.abc import Sequence
from contextlib import aclosing, suppress
from typing import Annotated

from cyclopts import Parameter
from rich.text import Text

from pixrelay.commands.output import console, print_bytes, row_limit, say, timeline_line
from pixrelay.hosting.backend import Backend, Stopped, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, find_settings
from pixrelay_scheduler.reports.events import EventFilter, as_cloud_event, read_events, stored_type
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_scheduler.reports.slot_history import optional_query
from pixrelay_scheduler.reports.slots import find_slot
from pixrelay_shared.config.problems import did_you_mean
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.catalogue import TYPES_BY_KIND

_LONGEST_FILTER = 2000


def events(
    *,
    subject: str | None = None,
    types: Annotated[Sequence[str], Parameter(name="--type")] = (),
    slot: str | None = None,
    since: str | None = None,
    until: str | None = None,
    after: int = 0,
    limit: int = 0,
    follow: bool = False,
    json: Json = False,
    where: PathOptions = DEFAULT_PATHS,
) -> None:
    """Print the log, oldest first. With --json, each line is one CloudEvent as it is stored.

    Parameters
    ----------
    subject
        Only these subjects, as in `outcome.>` or `settled.bot1.>`. The namespace is optional.
    types
        Only this type, as `SlotOutcome` or `pixrelay.SlotOutcome.v1`. Repeat it for several.
    slot
        Only the events that belong to this slot.
    since
        From this moment: a date, an ISO 8601 time, or so long ago, as in `2h`.
    until
        Up to this moment. A date means the start of that day.
    after
        Only those past this sequence number.
    limit
        Stop after this many; 0 for all.
    follow
        Then wait for new events, until Ctrl-C. Add `--since 0s` for new ones alone.
    """
    settings = find_settings(where)
    wanted = EventFilter(
        subject=None if subject is None else _subject_filter(subject, settings.namespace),
        types=frozenset(map(stored_type, types)),
        slot=slot,
        since=parse_moment(since, name="--since"),
        until=parse_moment(until, name="--until"),
        after=after,
    )
    most = row_limit(limit) or sys.maxsize
    if not 0 <= after < 2**63:
        raise UsageError(f"--after is {after}", remedy="Give an event's sequence number.")
    if wanted.since and wanted.until and wanted.since > wanted.until:
        raise UsageError("--since is later than --until", remedy="Swap them.")
    if follow and wanted.until:
        raise UsageError("--follow has no end, and --until names one", remedy="Leave one out.")

    async def show(backend: Backend) -> int:
        log, database = backend.log, backend.database if backend.servers.database_url else None
        if slot is not None and not follow:  # one may wait for a slot that is yet to open
            await find_slot(log, slot, backend.nats, settings.namespace)
        query, shown = optional_query(database, log), 0
        async with aclosing(read_events(log, query, wanted, follow=follow)) as batches:
            async for batch in batches:
                if found := batch[: most - shown]:
                    _print(found, json)
                if (shown := shown + len(found)) == most:
                    break
        return shown

    with suppress(*[Stopped] if follow else []):
        if not with_backend(settings, show, database=False, checks_log=False) and not json:
            say(f"No events match{_hint(wanted.subject)}", stderr=True)


def _subject_filter(text: str, namespace: str) -> str:
    """Check a subject filter, and return it without the namespace."""
    text = text.replace("@", "%40")  # so that a slot's id can be pasted
    tokens, kinds = text.split("."), TYPES_BY_KIND
    if (
        not text.isprintable()
        or " " in text
        or len(text) > _LONGEST_FILTER
        or ">" in tokens[:-1]
        or any(not each or (len(each) > 1 and {"*", ">"} & set(each)) for each in tokens)
    ):
        raise UsageError(
            f"--subject {text[:100]!r} is not a subject filter",
            remedy="Join tokens with dots and no spaces. * stands for one whole token, and > for "
            "all the rest, as in 'outcome.*.>'. Quote it for the shell.",
        )
    # A namespace may share its name with a kind of subject.
    if tokens[0] == namespace and tokens[1:] and (namespace not in kinds or tokens[1] in kinds):
        return ".".join(tokens[1:])
    return text


def _hint(subject: str | None) -> str:
    kind, _, rest = (subject or ">").partition(".")
    if kind in TYPES_BY_KIND:
        return "." if rest else f'; did you mean "{kind}.>"?'
    return did_you_mean(kind, TYPES_BY_KIND) or "."


def _print(records: list[Record], json: bool) -> None:
    if json:
        print_bytes(b"\n".join(map(as_cloud_event, records)))
        return
    lines = [Text(f"{each.seq:>7}  ") + timeline_line(each, with_date=True) for each in records]
    if sys.stdout.isatty():
        console().print(Text("\n").join(lines), soft_wrap=True)
    else:  # rich would take most of the time
        print("\n".join(line.plain for line in lines), flush=True)
