"""Decorators that give the builder's views their team's draft."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from agents_app.models import Agent, Team
from agents_app.runtime.teams.drafts import Draft, StaleDraft, editing
from agents_app.web.teams.page import REVISION_HEADER

BROKEN_SOURCE = "Fix the YAML first, or go back to the last valid one."

P = ParamSpec("P")


def with_draft(
    view: Callable[Concatenate[HttpRequest, Draft, P], HttpResponseBase],
) -> Callable[..., HttpResponseBase]:
    """Give a view the team's draft. A POST locks the draft, and is refused if it saw an older revision."""

    @wraps(view)
    def wrapper(request: HttpRequest, team_id: int, *args: P.args, **kwargs: P.kwargs) -> HttpResponseBase:
        team = get_object_or_404(Team, pk=team_id)
        if request.method != "POST":
            return view(request, Draft(team), *args, **kwargs)
        seen = request.headers.get(REVISION_HEADER) or request.POST.get("revision", "")
        try:
            with editing(team_id, int(seen[:18]) if seen.isdecimal() else None) as draft:
                return view(request, draft, *args, **kwargs)
        except StaleDraft as stale:
            if REVISION_HEADER in request.headers:
                return HttpResponse(status=409, headers={REVISION_HEADER: stale.revision})
            messages.error(
                request, "Nothing was done: the draft had changed elsewhere. This is how it is now."
            )
            return redirect("teams:builder", team_id)

    return wrapper


def with_applied_draft(
    view: Callable[Concatenate[HttpRequest, Draft, P], HttpResponseBase],
) -> Callable[..., HttpResponseBase]:
    """Like `with_draft`, but refused while typed YAML is unapplied, as applying it would undo the change."""

    @wraps(view)
    def wrapper(request: HttpRequest, draft: Draft, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponseBase:
        if not draft.has_broken_source:
            return view(request, draft, *args, **kwargs)
        messages.error(request, BROKEN_SOURCE)
        return redirect("teams:source", draft.team.pk)

    return with_draft(wrapper)


def agent_or_404(draft: Draft, agent_id: int) -> Agent:
    for agent in draft.agents:
        if agent.pk == agent_id:
            return agent
    raise Http404("This agent is no longer in the team.")
