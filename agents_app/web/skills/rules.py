"""The tab of a skill's rules. Adding, moving or removing a phase redraws the form, and saves nothing."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect

from agents_app.adapters.skills import rules as rules_file
from agents_app.engine.skills.package import MAX_PHASES, RULES, Rules
from agents_app.web.skills.page import Page
from agents_app.web.skills.rule_forms import LoadingForm, OutputForm, PhaseForm

Values = dict[str, Any]


def edit(request: HttpRequest, pk: int) -> HttpResponse:
    page = Page(request, pk)
    if page.posted is None:
        stored = [phase.model_dump() for phase in page.skill.rules.phases]
        loading = LoadingForm(initial=page.skill.rules.document())
        return _render(page, loading, _unbound(stored), OutputForm(page.skill))
    count = min(len(page.posted.getlist("phase")), MAX_PHASES)
    phases = [PhaseForm(page.posted, prefix=f"phase{place}") for place in range(count)]
    loading, output = LoadingForm(page.posted), OutputForm(page.skill, page.posted)
    if "arrange" in page.posted:
        arranged, focus = _arranged([_typed(form) for form in phases], page.posted)
        return _render(
            page, loading, _unbound(arranged, focus), OutputForm(page.skill, initial=_typed(output))
        )
    if all([form.is_valid() for form in (loading, *phases, output)]):  # noqa: C419  (each must show its errors)
        typed = {"phases": [form.phase() for form in phases], "output": output.output()}
        rules = Rules.model_validate(loading.cleaned_data | typed)
        text = rules_file.write(rules).encode() if rules != Rules() else None
        if page.save({} if rules == page.skill.rules else {RULES: text}):
            return redirect("skills:rules", pk)
    return _render(page, loading, phases, output)


def _arranged(phases: list[Values], posted: QueryDict) -> tuple[list[Values], int]:
    """The phases after the button that was pressed, and the one to go on typing in."""
    action, _, number = str(posted["arrange"]).partition(":")
    place = int(number) if number.isdecimal() and len(number) < 4 else len(phases)
    if action == "add" and len(phases) < MAX_PHASES:
        phases.append({})
    elif action == "up" and 0 < place < len(phases):
        place -= 1
        phases[place : place + 2] = phases[place + 1], phases[place]
    elif action == "remove":
        del phases[place : place + 1]
    return phases, min(place, len(phases) - 1)


def _typed(form: forms.Form) -> Values:
    return {field.name: field.data for field in form}


def _unbound(phases: list[Values], focus: int = -1) -> list[PhaseForm]:
    made = [PhaseForm(initial=values, prefix=f"phase{place}") for place, values in enumerate(phases)]
    if focus >= 0:
        made[focus].fields["name"].widget.attrs["autofocus"] = True
    return made


def _render(page: Page, loading: LoadingForm, phases: list[PhaseForm], output: OutputForm) -> HttpResponse:
    is_invalid = any(form.errors for form in (*phases, output))
    return page.render(
        "rules",
        is_invalid=is_invalid,
        has_errors=is_invalid,
        loading=loading,
        phases=phases,
        output=output,
        may_add=len(phases) < MAX_PHASES,
    )
