"""A team's charts. They are SVG in percentages, so they fit any width and their text keeps its size."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from math import floor, log10
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from agents_app.engine.log.summary import StoredUsage
from agents_app.engine.text import counted
from agents_app.models import Session
from agents_app.web import figures
from agents_app.web.history import rows
from agents_app.web.history.statistics import Day, Statistics

PERIODS = {"7": 7, "30": 30, "90": 90}  # days
BAR_WIDTH = 0.72  # the part of a day's width that its bar fills


@dataclass(frozen=True)
class Column:
    day: Day
    label: str
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Chart:
    title: str
    tone: str
    total: str
    note: str
    top: str  # the value at the top of the scale; empty if there is nothing to draw
    columns: list[Column]


@dataclass(frozen=True)
class AgentRow:
    name: str
    usage: StoredUsage
    time: str
    cost: str
    model_width: float
    tool_width: float
    cost_width: float


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    teams = dict(rows.team_choices())
    requested = request.GET.get("team") or _latest_team()
    team_id = (
        next((pk for pk in teams if str(pk) == requested), None) if requested else next(iter(teams), None)
    )
    days = PERIODS.get(request.GET.get("days", ""), 30)
    context: dict[str, Any] = {"teams": teams, "team_id": team_id, "days": days, "periods": PERIODS.values()}
    if team_id:
        today = timezone.now().date()
        statistics = Statistics.of(team_id, today - timedelta(days - 1), today)
        if any(day.sessions for day in statistics.days):
            context |= {"charts": _charts(statistics), "agents": _agents(statistics.agents)}
    return render(request, "history/charts.html", context, status=404 if requested and not team_id else 200)


def _latest_team() -> str:
    """The id of the team whose session was active last."""
    return str(Session.objects.order_by("-updated").values_list("version__team", flat=True).first() or "")


def _charts(statistics: Statistics) -> list[Chart]:
    days, total = statistics.days, statistics.total
    sessions, failures = sum(day.sessions for day in days), sum(day.failures for day in days)
    calls = counted(total.model_calls, "model call")
    failure_rate = f"{failures / sessions:.1%} had a failed turn"
    tokens = "leaves out calls with no known price" if total.unpriced else counted(total.tokens, "token")
    return [
        _chart("Sessions", "busy", calls, days, lambda day: day.sessions),
        _chart("Failures", "bad", failure_rate, days, lambda day: day.failures),
        _chart("Cost", "ok", tokens, days, lambda day: day.cost, figures.dollars, _cost(total)),
    ]


def _chart(
    title: str,
    tone: str,
    note: str,
    days: list[Day],
    value: Callable[[Day], float],
    format_value: Callable[[float], str] = "{:,.0f}".format,
    total: str = "",
) -> Chart:
    highest, step = max(map(value, days)), 100 / len(days)
    top = _round_up(highest)
    columns = []
    for index, day in enumerate(days):
        height = max(100 * value(day) / top, 1.5) if value(day) else 0  # Less than 1.5% cannot be seen.
        x = step * (index + (1 - BAR_WIDTH) / 2)
        box = (round(percent, 2) for percent in (x, 100 - height, step * BAR_WIDTH, height))
        columns.append(Column(day, format_value(value(day)), *box))
    total = total or format_value(sum(map(value, days)))
    return Chart(title, tone, total, note, format_value(top) if highest else "", columns)


def _round_up(value: float) -> float:
    """Round up to 1, 2 or 5 times a power of ten."""
    power: float = 10.0 ** floor(log10(value or 1))
    return next(power * step for step in (1, 2, 5, 10) if power * step >= value)


def _agents(usages: dict[str, StoredUsage]) -> list[AgentRow]:
    def seconds(usage: StoredUsage) -> float:
        return usage.model_seconds + usage.tool_seconds

    longest = max(map(seconds, usages.values()), default=0) or 1
    highest_cost = max((usage.known_cost for usage in usages.values()), default=0) or 1
    return [
        AgentRow(
            name,
            usage,
            figures.duration(seconds(usage)),
            _cost(usage),
            round(100 * usage.model_seconds / longest, 2),
            round(100 * usage.tool_seconds / longest, 2),
            round(100 * usage.known_cost / highest_cost, 2),
        )
        for name, usage in sorted(usages.items(), key=lambda item: -seconds(item[1]))
    ]


def _cost(usage: StoredUsage) -> str:
    """The cost as text. Calls with no known price make it a lower bound, and are never shown as free."""
    if not usage.unpriced:
        return figures.dollars(usage.known_cost)
    return f"at least {figures.dollars(usage.known_cost)}" if usage.known_cost else "unknown"
