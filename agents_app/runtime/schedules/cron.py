"""Checking a cron line and a time zone, and working out their times."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from agents_app.engine.commands import Refused
from agents_app.engine.issues import suggestion
from agents_app.engine.team.checks import timezones
from agents_app.engine.text import shorten

MAX_LENGTH = 200
SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = "A cron line has five fields: minute, hour, day of the month, month and weekday, as in 0 9 * * 1-5."


@dataclass(frozen=True)
class Cron:
    """As in Debian's cron, a fixed time of day comes once a day, however daylight saving moves the clock."""

    line: str
    zone: str

    @classmethod
    def parse(cls, line: str, zone: str, now: datetime) -> Self:
        """Raises Refused."""
        cron = cls(_checked_line(line), _checked_zone(zone))
        try:
            if not cron.times(now, 1):
                raise Refused("No date fits that line, so it would never run.", "cron")
        except CronSimError as error:
            raise Refused(f"{error}. {_FORM}", "cron") from None
        return cron

    def times(self, after: datetime, count: int) -> list[datetime]:
        """The next times, in the line's own zone."""
        return list(islice(self._times(after.astimezone(UTC)), count))

    @property
    def description(self) -> str:
        """In words, as in “At 09:00 on Monday through Friday”."""
        return CronSim(self._fields, datetime.min.replace(tzinfo=UTC)).explain()

    @property
    def _fields(self) -> str:
        return SHORTHANDS.get(self.line.lower(), self.line)

    def _times(self, after: datetime) -> Iterator[datetime]:
        # In the hour that a clock repeats, cronsim also gives the times of its first pass, which are over.
        return (time for time in CronSim(self._fields, after.astimezone(ZoneInfo(self.zone))) if time > after)


def _checked_line(line: str) -> str:
    if len(line) > MAX_LENGTH:
        raise Refused(f"A cron line may have {MAX_LENGTH} characters.", "cron")
    fields = line.split()
    line = " ".join(fields)
    # cronsim takes a sixth field as seconds, where other programs take it as the year.
    if line.lower() not in SHORTHANDS and (len(fields) != 5 or not line.isascii()):
        raise Refused(_FORM, "cron")
    return line


def _checked_zone(zone: str) -> str:
    zone = zone.strip() or "UTC"
    if known := next((name for name in timezones() if name.lower() == zone.lower()), None):
        return known
    zone = shorten(zone, 60)
    hint = suggestion(zone, timezones()) or " Name one such as Europe/Oslo."
    raise Refused(f"There is no time zone “{zone}”.{hint}", "timezone")
