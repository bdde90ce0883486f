from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from agents_app.models import Role, Session, Team, TeamVersion
from agents_app.runtime.accounts.identity import has_role, person_of
from agents_app.runtime.sessions import commands
from agents_app.web.sessions import panes, patches
from agents_app.web.sessions.access import with_session
from agents_app.web.sessions.viewpoint import Viewpoint, number


@require_POST
def start(request: HttpRequest) -> HttpResponse:
    """Start on `version`, or on the latest version of `team`."""
    version: TeamVersion | None
    if "version" in request.POST:
        version = get_object_or_404(TeamVersion, pk=number(request.POST["version"]), team__deleted=None)
    else:
        team = get_object_or_404(Team, pk=number(request.POST.get("team")))
        if (version := team.latest_version()) is None:
            messages.error(request, "Save a version of this team first: sessions run on one.")
            return redirect("teams:builder", team.pk)
    assert version
    return redirect("sessions:detail", commands.start(version, by=person_of(request)).pk)


@require_safe
@never_cache
@with_session
def detail(request: HttpRequest, session: Session) -> HttpResponse:
    picture = panes.picture(session, Viewpoint.parse(request.GET, _may_act(request)))
    return render(request, "sessions/detail.html", {"session": session, "picture": picture})


@require_safe
@never_cache
@with_session
def embed(request: HttpRequest, session: Session) -> HttpResponse:
    """The conversation alone, as a fragment for another page to swap in. It brings its styles and script."""
    picture = panes.picture(session, Viewpoint(is_embedded=True, may_act=_may_act(request)))
    return render(request, "sessions/embed.html", {"session": session, "picture": picture})


@require_safe
@never_cache
@with_session
def picture(request: HttpRequest, session: Session) -> HttpResponse:
    """What the socket would send first, for a page that has no socket."""
    whole = patches.message(
        panes.Picture(), panes.picture(session, Viewpoint.parse(request.GET, _may_act(request)))
    )
    return HttpResponse(whole, content_type="application/json")


def _may_act(request: HttpRequest) -> bool:
    return has_role(person_of(request), Role.BUILDER)
