"""What the Publish tab shows."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Any

from django.db.models import Prefetch, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from agents_app.models import (
    Delivery,
    EvalSet,
    Publication,
    Schedule,
    ScheduleRun,
    Session,
    Team,
    TeamVersion,
    Webhook,
)
from agents_app.runtime.accounts import tool_permissions
from agents_app.runtime.evals import requirement, results, sets
from agents_app.runtime.evals.requirement import Requirement
from agents_app.runtime.evals.results import Summary
from agents_app.runtime.schedules import commands as schedules
from agents_app.runtime.teams import changes, publishing
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.tools.toolbox import Toolbox
from agents_app.runtime.worker import heartbeats
from agents_app.web import diffs
from agents_app.web.history.rows import status_of
from agents_app.web.publishing import snippets
from agents_app.web.publishing.forms import SlugForm
from agents_app.web.teams.checklist import ChecklistPanel
from agents_app.web.teams.page import agent_url
from agents_app.web.webhooks.views import with_latest_delivery

MAX_PUBLICATIONS = 50
TIMES_SHOWN = 3
LATE_AFTER = timedelta(minutes=1)


def url_of(team: Team, number: int | None = None, anchor: str = "") -> str:
    query, fragment = f"?version={number}" if number else "", f"#{anchor}" if anchor else ""
    return reverse("publishing:index", args=[team.pk]) + query + fragment


@dataclass(frozen=True)
class RunRow:
    run: ScheduleRun

    @property
    def status(self) -> tuple[str, str]:
        """A label and its tone."""
        if self.run.outcome == ScheduleRun.Outcome.SKIPPED:
            return "Skipped", "wait"
        if self.run.outcome == ScheduleRun.Outcome.FAILED:
            return "Could not start", "bad"
        if (session := self.run.session) is None:
            return "Deleted", ""
        return ("Done", "ok") if session.status == Session.Status.IDLE else status_of(session)

    @property
    def text(self) -> str:
        if self.run.reason or (session := self.run.session) is None:
            return self.run.reason
        return str(session.summary.get("error") or session.preview or "Open the session")

    @property
    def files(self) -> list[tuple[str, str]]:
        """The name and the download's address of each file that the run's session has given its user."""
        if self.run.reason or (session := self.run.session) is None:
            return []
        url = partial(reverse, "sessions:download", args=[session.pk])
        return [(name, url(query={"name": name})) for name in reversed(session.summary.get("delivered", ()))]

    @property
    def is_late(self) -> bool:
        return self.run.due is not None and self.run.created - self.run.due > LATE_AFTER


@dataclass(frozen=True)
class ScheduleRow:
    schedule: Schedule

    @property
    def description(self) -> str:
        return schedules.cron_of(self.schedule).description

    @property
    def times(self) -> list[datetime]:
        return schedules.upcoming(self.schedule, TIMES_SHOWN)

    @property
    def is_overdue(self) -> bool:
        return self.schedule.next_time is not None and timezone.now() - self.schedule.next_time > LATE_AFTER

    @cached_property
    def runs(self) -> list[RunRow]:
        return [RunRow(run) for run in self.schedule.runs.all()]


class PublishPage:
    """The `page` variable of the tab's templates. `chosen` is the version that the user may publish."""

    def __init__(self, request: HttpRequest, team: Team, chosen: TeamVersion | None = None) -> None:
        self.request, self.team = request, team
        self.latest = team.latest_version()
        self.chosen = chosen or self.latest
        self.running = team.published or self.latest

    def render(self, **forms: Any) -> HttpResponse:
        context = {"team": self.team, "page": self, "slug_form": SlugForm(initial={"slug": self.team.slug})}
        return render(self.request, "publishing/index.html", context | forms)

    # What is published

    @cached_property
    def publications(self) -> list[Publication]:
        rows = self.team.publications.select_related("version").defer("version__document")
        return list(rows[:MAX_PUBLICATIONS])

    @cached_property
    def previous(self) -> TeamVersion | None:
        return publishing.previous(self.team)

    @cached_property
    def running_checklist(self) -> ChecklistPanel | None:
        return ChecklistPanel(self.draft, self.running.spec, agent_url) if self.running else None

    @cached_property
    def snippets(self) -> list[snippets.Snippet]:
        return snippets.for_team(self.request, self.team, self.running)

    # The chosen version

    @property
    def versions(self) -> list[TeamVersion]:
        return list(self.team.history().defer("document"))

    @cached_property
    def draft(self) -> Draft:
        return Draft(self.team)

    @property
    def has_unsaved(self) -> bool:
        return not self.draft.equals(self.latest)

    @cached_property
    def rows(self) -> list[diffs.Row]:
        """What publishing would change for new sessions."""
        if not (self.running and self.chosen):
            return []
        return diffs.rows(changes.with_renames(self.running.document, self.chosen.document))

    @cached_property
    def checklist(self) -> ChecklistPanel | None:
        if self.chosen is None or self.chosen == self.running:
            return None
        return ChecklistPanel(self.draft, self.chosen.spec, agent_url)

    @cached_property
    def requirement(self) -> Requirement | None:
        required = self.team.required_evals
        return requirement.check(required, self.chosen) if required and self.chosen else None

    @cached_property
    def eval_sets(self) -> list[tuple[EvalSet, int]]:
        return sets.with_sizes(self.team.eval_sets.all())

    @cached_property
    def evals(self) -> list[tuple[EvalSet, Summary | None, Summary | None]]:
        """Each set with its latest result on the chosen version, and on the published one."""
        by_version = results.latest_by_version(self.team)

        def by_set(version: TeamVersion | None) -> dict[int | None, Summary]:
            summaries = by_version.get(version.number, []) if version else []
            return {each.run.eval_set_id: each for each in summaries}

        chosen, published = by_set(self.chosen), by_set(self.team.published)
        if self.requirement and self.requirement.summary:
            chosen[self.requirement.eval_set.pk] = self.requirement.summary
        return [(each, chosen.get(each.pk), published.get(each.pk)) for each, _ in self.eval_sets]

    # Webhooks and schedules

    @cached_property
    def webhooks(self) -> list[tuple[Webhook, Delivery | None]]:
        return with_latest_delivery(Webhook.objects.filter(Q(team=self.team) | Q(team=None)))

    @cached_property
    def schedules(self) -> list[ScheduleRow]:
        runs = ScheduleRun.objects.select_related("session").defer("session__state", "session__metadata")
        return [ScheduleRow(each) for each in self.team.schedules.prefetch_related(Prefetch("runs", runs))]

    @cached_property
    def limited_tools(self) -> list[str]:
        """The tools of the running version that a schedule cannot use, because it acts as nobody."""
        tools = Toolbox.load(self.running.spec).tools.values() if self.running else []
        return sorted(tool_permissions.allowed_users(tools))

    @cached_property
    def lacks_worker(self) -> bool:
        return not heartbeats.count()
