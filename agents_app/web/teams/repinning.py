"""The builder's dialog that moves a team to a skill's latest version."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from agents_app.models import Skill
from agents_app.runtime.skills import pins, registry
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.skills.versions import differences
from agents_app.web.teams.access import with_applied_draft
from agents_app.web.teams.page import agent_url, dialog
from agents_app.web.teams.skillshelf import repin


@with_applied_draft
def update(request: HttpRequest, draft: Draft, name: str) -> HttpResponse:
    """Move the team's pin to the latest version."""
    row = get_object_or_404(Skill, name=name)
    holder = next((agent for agent in draft.agents if name in agent.settings.get("skills", [])), None)
    if holder is None:
        raise Http404
    if request.method != "POST":
        rows = differences(pins.resolve(draft.spec).skills.get(name), registry.latest(row))
        return dialog(request, "update_skill", row=row, rows=rows)
    document = draft.document()
    repin(document, update=name)
    draft.store(document)
    messages.success(request, f"The draft now has v{row.number} of {name}.")
    return redirect(agent_url(holder, "skills"))
