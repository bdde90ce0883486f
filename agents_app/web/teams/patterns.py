"""Trying guards on a sample text, as they are typed and with the code that a session uses."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from agents_app.engine.policy import guards, patterns
from agents_app.engine.team.spec import Guard
from agents_app.engine.text import clean_text
from agents_app.web.teams.forms.groups import Group
from agents_app.web.teams.forms.guards import GuardsField

LONGEST_SAMPLE = 20_000
MOST_GUARDS = 100


@dataclass(frozen=True)
class Verdict:
    title: str
    words: str
    tone: str = ""
    result: str = ""


@require_POST
def try_guards(request: HttpRequest) -> HttpResponse:
    sample = clean_text(request.POST.get("sample", "").replace("\r\n", "\n"))
    if len(sample) > LONGEST_SAMPLE:
        verdicts = [Verdict("The sample", f"is too long: the limit is {LONGEST_SAMPLE:,} characters", "bad")]
    else:
        rows = GuardsField([]).typed_groups(request.POST)[:MOST_GUARDS] if sample else []
        verdicts = [_verdict(row, sample) for row in rows]
    return render(request, "teams/widgets/verdicts.html", {"verdicts": verdicts})


def _verdict(row: Group, sample: str) -> Verdict:
    if not row.is_valid() or patterns.check_pattern(row.cleaned_data["matches"]):
        return Verdict(row.title, "needs mending", "bad")
    guard = Guard(**row.values() | {"tool": None})
    if not patterns.found(guard.matches, sample):
        return Verdict(row.title, "lets it pass", "ok")
    if guard.action == "redact":
        return Verdict(row.title, "redacts it", "wait", guards.redacted([guard], sample))
    if guard.action == "block":
        return Verdict(row.title, "blocks it", "wait", guards.refusal(guard))
    return Verdict(row.title, "asks you", "wait", guard.message)
