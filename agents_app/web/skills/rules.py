"""A skill's Rules tab, which edits rules.yaml as forms."""

import re
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect

from agents_app.adapters.skills import reading
from agents_app.adapters.skills import rules as rules_file
from agents_app.adapters.skills.patterns import Review
from agents_app.engine.log.content import MAX_RESULT_LENGTH
from agents_app.engine.skills import package
from agents_app.engine.skills.package import MAX_PHASES, RULES, Phase, Rules, Skill
from agents_app.engine.team.spec import NAME_PATTERN
from agents_app.web.parameters import parse_int
from agents_app.web.skills.page import SkillPage
from agents_app.web.widgets.fields import LITERAL, SchemaField

Values = dict[str, Any]
MAX_CANDIDATES = 100  # files that are offered as a template or a checklist
DEFAULT_REVIEW = Review(["error", "warning", "info"], 10)


class WordsField(forms.CharField):
    """A list of words, typed with commas between them."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        words = (word.strip() for word in re.split("[,，、]", super().clean(value)))
        return list(dict.fromkeys(filter(None, words)))


class LoadingForm(forms.Form):
    preload = forms.BooleanField(
        label="Preload: load it with the agent’s first call",
        required=False,
        help_text="The model cannot avoid the rules. They then hold for all that the agent does, even small "
        "talk, so give the skill to an agent that has only this job.",
    )
    strict = forms.BooleanField(
        label="Strict: hold back a chat agent’s early answers",
        required=False,
        help_text="Until its final answer, the agent can only ask you questions. Stop ends the job.",
    )
    search = forms.BooleanField(
        label="Search: let the agent search these files",
        required=False,
        help_text="It gets the best passages for a question, each with its file and page to cite.",
    )


class PhaseForm(forms.Form):
    use_required_attribute = False

    name = forms.CharField(max_length=200, error_messages={"required": "A phase needs a name."})
    tools = WordsField(
        label="Tools locked until this phase",
        required=False,
        widget=forms.TextInput({"placeholder": "None", **LITERAL}),
    )
    collect = SchemaField(
        label="Fields of its result",
        help_text="The phase cannot be completed without the required ones, such as an interview’s answers.",
    )
    confirm = forms.BooleanField(
        label="Checkpoint: wait for my approval of its result",
        required=False,
        help_text="Of the tools that it unlocks, it binds only arguments named like a field above.",
    )

    def clean_tools(self) -> list[str]:
        for name in (tools := list(self.cleaned_data["tools"])):
            if not re.fullmatch(NAME_PATTERN, name):
                raise forms.ValidationError(f"“{name}” is not a tool’s name. Put commas between names.")
        return tools

    def phase(self) -> Phase:
        return Phase(**self.cleaned_data)


class OutputForm(forms.Form):
    use_required_attribute = False

    template = forms.ChoiceField(required=False, help_text="The answer must have its headings, in order.")
    checklist = forms.ChoiceField(
        required=False, help_text="The answer must give each of its items a verdict."
    )
    shape = forms.ChoiceField(
        label="The answer is",
        choices=[
            ("text", "Text"),
            ("review", "A review with findings and a score"),
            ("fields", "Other fields"),
        ],
    )
    severities = WordsField(label="Severities of a finding", required=False)
    top_score = forms.IntegerField(label="Highest score", required=False, min_value=1, max_value=1000)
    schema = SchemaField(label="Fields")

    def __init__(self, skill: Skill, data: Any = None, initial: dict[str, Any] | None = None) -> None:
        output = skill.rules.output
        review = Review.of(output.answer_schema)
        stored = {
            "template": output.template,
            "checklist": output.checklist,
            "shape": "review" if review else "fields" if output.answer_schema else "text",
            "schema": None if review else output.answer_schema,
            **vars(review or DEFAULT_REVIEW),
        }
        super().__init__(data, initial=initial or stored)
        paths = [path for path in skill.resources if path.lower().endswith((".md", ".txt"))]
        # Templates are usually in assets/, and a folder of documents may have thousands of references.
        paths = sorted(paths, key=lambda path: path.startswith("references/"))[:MAX_CANDIDATES]
        paths = sorted({*paths, output.template, output.checklist})
        texts = {path: reading.text_of(skill, path, 4 * MAX_RESULT_LENGTH) or "" for path in paths}
        for name, parts, noun in (
            ("template", package.markdown_headings, "heading"),
            ("checklist", package.markdown_items, "item"),
        ):
            counts = {
                path: len(parts(text)) for path, text in texts.items() if len(text) <= MAX_RESULT_LENGTH
            }
            choices = [(path, f"{path} ({n} {noun}{'s' * (n > 1)})") for path, n in counts.items() if n]
            self.fields[name].choices = [("", "None"), *choices]  # type: ignore[attr-defined]

    def clean(self) -> None:
        needed = {"review": ["severities", "top_score"], "fields": ["schema"]}.get(
            self.data.get("shape", ""), []
        )
        for name in ("severities", "top_score", "schema"):
            if name not in needed:
                self.errors.pop(name, None)  # The field is hidden, so its errors do not count.
            elif name not in self.errors and not self.cleaned_data[name]:
                self.add_error(name, "Fill this in, or let the answer be text.")

    def output(self) -> dict[str, Any]:
        typed = self.cleaned_data
        schema = typed["schema"] if typed["shape"] == "fields" else None
        if typed["shape"] == "review":
            schema = Review(typed["severities"], typed["top_score"]).schema
        return {"template": typed["template"], "checklist": typed["checklist"], "schema": schema}


def edit(request: HttpRequest, pk: int) -> HttpResponse:
    """Show or save the rules. Adding, moving or removing a phase redraws the form and saves nothing."""
    page = SkillPage(request, pk)
    if page.posted is None:
        stored = [phase.model_dump() for phase in page.skill.rules.phases]
        loading = LoadingForm(initial=page.skill.rules.document())
        return _render(page, loading, _unbound(stored), OutputForm(page.skill))
    count = min(len(page.posted.getlist("phase")), MAX_PHASES)
    phases = [PhaseForm(page.posted, prefix=f"phase{index}") for index in range(count)]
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
    """Apply the add, up or remove button. Returns the phases, and the index of the one to focus."""
    action, _, number = str(posted["arrange"]).partition(":")
    index = parse_int(number, len(phases))
    if action == "add" and len(phases) < MAX_PHASES:
        phases.append({})
    elif action == "up" and 0 < index < len(phases):
        index -= 1
        phases[index : index + 2] = phases[index + 1], phases[index]
    elif action == "remove":
        del phases[index : index + 1]
    return phases, min(index, len(phases) - 1)


def _typed(form: forms.Form) -> Values:
    return {field.name: field.data for field in form}


def _unbound(phases: list[Values], focus: int = -1) -> list[PhaseForm]:
    made = [PhaseForm(initial=values, prefix=f"phase{index}") for index, values in enumerate(phases)]
    if focus >= 0:
        made[focus].fields["name"].widget.attrs["autofocus"] = True
    return made


def _render(
    page: SkillPage, loading: LoadingForm, phases: list[PhaseForm], output: OutputForm
) -> HttpResponse:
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
