"""The team pages around the builder: the list, new, export, versions and delete."""

from dataclasses import dataclass
from typing import cast

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_POST, require_safe

from agents_app.engine.team.spec import TeamSpec
from agents_app.models import Team, TeamVersion
from agents_app.runtime.evals import results
from agents_app.runtime.skills.exports import team_file
from agents_app.runtime.teams import changes, repository
from agents_app.runtime.teams.checklist import Inventory
from agents_app.runtime.teams.drafts import Draft
from agents_app.web import canvas, diffs, labels
from agents_app.web.teams.checklist import ChecklistPanel
from agents_app.web.teams.decorators import with_draft
from agents_app.web.teams.forms.describe import DescribeForm
from agents_app.web.teams.forms.new_team import NewTeamForm
from agents_app.web.teams.page import agent_url

TEAMS_PER_PAGE = 24
MAX_AGENTS_SHOWN = 6
VERSIONS_PER_PAGE = 30


@dataclass(frozen=True)
class TeamCard:
    team: Team
    latest: TeamVersion | None
    spec: TeamSpec  # what a session would run or, before the first version, the draft
    has_changes: bool
    checklist: ChecklistPanel

    @property
    def agents(self) -> list[tuple[str, str]]:
        shown = self.spec.agents[:MAX_AGENTS_SHOWN]
        return [(agent.title or agent.name, labels.hue(self.spec, agent.name)) for agent in shown]

    @property
    def drawing(self) -> canvas.Drawing:
        return canvas.draw(self.spec)

    @property
    def more_agents(self) -> int:
        return max(0, len(self.spec.agents) - MAX_AGENTS_SHOWN)


def index(request: HttpRequest) -> HttpResponse:
    query = request.GET.get("q", "").replace("\0", "").strip()
    found = Team.objects.filter(name__icontains=query).order_by("-updated")
    found = found.select_related("published").prefetch_related("agents")
    page = Paginator(found, TEAMS_PER_PAGE).get_page(request.GET.get("page"))
    rows = repository.with_latest(cast("QuerySet[Team]", page.object_list))
    inventory = Inventory()
    cards = [_card(Draft(team), latest, inventory) for team, latest in rows]
    context = {"cards": cards, "page": page, "query": query}
    return render(request, "teams/list.html", context)


def new(request: HttpRequest) -> HttpResponse:
    form = NewTeamForm(request.POST or None)
    if not form.is_valid():
        return render(request, "teams/new.html", {"form": form, "describe_form": DescribeForm(request)})
    return redirect("teams:builder", repository.create(form.document()).pk)


@require_safe
@with_draft
def export(request: HttpRequest, draft: Draft, number: int | None = None) -> HttpResponse:
    """Download one version, or the draft if there is no `number`."""
    spec = get_object_or_404(draft.team.history(), number=number).spec if number else draft.spec
    stem = slugify(spec.name, allow_unicode=True) or "team"
    filename = f"{stem}-v{number}.yaml" if number else f"{stem}.yaml"
    return HttpResponse(
        team_file(spec),
        content_type="application/yaml; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, filename)},
    )


@with_draft
def history(request: HttpRequest, draft: Draft, number: int | None = None) -> HttpResponse:
    """Compare a version, or the draft, with the version before it or the one that `?from=` names."""
    versions = draft.team.history()
    shown = get_object_or_404(versions, number=number) if number else None
    earlier = versions.filter(number__lt=number) if number else versions
    wanted = request.GET.get("from", "")
    base = (versions.filter(number=int(wanted[:9])) if wanted.isdecimal() else earlier).first()
    document = shown.document if shown else draft.document()
    page = Paginator(versions.defer("document"), VERSIONS_PER_PAGE).get_page(request.GET.get("page"))
    evals = results.latest_by_version(draft.team)
    context = {
        "team": draft.team,
        "versions": page,
        "listed": [(version, evals.get(version.number, [])) for version in page],
        "evals": evals.get(number, []),
        "others": versions.exclude(number=number or 0).values_list("number", flat=True),
        "shown": shown,
        "base": base,
        "rows": diffs.rows(changes.with_renames(base.document if base else {}, document)),
        "has_unsaved": not draft.equals(versions.first()),
        "is_draft": draft.equals(shown),
    }
    return render(request, "teams/versions.html", context)


@require_POST
@with_draft
def restore(request: HttpRequest, draft: Draft, number: int) -> HttpResponse:
    version = get_object_or_404(draft.team.history(), number=number)
    repository.restore(draft, version)
    messages.success(request, f"The draft is now what {version.label} was.")
    return redirect("teams:builder", draft.team.pk)


@require_POST
def delete(request: HttpRequest, team_id: int) -> HttpResponse:
    team = get_object_or_404(Team, pk=team_id)
    repository.delete(team)
    messages.success(request, f"Deleted “{team.name}”. Its past sessions can still be read.")
    return redirect("teams:list")


def _card(draft: Draft, latest: TeamVersion | None, inventory: Inventory) -> TeamCard:
    version = draft.team.published or latest
    spec = version.spec if version else draft.spec
    return TeamCard(
        draft.team, latest, spec, not draft.equals(latest), ChecklistPanel(draft, spec, agent_url, inventory)
    )
