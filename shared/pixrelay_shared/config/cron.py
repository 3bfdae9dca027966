"""When a cron expression fires in a time zone.

Each matching wall time fires once. One that daylight saving repeats fires the first time
round; those that it skips fire together, at the moment the gap ends. So a wall time names
at most one fire, and can serve as a slot's id.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from pixrelay_shared.config.cron_spelling import standard_spelling
from pixrelay_shared.config.model import Schedule
from pixrelay_shared.errors import UsageError

_SECOND = timedelta(seconds=1)
# cronsim looks 50 years ahead, and in this century the calendar repeats every 28.
_ANY_DAY = datetime(2001, 1, 1)  # noqa: DTZ001


class InvalidCron(UsageError):
    """The expression cannot be parsed, or never fires."""


class UnknownZone(UsageError):
    """The name is not in the IANA time zone database."""


def load_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UnknownZone(
            f"{name!r} is not a time zone", remedy="Use an IANA name, such as Asia/Tokyo or UTC."
        ) from None


class Cron:
    """A cron expression of five fields, or six with seconds first. Its results are in UTC."""

    def __init__(self, expression: str, timezone: str) -> None:
        self.expression = expression
        self.zone = load_zone(timezone)
        remedy = 'Give minute, hour, day, month and weekday, as in "30 9 * * *".'
        try:
            self._fields = standard_spelling(expression)
            walls = CronSim(self._fields, _ANY_DAY)
        except (CronSimError, ValueError, TypeError) as error:
            problem = f"{expression!r} is not a cron expression: {str(error).lower()}"
            raise InvalidCron(problem, remedy=remedy) from None
        if next(walls, None) is None:
            raise InvalidCron(f"{expression!r} never fires", remedy=remedy)
        self.fires_twice_a_minute = len(walls.seconds) > 1

    @property
    def crontab_fields(self) -> str:
        """The expression as a crontab takes it, without its seconds."""
        return " ".join(self._fields.split()[-5:])

    def next_after(self, moment: datetime) -> datetime:
        """The first fire strictly after `moment`."""
        walls = CronSim(self._fields, self._latest_wall(moment))
        return next(fire for fire in self._fires(walls) if fire > moment)

    def upcoming(self, moment: datetime) -> list[datetime]:
        """The next three fires, in the cron's own zone, for people to check it by."""
        return [moment := self.next_after(moment).astimezone(self.zone) for _ in range(3)]

    def last_at_or_before(self, moment: datetime) -> datetime | None:
        """The latest fire that is not after `moment`, within 50 years."""
        walls = CronSim(self._fields, self._latest_wall(moment) + _SECOND, reverse=True)
        return next((fire for fire in self._fires(walls) if fire <= moment), None)

    def _latest_wall(self, moment: datetime) -> datetime:
        """Return the latest wall time that the clocks have shown by `moment`."""
        local = moment.astimezone(self.zone).replace(microsecond=0)
        wall = local.replace(tzinfo=None, fold=0)
        # In a repeated hour, the clocks have already shown the rest of that hour once.
        if local.fold:
            while self._is_repeated(wall + _SECOND):
                wall += _SECOND
        return wall

    def _is_repeated(self, wall: datetime) -> bool:
        first, second = self._readings(wall)
        return first < second

    def _readings(self, wall: datetime) -> tuple[datetime, datetime]:
        """`wall` in UTC, by the offsets before and after a change of the clocks."""
        local = wall.replace(tzinfo=self.zone)
        return local.replace(fold=0).astimezone(UTC), local.replace(fold=1).astimezone(UTC)

    def _fires(self, walls: Iterator[datetime]) -> Iterator[datetime]:
        for wall in walls:
            first, second = self._readings(wall)
            yield first if first <= second else self._end_of_gap(second, first)

    def _end_of_gap(self, before: datetime, after: datetime) -> datetime:
        """Bisect for the second at which the clocks jump."""
        new_offset = after.astimezone(self.zone).utcoffset()
        while after - before > _SECOND:
            middle = before + (after - before) // _SECOND // 2 * _SECOND
            if middle.astimezone(self.zone).utcoffset() == new_offset:
                after = middle
            else:
                before = middle
        return after


def cron_of(schedule: Schedule) -> Cron:
    return Cron(schedule.cron or "", schedule.timezone)
