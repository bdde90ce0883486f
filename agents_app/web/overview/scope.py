"""Which sessions an Overview covers, and the links to the list that show exactly those."""

from functools import cached_property
from typing import Any

from django.utils import timezone

from agents_app.engine.team.spec import TeamSpec
from agents_app.models import Session, Team, TeamVersion
from agents_app.runtime.overview.periods import Period
from agents_app.runtime.teams.drafts import Draft
from agents_app.web import labels
from agents_app.web.sessions.links import list_url

PERIODS = {"24h": "24 hours", "14d": "14 days", "90d": "90 days"}
DEFAULT_PERIOD = "14d"


class Scope:
    periods = PERIODS

    def __init__(self, team: Team | None, period: str = "") -> None:
        self.team, self.team_id = team, team.pk if team else None
        self.period_key = period if period in PERIODS else DEFAULT_PERIOD
        self.unknown_period = "" if period in PERIODS else period
        self.period_name = PERIODS[self.period_key]
        self.zone = timezone.get_current_timezone_name()

    @cached_property
    def period(self) -> Period:
        count, unit = int(self.period_key[:-1]), self.period_key[-1]
        return (Period.of_hours if unit == "h" else Period.of_days)(count, timezone.now())

    @cached_property
    def latest_version(self) -> TeamVersion | None:
        return self.team.latest_version() if self.team else None

    @cached_property
    def spec(self) -> TeamSpec | None:
        """The team as it is drawn: its latest version, or its draft if it has never been saved."""
        if self.latest_version:
            return self.latest_version.spec
        return Draft(self.team).spec if self.team else None

    @cached_property
    def hues(self) -> dict[str, str]:
        return labels.hues(self.spec) if self.spec else {}

    def url_at_any_time(self, **conditions: Any) -> str:
        """The list of the counted sessions that meet these conditions. Only started sessions are counted."""
        return list_url(**{"team": self.team_id, "source": Session.Source.STARTED, **conditions})

    def url(self, index: int | None = None, **conditions: Any) -> str:
        """The same, for those that began in the period or in one of its hours or days."""
        return self.url_at_any_time(**self.period.limits(index), **conditions)
