"""Figures in words. Each row knows the list of its sessions."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.utils import dateformat, timezone

from agents_app.engine.text import counted
from agents_app.models.figures import DRAFT
from agents_app.runtime.overview.causes import Cause
from agents_app.runtime.overview.totals import Totals
from agents_app.web import figures
from agents_app.web.sessions.links import event_url

NONE = "–"
MAX_DAYS_AGO = 30  # An earlier day is given by its date.


@dataclass(frozen=True)
class Row:
    """The figures of the whole period, or of one of its days, versions, teams or agents."""

    name: str
    totals: Totals
    url: str  # always has a query, which the other links extend
    page_url: str = ""  # where its name leads
    hue: str = ""

    @property
    def problems_url(self) -> str:
        return f"{self.url}&problem=any"

    @property
    def slowest_url(self) -> str:
        return f"{self.url}&sort=duration"

    @property
    def dearest_url(self) -> str:
        return f"{self.url}&sort=cost"

    @property
    def sessions(self) -> str:
        return f"{self.totals.sessions:,}"

    @property
    def runs(self) -> str:
        return f"{self.totals.runs:,}"

    @property
    def model_calls(self) -> str:
        return f"{self.totals.model_calls:,}"

    @property
    def tokens(self) -> str:
        return f"{self.totals.tokens:,}"

    @property
    def tokens_in_short(self) -> str:
        tokens = self.totals.tokens
        return (
            f"{tokens / 1e6:,.1f}M"
            if tokens >= 1e6
            else f"{tokens // 1000}k"
            if tokens >= 1e4
            else self.tokens
        )

    @property
    def with_problem(self) -> str:
        return f"{self.totals.with_problem:,}"

    @property
    def problem_share(self) -> str:
        return figures.percent(self.totals.problem_share)

    @cached_property
    def median(self) -> str:
        return _duration(self.totals.median)

    @property
    def p95(self) -> str:
        return _duration(self.totals.p95)

    @property
    def has_cost(self) -> bool:
        """False for work that called no model. A remote agent may have a cost that it does not report."""
        return bool(self.totals.model_calls or self.totals.cost or self.totals.unpriced)

    @property
    def cost(self) -> str:
        if not self.has_cost:
            return NONE
        return figures.partial_cost(self.totals.cost, bool(self.totals.unpriced))

    @property
    def cost_per_session(self) -> str:
        if not self.has_cost:
            return NONE
        return figures.partial_cost(self.totals.cost / self.totals.sessions, bool(self.totals.unpriced))

    @property
    def cached_share(self) -> str:
        """Rounded down, so that 100% means all. It is empty if nothing was cached."""
        cached, sent = self.totals.cached_tokens, self.totals.input_tokens
        return f"{cached * 100 // sent or '<1'}%" if cached and sent else ""

    @property
    def model_time(self) -> str:
        return _duration(self.totals.model_seconds or None)

    @property
    def tool_time(self) -> str:
        return _duration(self.totals.tool_seconds or None)


@dataclass(frozen=True)
class CauseRow:
    cause: Cause
    url: str
    team_name: str
    hue: str

    @property
    def query(self) -> str:
        """The filter that selects its sessions."""
        return self.url.partition("?")[2]

    @property
    def example_url(self) -> str:
        return event_url(self.cause.example.session_id, self.cause.example.seq)

    @property
    def consequences(self) -> list[tuple[str, str]]:
        """What else the cause made fail, each with the list of those sessions."""
        tally = self.cause.tally
        counts = [
            (tally.failed_turns, "the turn", "turn_failed"),
            (tally.failed_delegates, "the delegate", "delegate_failed"),
        ]
        return [
            (f"failed {what} in {counted(n, 'session')}", f"{self.url}&problem={kind}")
            for n, what, kind in counts
            if n
        ]

    @property
    def since(self) -> str:
        return f"{version_label(self.cause.first_version)}, {_day(self.cause.first_seen)}"


def version_label(number: int) -> str:
    return "draft" if number == DRAFT else f"v{number}"


def _duration(seconds: float | None) -> str:
    return NONE if seconds is None else figures.duration_in_units(seconds)


def _day(time: datetime) -> str:
    day = timezone.localdate(time)
    ago = (timezone.localdate() - day).days
    if ago > MAX_DAYS_AGO:
        return dateformat.format(day, "j M Y")
    return "today" if ago <= 0 else "yesterday" if ago == 1 else f"{counted(ago, 'day')} ago"
