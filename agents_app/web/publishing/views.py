"""The Publish tab, and its commands for versions, the slug and the required eval set."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from agents_app.engine.commands import Refused
from agents_app.models import Team, TeamVersion
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.evals import runs
from agents_app.runtime.teams import publishing
from agents_app.web.publishing.forms import SlugForm
from agents_app.web.publishing.page import PublishPage, url_of
from agents_app.web.refusals import showing_refusal


@require_safe
def index(request: HttpRequest, team_id: int) -> HttpResponse:
    """`?version=` chooses the version to look at, which by default is the latest."""
    team, number = get_object_or_404(Team, pk=team_id), _number(request.GET.get("version", ""))
    return PublishPage(request, team, _version_or_404(team_id, number) if number else None).render()


@require_POST
def publish(request: HttpRequest, team_id: int, number: int) -> HttpResponse:
    version = _version_or_404(team_id, number)
    with showing_refusal(request):
        publishing.publish(version, caller_of(request))
        messages.success(request, f"Published {version.label}. New sessions run it.")
    return redirect(url_of(version.team, number))


@require_POST
def roll_back(request: HttpRequest, team_id: int, number: int) -> HttpResponse:
    team = get_object_or_404(Team, pk=team_id)
    with showing_refusal(request):
        publishing.roll_back(team, number, caller_of(request))
        messages.success(request, f"Rolled back to v{number}. New sessions run it.")
    return redirect(url_of(team))


@require_POST
def unpublish(request: HttpRequest, team_id: int) -> HttpResponse:
    team = publishing.unpublish(get_object_or_404(Team, pk=team_id), caller_of(request))
    messages.success(request, "The team is no longer published.")
    return redirect(url_of(team))


@require_http_methods(["GET", "HEAD", "POST"])
def evals(request: HttpRequest, team_id: int, number: int) -> HttpResponse:
    """The part of the tab that follows a run. A POST starts a run of the required set on this version."""
    version = _version_or_404(team_id, number)
    team = version.team
    if request.method != "POST":
        context = {"team": team, "page": PublishPage(request, team, version)}
        return render(request, "publishing/evals.html", context)
    found = PublishPage(request, team, version).requirement
    if found and found.outcome != "running":  # A double click must not pay for two runs.
        with showing_refusal(request):
            options = runs.Options(judge=runs.usual_judge(found.eval_set))
            runs.start(found.eval_set, runs.Side(number), options=options, by=caller_of(request))
    return redirect(url_of(team, number, "decision"))


@require_POST
def require_evals(request: HttpRequest, team_id: int) -> HttpResponse:
    team = get_object_or_404(Team, pk=team_id)
    with showing_refusal(request):
        publishing.require_evals(team, _number(request.POST.get("eval_set", "")))
        needed = f"must pass “{team.required_evals}”" if team.required_evals else "needs no eval"
        messages.success(request, f"A version now {needed} to be published.")
    return redirect(url_of(team, _number(request.POST.get("version", "")), "requirement"))


@require_POST
def slug(request: HttpRequest, team_id: int) -> HttpResponse:
    team, form = get_object_or_404(Team, pk=team_id), SlugForm(request.POST)
    if form.is_valid():
        try:
            publishing.set_slug(team, form.cleaned_data["slug"])
        except Refused as refusal:
            form.add_error("slug", str(refusal))
        else:
            messages.success(request, f"The slug is now {team.slug}.")
            return redirect(url_of(team))
    return PublishPage(request, team).render(slug_form=form)


def _version_or_404(team_id: int, number: int) -> TeamVersion:
    return get_object_or_404(get_object_or_404(Team, pk=team_id).history(), number=number)


def _number(text: str) -> int | None:
    if text and not (text.isdecimal() and len(text) < 19):
        raise Http404
    return int(text) if text else None
