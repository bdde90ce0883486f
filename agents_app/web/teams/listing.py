"""The list of teams, and adding to it or taking from it."""

from dataclasses import dataclass
from typing import cast

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from agents_app.engine.team.spec import TeamSpec
from agents_app.models import Team, TeamVersion
from agents_app.runtime import teams
from agents_app.runtime.teams.drafts import Draft
from agents_app.web import words
from agents_app.web.teams import readiness
from agents_app.web.teams.forms.dialogs import NewTeamForm

PER_PAGE = 24
AGENTS_SHOWN = 6


@dataclass(frozen=True)
class Card:
    team: Team
    latest: TeamVersion | None
    spec: TeamSpec  # what a session would run or, before the first version, the draft
    has_changes: bool
    readiness: readiness.Readiness

    @property
    def agents(self) -> list[tuple[str, str]]:
        shown = self.spec.agents[:AGENTS_SHOWN]
        return [(agent.title or agent.name, words.hue(self.spec, agent.name)) for agent in shown]

    @property
    def more_agents(self) -> int:
        return max(0, len(self.spec.agents) - AGENTS_SHOWN)


def index(request: HttpRequest) -> HttpResponse:
    query = request.GET.get("q", "").replace("\0", "").strip()
    found = Team.objects.filter(name__icontains=query).order_by("-updated").prefetch_related("agents")
    page = Paginator(found, PER_PAGE).get_page(request.GET.get("page"))
    rows = teams.with_latest(cast("QuerySet[Team]", page.object_list))
    cards = [_card(Draft(team), latest) for team, latest in rows]
    context = {"cards": cards, "page": page, "query": query, "ready_model": readiness.ready_model()}
    return render(request, "teams/list.html", context)


def new(request: HttpRequest) -> HttpResponse:
    form = NewTeamForm(request.POST or None)
    if not form.is_valid():
        return render(request, "teams/new.html", {"form": form})
    return redirect("teams:builder", teams.create(form.document()).pk)


@require_POST
def delete(request: HttpRequest, team_id: int) -> HttpResponse:
    team = get_object_or_404(Team, pk=team_id)
    teams.delete(team)
    messages.success(request, f"Deleted “{team.name}”. Its past sessions can still be read.")
    return redirect("teams:list")


def _card(draft: Draft, latest: TeamVersion | None) -> Card:
    spec = latest.spec if latest else draft.spec
    return Card(draft.team, latest, spec, not draft.equals(latest), readiness.of(spec))
