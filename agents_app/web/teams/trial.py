"""Trying the draft beside the form: a real session, on a snapshot that is no numbered version."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from agents_app.engine.commands import Refused
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.team.checks import check
from agents_app.models import Person, Session, Team
from agents_app.runtime import teams
from agents_app.runtime.accounts.identity import person_of
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import edits
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.teams import readiness


@require_POST
def start(request: HttpRequest, team_id: int) -> HttpResponse:
    # The draft is read, not held: the session is stored by the writer's thread, which would wait for it.
    draft = Draft(get_object_or_404(Team, pk=team_id))
    agent = request.POST.get("agent", "")
    try:
        session = _start(
            draft, agent, request.POST.get("suggestion") or request.POST.get("text", ""), person_of(request)
        )
    except (InvalidTeam, edits.Refused, Refused) as refusal:
        messages.error(request, str(refusal))
        session = None
    return render(request, "teams/builder/trial_started.html", {"session": session, "agent": agent})


def _start(draft: Draft, agent: str, text: str, by: Person | None) -> Session:
    """On the whole team or, if one is named, on that agent and those that it can set to work."""
    if not text.strip():
        raise edits.Refused("Type a message to try it with.")
    if draft.has_broken_source:
        raise edits.Refused("Mend the YAML first, or go back to the last valid one.")
    if agent and not draft.agent(agent):
        raise edits.Refused(f"There is no longer an agent named “{agent}”.")
    document = edits.alone(draft.document(), agent) if agent else draft.document()
    if fault := readiness.of(check(document).valid_spec()).fault:
        raise edits.Refused(fault)
    session = commands.start(teams.snapshot(draft.team, document), by=by)
    try:
        commands.send(session.pk, text, by=by)
    except Refused:
        commands.delete(session.pk)
        raise
    return session
