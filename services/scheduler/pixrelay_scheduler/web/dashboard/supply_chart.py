"""Lays out the chart of a target's usable works a day against its demand."""

import math

from msgspec import Struct

from pixrelay_scheduler.reports.supply import is_low
from pixrelay_scheduler.selection.forecast import DaySupply, Forecast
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
    top: int
    """The works a day at the top of the scale. It is even, so the middle is a whole number."""


def chart(forecast: Forecast, config: Config) -> Chart:
    days = forecast.days
    top = 2 * math.ceil(max([1, forecast.demand_per_day, *(day.usable for day in days)]) / 2)
    step = 100 / ((days[-1].day - days[0].day).days + 1) if days else 0
    bars = [
        Bar(day, ((day.day - days[0].day).days + 0.15) * step, 0.7 * step, 100 * day.usable / top)
        for day in days
    ]
    return Chart(forecast, is_low(forecast, config), bars, 100 * forecast.demand_per_day / top, top)
