"""The Overview of all teams or of one, its live part, and the addresses that lead to it."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from agents_app.models import Session, Team
from agents_app.web.overview.now import Now
from agents_app.web.overview.page import Page
from agents_app.web.overview.scope import Scope


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    return redirect("overview:index" if Session.objects.counted().exists() else "teams:list")


@require_safe
@never_cache
def index(request: HttpRequest, team_id: int | None = None) -> HttpResponse:
    scope = Scope(_team(team_id), request.GET.get("period", ""))
    page = Page(scope, request.GET.get("page"))
    context = {"scope": scope, "team": scope.team, "overview": page, "now": Now(scope)}
    return render(request, "overview/index.html", context)


@require_safe
@never_cache
def now(request: HttpRequest, team_id: int | None = None) -> HttpResponse:
    scope = Scope(_team(team_id))
    return render(request, "overview/now.html", {"team": scope.team, "now": Now(scope)})


@require_safe
def charts(request: HttpRequest) -> HttpResponse:
    """The address of the charts, which the Overview replaced. They covered 7, 30 or 90 days."""
    query = {"period": "90d"} if request.GET.get("days") == "90" else {}
    if not (team := request.GET.get("team", "").strip()):
        return redirect(reverse("overview:index", query=query))
    if not (team.isascii() and team.isdecimal()):
        raise Http404
    return redirect(reverse("overview:team", args=[team], query=query))


def _team(team_id: int | None) -> Team | None:
    """A deleted team has an overview too, because its sessions can still be read."""
    return None if team_id is None else get_object_or_404(Team._base_manager, pk=team_id)
