"""`pixrelay supply`: each target's usable works against its demand."""

from pixrelay.commands.output import print_json, print_table
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import DEFAULT_PATHS, Json, PathOptions, load_settings
from pixrelay_scheduler.projection.history import ProjectedHistory
from pixrelay_scheduler.reports.supply import forecast_supply
from pixrelay_scheduler.selection.forecast import Forecast
from pixrelay_shared.events import words
from pixrelay_shared.text import count

_BARS = "▁▂▃▄▅▆▇█"


def supply(*, json: Json = False, where: PathOptions = DEFAULT_PATHS) -> None:
    """Show each target's usable works a day, its demand, its reserve and when it runs dry.

    The figures come from recorded scans. Pixiv is not asked.
    """

    async def read(backend: Backend) -> list[Forecast]:
        history, config = ProjectedHistory(backend.projector), backend.settings.config
        return await forecast_supply(backend.log, history, config, backend.clock.now())

    found = with_backend(load_settings(where), read)
    if json:
        print_json(found)
        return
    rows = [
        (
            each.target_id,
            _sparkline(each),
            each.supply_per_day,
            each.demand_per_day,
            each.reserve,
            each.outlook,
            each.top_filter and _removals(each.top_filter, each.removed[each.top_filter]),
        )
        for each in found
    ]
    headings = ("Target", "By day", "Usable a day", "Demand", "Reserve", "Runs dry", "Removes most")
    print_table(headings, rows, empty="The config has no target.")


def _removals(rule: str, works: int) -> str:
    return f"{words.FATES.get(rule, rule)} ({count(works, 'work')})"


def _sparkline(forecast: Forecast) -> str:
    most = max((day.usable for day in forecast.days), default=0) or 1
    return "".join(_BARS[round(day.usable / most * (len(_BARS) - 1))] for day in forecast.days)
