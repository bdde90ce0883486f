"""Trying a draft inside the builder: in a real session, or only its guards on a sample text."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from agents_app.engine.commands import Refused
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.policy import guards, patterns
from agents_app.engine.team.spec import Guard
from agents_app.engine.text import clean_text
from agents_app.models import Team
from agents_app.runtime.accounts.identity import caller_of, person_of
from agents_app.runtime.teams import trials
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.teams.decorators import BROKEN_SOURCE
from agents_app.web.teams.forms.groups import Group
from agents_app.web.teams.forms.policy import GuardsField
from agents_app.web.teams.page import BuilderPage
from agents_app.web.widgets.files import KeptFile, kept_files, posted_files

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
    """Try the draft with the posted message or, given `again`, with those of the current trial."""
    # The draft is not locked: the writer's thread stores the session, and would wait for that lock.
    draft, caller = Draft(get_object_or_404(Team, pk=team_id)), caller_of(request)
    typed = request.POST.get("suggestion") or request.POST.get("text", "")
    end_user = request.POST.get("end_user", "").strip()
    try:
        agent, sent = request.POST.get("agent", ""), [trials.Message(typed, posted_files(request))]
        if "again" in request.POST and (trial := trials.current(draft.team, caller.person)):
            agent, sent, end_user = trial.agent, trials.to_send_again(trial), trial.session.end_user
        if not any(each.text.strip() or each.files for each in sent):
            raise Refused("Type a message to try it with.")
        if draft.has_broken_source:
            raise Refused(BROKEN_SOURCE)
        trials.start(draft, agent, sent, caller, end_user)
    except (InvalidTeam, Refused) as refusal:
        messages.error(request, str(refusal))
    return _render_pane(request, draft, request.POST.get("text", ""), end_user)


@require_POST
def end(request: HttpRequest, team_id: int) -> HttpResponse:
    """End the trial, and offer its first message again, with its files."""
    draft, caller = Draft(get_object_or_404(Team, pk=team_id)), caller_of(request)
    trial = trials.current(draft.team, caller.person)
    first = next(iter(trials.messages_of(trial)), None) if trial else None
    trials.end(draft.team, caller)
    if not (trial and first):
        return _render_pane(request, draft, "", "")
    kept = kept_files(trial.session_id, first.files)
    return _render_pane(request, draft, first.text, trial.session.end_user, kept)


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


def _render_pane(
    request: HttpRequest, draft: Draft, text: str, end_user: str, kept: Sequence[KeptFile] = ()
) -> HttpResponse:
    page = BuilderPage(draft, draft.agent(request.POST.get("selected", "")))
    page.person = person_of(request)
    return render(
        request,
        "teams/builder/trial_changed.html",
        {"page": page, "team": draft.team, "text": text, "end_user": end_user, "kept": kept},
    )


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
