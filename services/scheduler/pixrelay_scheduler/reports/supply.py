"""Reports every target's supply of usable works."""

from datetime import datetime
from math import inf

from pixrelay_scheduler.handlers.supply_warnings import threshold
from pixrelay_scheduler.selection.forecast import Forecast
from pixrelay_scheduler.selection.forecast_inputs import forecasts
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_shared.config import Config
from pixrelay_shared.eventlog.log import EventLog

_DEFAULT_LOW_DAYS = 7


async def forecast_supply(
    log: EventLog, history: SelectionHistory, config: Config, now: datetime
) -> list[Forecast]:
    """Return the forecasts, with the target that runs dry first on top."""
    found = await forecasts(config, config.targets_of(None), log, history, now)
    return sorted(found, key=lambda each: each.days_until_dry or inf)


def is_low(forecast: Forecast, config: Config) -> bool:
    """Tell whether the target runs dry within its `notifyUnderDays`, or else within a week."""
    days = threshold(config, config.targets_of(None)[forecast.target_id]) or _DEFAULT_LOW_DAYS
    return (forecast.days_until_dry or days) < days
