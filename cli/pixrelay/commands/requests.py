"""`pixrelay requests`: the requests to Pixiv of each day, against the budget."""

from pixrelay.commands.output import present, print_table, say
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, find_settings
from pixrelay_scheduler.pixiv.errors import BudgetTooSmall
from pixrelay_scheduler.reports.pixiv_requests import Allowance, RequestReport, read_requests
from pixrelay_shared.events import words
from pixrelay_shared.text import count

_BAR_WIDTH = 40


def requests(*, json: Json = False, where: PathOptions = DEFAULT_PATHS) -> None:
    """Show the requests to Pixiv of the last 30 days, and what the daily budget holds back.

    Days are those of Japan. Pixiv is not asked.
    """

    async def read(backend: Backend) -> RequestReport:
        config, now = backend.settings.config, backend.clock.now()
        return await read_requests(backend.usage, backend.query, config, now)

    present(with_backend(find_settings(where), read), _print, json)


def _print(report: RequestReport) -> None:
    first = next((each.day for each in report.days if each.requests), None)
    top = max(report.allowance.budget or 1, *(each.requests for each in report.days))
    rows = [
        (each.day, each.requests, "█" * round(_BAR_WIDTH * each.requests / top))
        for each in report.days
        if first and each.day >= first
    ]
    print_table(("Day in Japan", "Requests", ""), rows, empty="No request in the last 30 days.")
    _print_allowance(report.allowance)


def _print_allowance(now: Allowance) -> None:
    if now.budget:
        used = f"{now.used_today} of {count(now.budget, 'request')}"
        state = "is used up until" if now.is_used_up else "is renewed at"
        say(f"\nToday: {used}. The budget {state} {words.moment(now.renews_at)}.")
    else:
        say(f"\nToday: {count(now.used_today, 'request')}. network.dailyRequestBudget is not set.")
    if now.budget and now.is_too_small:
        say(f"warning: {BudgetTooSmall(now.budget).problem}")
    if now.paused_until:
        until = words.moment(now.paused_until, layout="%H:%M:%S")
        say(f"A rate limit pauses all requests until {until}.")
    if now.waiting:
        say(f"\nWaiting for the budget: {count(now.waiting, 'slot')}, the oldest first.\n")
        print_table(("Slot", "Opened"), [(s.slot_id, s.opened_at) for s in now.oldest_waiting])
