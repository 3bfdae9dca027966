"""Events on `supply.<target>`. The last one says whether the target's warning stands."""

from typing import ClassVar

from pixrelay_shared.events.base import Event


class SupplyRanLow(Event, frozen=True, kw_only=True):
    """A target is forecast to run out of usable works soon."""

    stored_as: ClassVar[str] = "pixrelay.SupplyRanLow.v1"
    target_id: str
    slot_id: str
    days_until_dry: int
    supply_per_day: float
    demand_per_day: float
    reserve: int
    top_filter: str | None


class SupplyRecovered(Event, frozen=True, kw_only=True):
    """A target's supply is no longer low."""

    stored_as: ClassVar[str] = "pixrelay.SupplyRecovered.v1"
    target_id: str
