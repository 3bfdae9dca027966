"""The page that charts each target's usable works a day against its demand."""

from datetime import timedelta

from litestar import get
from litestar.handlers import HTTPRouteHandler
from msgspec import Struct

from pixrelay_scheduler.reports.supply import forecast_supply, is_low
from pixrelay_scheduler.selection.forecast import DaySupply, Forecast
from pixrelay_scheduler.selection.forecast_inputs import SupplyHistory
from pixrelay_scheduler.web.dashboard.site import Page, Site
from pixrelay_shared.config import Config


class Bar(Struct, frozen=True):
    """One day's bar, measured in percent of the chart."""

    supply: DaySupply
    left: float
    width: float
    height: float


class Chart(Struct, frozen=True):
    """One target's chart."""

    forecast: Forecast
    is_low: bool
    bars: list[Bar]
    demand_height: float


def pages(site: Site, history: SupplyHistory) -> list[HTTPRouteHandler]:
    @get("/supply")
    async def supply() -> Page:
        config, log, now = site.runtime.config, site.runtime.log, site.runtime.clock.now()
        charts = [_chart(each, config) for each in await forecast_supply(log, history, config, now)]
        return site.render("supply.html", charts=sorted(charts, key=lambda each: not each.is_low))

    return [supply]


def _chart(forecast: Forecast, config: Config) -> Chart:
    days = forecast.days
    top = 1.1 * max([1, forecast.demand_per_day, *(day.usable for day in days)])
    step = 100 / ((days[-1].day - days[0].day) // timedelta(days=1) + 1) if days else 0
    bars = [
        Bar(day, ((day.day - days[0].day).days + 0.15) * step, 0.7 * step, 100 * day.usable / top)
        for day in days
    ]
    return Chart(forecast, is_low(forecast, config), bars, 100 * forecast.demand_per_day / top)
