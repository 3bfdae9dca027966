"""Gives each request its queries, its time zone and its pages."""

import itertools
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from litestar.di import NamedDependency

from pixrelay_scheduler.web.context import Admin
from pixrelay_scheduler.web.dashboard.notices import forget_notice, waiting_notice
from pixrelay_scheduler.web.dashboard.rendering import Page, render
from pixrelay_shared.config import Schedule
from pixrelay_shared.errors import UsageError
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import AnyRequest, Refusal
from pixrelay_shared.web.tokens import require_admin_token


class Site:
    """What one request reads from and renders with."""

    def __init__(self, runtime: Runtime, admin: Admin, request: AnyRequest) -> None:
        self.runtime = runtime
        self.history = admin.history
        self.backtests = admin.backtests
        self.first_reading = admin.first_reading
        self.query = admin.query_in_time
        self._request = request

    def schedule(self, id: str) -> Schedule:
        if schedule := self.runtime.config.schedule(id):
            return schedule
        raise Refusal(404, f"the config has no schedule {id!r}")

    def zone_of(self, schedule_id: str | None = None) -> ZoneInfo:
        """Return a schedule's zone or, if the config lacks it, that of the first schedule."""
        schedules = self.runtime.config.schedules
        named = [each for each in schedules if each.id == schedule_id]
        return ZoneInfo(next((each.timezone for each in (*named, *schedules)), "UTC"))

    def period(
        self, first: date | None, last: date | None
    ) -> tuple[datetime | None, datetime | None]:
        """Return when the first day starts and when the last one ends, in the usual zone."""
        if first and last and last < first:
            raise UsageError("the period ends before it starts", remedy="Swap its two days.")
        midnight = time(tzinfo=self.zone_of())
        return (
            datetime.combine(first, midnight) if first else None,
            datetime.combine(last + timedelta(days=1), midnight) if last else None,
        )

    def now(self, schedule_id: str | None = None) -> datetime:
        return self.runtime.clock.now().astimezone(self.zone_of(schedule_id))

    def render(self, template: str, /, *, schedule: str | None = None, **values: object) -> Page:
        """Render a page, with its times in the zone of `schedule`."""
        notice, url = waiting_notice(self._request), self._request.url
        page = render(
            template,
            schedule=schedule,
            now=self.now(schedule),
            zone_of=self.zone_of,
            config=self.runtime.config,
            may_act=self._may_act(),
            here=f"{url.path}?{url.query}".rstrip("?"),
            next_id=itertools.count(1).__next__,
            notice=notice,
            **values,
        )
        if notice:
            forget_notice(page)
        return page

    def _may_act(self) -> bool:
        try:
            require_admin_token(self._request.headers, self.runtime)
        except Refusal:
            return False
        return True


CurrentSite = NamedDependency[Site]
