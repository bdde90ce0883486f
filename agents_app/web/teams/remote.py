"""The builder's panel for a remote agent: its status, its key, and reading its A2A card."""

import asyncio
from dataclasses import dataclass

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from agents_app.adapters.remote.exchange import RemoteError
from agents_app.engine.team.checks.tools import check_url
from agents_app.engine.team.spec import AgentSpec
from agents_app.models import RemoteKey, Team
from agents_app.runtime import remote_agents
from agents_app.runtime.teams import history
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.teams.decorators import agent_or_404, with_applied_draft
from agents_app.web.teams.forms.dialogs import KeyForm
from agents_app.web.teams.page import agent_url, dialog


@dataclass(frozen=True)
class RemoteStatus:
    has_address: bool
    has_key: bool


def status(draft: Draft, name: str) -> RemoteStatus | None:
    """None for a local agent."""
    agent = draft.spec.agents_by_name[name]
    if not agent.is_remote:
        return None
    has_key = RemoteKey.objects.filter(address=agent.url).exists()
    return RemoteStatus(not check_url(agent.url), has_key)


@with_applied_draft
def key(request: HttpRequest, draft: Draft, agent_id: int) -> HttpResponse:
    agent = _a2a_agent_or_404(draft, agent_id)
    form = KeyForm(request.POST if request.method == "POST" else None, auto_id="remote_%s")
    if "remove" in request.POST:
        remote_agents.remove_key(agent.url)
        messages.success(request, "The key was removed.")
    elif form.is_valid() and request.POST.get("address") == agent.url:
        remote_agents.save_key(agent.url, form.cleaned_data["header"], form.cleaned_data["key"])
        history.end_step(draft.team)  # A later slip in the address must not lose the one that has the key.
        messages.success(request, "The key was saved.")
    else:
        if form.is_valid():
            form.add_error("key", "The agent’s address has changed. Enter the key if it is for this one.")
        saved = RemoteKey.objects.filter(address=agent.url).first()
        form.initial["header"] = saved and saved.header
        return dialog(request, "remote_key", form=form, agent=agent, has_key=bool(saved))
    return redirect(agent_url(agent_or_404(draft, agent_id)))


@require_POST
def read_card(request: HttpRequest, team_id: int, agent_id: int) -> HttpResponse:
    """Fetch the agent's card, which starts no work. The draft is not locked, since the server may be slow."""
    agent = _a2a_agent_or_404(Draft(get_object_or_404(Team, pk=team_id)), agent_id)
    try:
        context = {"card": asyncio.run(remote_agents.at_address(agent.url).introduce())}
    except RemoteError as error:
        context = {"error": str(error)}
    return dialog(request, "remote_card", agent=agent, **context)


def _a2a_agent_or_404(draft: Draft, agent_id: int) -> AgentSpec:
    agent = draft.spec.agents_by_name[agent_or_404(draft, agent_id).name]
    if agent.kind != "a2a" or check_url(agent.url):
        raise Http404("This agent has no A2A address.")
    return agent
