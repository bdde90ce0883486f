"""Trying a draft inside the builder: in a real session, or only its guards on a sample text."""

from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from agents_app.engine.commands import Refused
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.policy import guards, patterns
from agents_app.engine.team.checks import check
from agents_app.engine.team.spec import Guard
from agents_app.engine.text import clean_text
from agents_app.models import Person, Session, Team
from agents_app.runtime.accounts.identity import person_of
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import edits, repository, server_checks
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.teams.decorators import BROKEN_SOURCE
from agents_app.web.teams.forms.groups import Group
from agents_app.web.teams.forms.policy import GuardsField

MAX_SAMPLE_LENGTH = 20_000
MAX_GUARDS = 100


@dataclass(frozen=True)
class GuardResult:
    title: str
    outcome: str
    tone: str = ""
    text: str = ""


@require_POST
def start(request: HttpRequest, team_id: int) -> HttpResponse:
    """Start a real session on an unnumbered snapshot of the draft."""
    # The draft is not locked: the writer's thread stores the session, and would wait for that lock.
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


@require_POST
def try_guards(request: HttpRequest) -> HttpResponse:
    """Run the guards, as they are typed, on a sample text with the code that a session uses."""
    sample = clean_text(request.POST.get("sample", "").replace("\r\n", "\n"))
    if len(sample) > MAX_SAMPLE_LENGTH:
        results = [
            GuardResult("The sample", f"is too long: the limit is {MAX_SAMPLE_LENGTH:,} characters", "bad")
        ]
    else:
        rows = GuardsField([]).typed_groups(request.POST)[:MAX_GUARDS] if sample else []
        results = [_try_guard(row, sample) for row in rows]
    return render(request, "teams/widgets/guard_results.html", {"results": results})


def _start(draft: Draft, agent: str, text: str, by: Person | None) -> Session:
    """Try the whole team or, if `agent` names one, only that agent and its descendants."""
    if not text.strip():
        raise edits.Refused("Type a message to try it with.")
    if draft.has_broken_source:
        raise edits.Refused(BROKEN_SOURCE)
    if agent and not draft.agent(agent):
        raise edits.Refused(f"There is no longer an agent named “{agent}”.")
    document = edits.alone(draft.document(), agent) if agent else draft.document()
    if error := server_checks.check_readiness(check(document).valid_spec()).error:
        raise edits.Refused(error)
    session = commands.start(repository.snapshot(draft.team, document), by=by)
    try:
        commands.send(session.pk, text, by=by)
    except Refused:
        commands.delete(session.pk)
        raise
    return session


def _try_guard(row: Group, sample: str) -> GuardResult:
    if not row.is_valid() or patterns.check_pattern(row.cleaned_data["matches"]):
        return GuardResult(row.title, "has an error", "bad")
    guard = Guard(**row.values() | {"tool": None})
    if not patterns.found(guard.matches, sample):
        return GuardResult(row.title, "lets it pass", "ok")
    if guard.action == "redact":
        return GuardResult(row.title, "redacts it", "wait", guards.redacted([guard], sample))
    if guard.action == "block":
        return GuardResult(row.title, "blocks it", "wait", guards.refusal(guard))
    return GuardResult(row.title, "asks you", "wait", guard.message)
