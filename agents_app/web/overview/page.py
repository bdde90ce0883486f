"""The panels of the Overview that cover a period. Each is computed when the template first asks for it."""

from functools import cached_property
from math import ceil, sqrt

from django.core.paginator import Page as PageOfList
from django.core.paginator import Paginator
from django.urls import reverse
from django.utils import dateformat

from agents_app.engine.text import counted
from agents_app.models import Team
from agents_app.models.figures import DRAFT
from agents_app.runtime.overview import causes, totals
from agents_app.runtime.sessions import backfill
from agents_app.web import canvas, figures
from agents_app.web.overview.charts import Charts
from agents_app.web.overview.rows import CauseRow, Row, version_label
from agents_app.web.overview.scope import Scope

CAUSES_PER_PAGE = 50
HALF_PAGE = (860, 560)  # the size of the largest drawing that can be read in half the page, in pixels
MAX_LINE_WEIGHT = 5  # static/css/canvas.css has a width for each


class Page:
    def __init__(self, scope: Scope, page_of_causes: str | None = None) -> None:
        self.scope, self._page_number = scope, page_of_causes

    @cached_property
    def unindexed(self) -> int:
        return backfill.remaining().count()

    @cached_property
    def whole(self) -> Row:
        return Row(self.scope.period_name, self._breakdown.whole, self.scope.url())

    @cached_property
    def users(self) -> int:
        return totals.count_users(self.scope.period, self.scope.team_id)

    @cached_property
    def over_time(self) -> list[Row]:
        period = self.scope.period
        names = [dateformat.format(edge, "D H:i" if period.is_hourly else "D j M") for edge in period.edges]
        return [
            Row(names[index], sums, self.scope.url(index) if sums.sessions else "")
            for index, sums in enumerate(self._breakdown.over_time)
        ]

    @property
    def latest_first(self) -> list[Row]:
        """The hours or days that had sessions."""
        return [row for row in reversed(self.over_time) if row.totals.sessions]

    @cached_property
    def charts(self) -> Charts:
        return Charts(self.over_time)

    @cached_property
    def versions(self) -> list[Row]:
        """The newest first, and the draft last."""
        return [
            Row(version_label(number), sums, self.scope.url(version="draft" if number == DRAFT else number))
            for number, sums in sorted(self._breakdown.groups.items(), reverse=True)
        ]

    @property
    def last_two_versions(self) -> list[Row]:
        saved = self.versions[:-1] if DRAFT in self._breakdown.groups else self.versions
        return saved[:2] if len(saved) > 1 else []

    @cached_property
    def teams(self) -> list[Row]:
        """The busiest first."""
        query = {"period": self.scope.period_key}
        return [
            Row(
                self._team_names[pk],
                sums,
                self.scope.url(team=pk),
                reverse("overview:team", args=[pk], query=query),
            )
            for pk, sums in sorted(
                self._breakdown.groups.items(), key=lambda item: (-item[1].sessions, item[0])
            )
        ]

    @cached_property
    def agents(self) -> list[Row]:
        """Those that spent the most time in their models and tools first."""
        assert self.scope.team_id
        rows = [
            Row(name, sums, self.scope.url(agent=name), hue=self.scope.hues.get(name, ""))
            for name, sums in totals.by_agent(self.scope.period, self.scope.team_id).items()
        ]
        return sorted(rows, key=lambda row: (-row.totals.model_seconds - row.totals.tool_seconds, row.name))

    @cached_property
    def drawing(self) -> canvas.Drawing:
        spec = self.scope.spec
        assert spec
        ran = {row.name: row for row in self.agents if row.name in spec.agents_by_name}
        most = max((row.totals.runs for row in ran.values()), default=1)
        traffic = {
            agent.name: _traffic(ran.get(agent.name), most, agent.is_workflow) for agent in spec.agents
        }
        return canvas.draw(spec, traffic=traffic)

    @property
    def is_drawing_large(self) -> bool:
        return self.drawing.bounds.width > HALF_PAGE[0] or self.drawing.bounds.height > HALF_PAGE[1]

    @property
    def undrawn_agents(self) -> int:
        """How many agents ran in the period, but are not in the team as it is drawn."""
        return sum(row.name not in self.scope.hues for row in self.agents)

    @cached_property
    def page_of_causes(self) -> "PageOfList[causes.Tally]":
        tallies = causes.tally(self.scope.period, self.scope.team_id)
        return Paginator(tallies, CAUSES_PER_PAGE).get_page(self._page_number)

    @cached_property
    def causes(self) -> list[CauseRow]:
        scope = self.scope
        return [
            CauseRow(
                cause,
                scope.url(team=cause.tally.team, cause=cause.tally.fingerprint),
                "" if scope.team else self._team_names[cause.tally.team],
                scope.hues.get(cause.example.agent, ""),
            )
            for cause in causes.describe(scope.period, scope.team_id, list(self.page_of_causes))
        ]

    @cached_property
    def _breakdown(self) -> totals.Breakdown:
        return totals.of_sessions(self.scope.period, self.scope.team_id)

    @cached_property
    def _team_names(self) -> dict[int, str]:
        teams = Team._base_manager.values_list("pk", "name", "deleted")
        return {pk: f"{name} (deleted)" if deleted else name for pk, name, deleted in teams}


def _traffic(row: Row | None, most_runs: int, is_workflow: bool) -> canvas.Traffic:
    if row is None:
        return canvas.Traffic("" if is_workflow else "no runs", description="It did not run in this period.")
    sums, runs = row.totals, counted(row.totals.runs, "run")
    # A card has no room for “at least” or “cost unknown”.
    cost = (f"≥ {figures.dollars(sums.cost)}" if sums.cost else "no price") if sums.unpriced else row.cost
    facts = [runs, *([row.median] if sums.times else []), *([cost] if row.has_cost else [])]
    sessions = counted(sums.sessions, "session")
    problems = f"{row.name} had a problem in {row.with_problem} of its {sessions}"
    return canvas.Traffic(
        "" if is_workflow else " · ".join(facts),  # A workflow's figures would crowd those of its steps.
        # The square root keeps ordinary paths apart where a for_each makes one path far busier than the rest.
        weight=ceil(MAX_LINE_WEIGHT * sqrt(sums.runs / most_runs)),
        url=row.url,
        description=f"{row.name} ran in {sessions}: {', '.join(facts)}",
        badge=canvas.Badge(row.problem_share, problems, row.problems_url) if sums.with_problem else None,
    )
