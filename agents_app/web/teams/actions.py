"""The builder's actions on a draft. One that needs more input shows a dialog on GET."""

from urllib.parse import urlsplit

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from agents_app.engine.issues import InvalidTeam
from agents_app.engine.skills.checks import interviews
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import counted
from agents_app.models import Skill
from agents_app.runtime.skills import pins, registry
from agents_app.runtime.teams import edits, positions, publishing, readers, repository
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.teams.positions import Slot
from agents_app.web import diffs
from agents_app.web.diffs import skill_rows
from agents_app.web.teams import editors, issues
from agents_app.web.teams.choices import ToolChoices, repin
from agents_app.web.teams.decorators import agent_or_404, with_applied_draft, with_draft
from agents_app.web.teams.forms.dialogs import ModelForm, NoteForm
from agents_app.web.teams.forms.placing import AddForm, MoveForm
from agents_app.web.teams.page import BuilderPage, agent_url, dialog


@with_applied_draft
def add(request: HttpRequest, draft: Draft) -> HttpResponse:
    try:
        slot = _slot_to_fill(request, draft.spec)
    except ValueError as error:
        messages.error(request, str(error))
        return _redirect_back(request, draft)
    form = AddForm(draft, slot, request.POST or None, initial=request.GET.dict())
    if not form.is_valid():
        form.focus()
        return dialog(request, "add", form=form)
    document, agent = draft.document(), form.entry()
    edits.add(document, agent, slot, form.chosen_case)
    if "tool" in agent:
        edits.declare_tools(document, ToolChoices(draft).shared, formerly_used=set())
    return _store(request, draft, document, f"add {agent['name']}", show=agent["name"])


@require_safe
@with_draft
def move_targets(request: HttpRequest, draft: Draft, agent_id: int) -> HttpResponse:
    targets = [] if draft.has_broken_source else _targets(draft, agent_or_404(draft, agent_id).name)
    return JsonResponse({"slots": [str(slot) for slot in targets]})


@with_applied_draft
def move(request: HttpRequest, draft: Draft, agent_id: int) -> HttpResponse:
    """Move an agent. If that would lose something, say what, and wait until the same slot is confirmed."""
    agent, document = agent_or_404(draft, agent_id), draft.document()
    form = MoveForm(draft.spec, agent.name, _targets(draft, agent.name), request.POST or None)
    is_valid = form.is_valid()
    if not (chosen := getattr(form, "cleaned_data", {}).get("slot")):
        return dialog(request, "move", form=form, agent=agent)
    if chosen == form.TOP:
        former = f"{draft.spec.root} stays in the team, but no longer gets the first message."
        lost = [*edits.change_root(document, agent.name), former]
    else:
        lost = edits.move(document, agent.name, form.targets[chosen], form.chosen_case)
    is_confirmed = request.POST.get("confirmed") == chosen
    if not is_valid or (lost and not is_confirmed):
        if not is_confirmed:
            form.errors.pop("case", None)  # It has not been asked for yet.
        form.focus()
        return dialog(request, "move", form=form, agent=agent, chosen=chosen, lost=lost)
    return _store(request, draft, document, f"move {agent.name}", show=agent.name)


@require_POST
@with_draft
def undo(request: HttpRequest, draft: Draft) -> HttpResponse:
    latest = draft.team.latest_version()
    was_saved, label = draft.equals(latest), draft.undo()
    if label and latest and was_saved and not draft.equals(latest) and not draft.team.published_id:
        kept = f"New sessions run {latest.label}, which has that change, until you save again."
        messages.info(request, f"Undone in the draft: {label}. {kept}")
    else:
        messages.info(request, f"Undone: {label}." if label else "There is nothing to undo.")
    return _redirect_back(request, draft)


@require_POST
@with_draft
def redo(request: HttpRequest, draft: Draft) -> HttpResponse:
    label = draft.redo()
    messages.info(request, f"Redone: {label}." if label else "There is nothing to redo.")
    return _redirect_back(request, draft)


@require_POST
@with_applied_draft
def shift(request: HttpRequest, draft: Draft, agent_id: int, by: int) -> HttpResponse:
    agent, document = agent_or_404(draft, agent_id), draft.document()
    edits.shift(document, agent.name, by)
    return _store(request, draft, document, f"move {agent.name}", show=agent.name)


@require_POST
@with_applied_draft
def duplicate(request: HttpRequest, draft: Draft, agent_id: int) -> HttpResponse:
    agent, document = agent_or_404(draft, agent_id), draft.document()
    copy = edits.duplicate(document, agent.name)
    return _store(request, draft, document, f"duplicate {agent.name}", show=copy)


@with_applied_draft
def remove(request: HttpRequest, draft: Draft, agent_id: int) -> HttpResponse:
    agent, document = agent_or_404(draft, agent_id), draft.document()
    nested, owner = edits.branch(document, agent.name)[1:], edits.parent_or_caller(document, agent.name)
    formerly_used = set(edits.used_tools(document))
    try:
        edits.remove(document, agent.name)
    except edits.Refused as refusal:
        return dialog(request, "remove", agent=agent, refusal=refusal)
    if request.method != "POST":
        return dialog(request, "remove", agent=agent, nested=nested)
    edits.declare_tools(document, ToolChoices(draft).shared, formerly_used=formerly_used)
    others = f" and the {counted(len(nested), 'agent')} under it" if nested else ""
    messages.info(request, f"Removed {agent.name}{others}. Undo takes that back.")
    return _store(request, draft, document, f"remove {agent.name}", show=owner["name"] if owner else "")


@require_POST
@with_applied_draft
def follow_key(request: HttpRequest, draft: Draft) -> HttpResponse:
    """Make the agents that read a state key which nothing sets read its new name."""
    old, new = request.GET.get("old", ""), request.GET.get("new", "")
    if rename := next((each for each in readers.likely_renames(draft.spec, [new]) if each.old == old), None):
        document = draft.document()
        readers.follow(document, old, new)
        try:
            draft.store(document, f"read {new} in place of {old}")
        except InvalidTeam as error:
            messages.error(request, error.issues[0].message)
        else:
            messages.success(request, f"Changed {old} to {new} in {counted(len(rename.readers), 'agent')}.")
    return _redirect_back(request, draft)


@with_applied_draft
def update_tool(request: HttpRequest, draft: Draft, name: str) -> HttpResponse:
    """Replace the team's copy of a tool with the shared one."""
    tools, document = ToolChoices(draft), draft.document()
    if name not in tools.copies or name not in tools.shared:
        raise Http404
    if request.method != "POST":
        return dialog(request, "update_tool", name=name, rows=diffs.rows(tools.choice(name).differences))
    document["tools"] = [tools.shared[name] if tool["name"] == name else tool for tool in document["tools"]]
    draft.store(document, f"update the tool {name}")
    messages.success(request, f"The draft now has the shared {name}.")
    return redirect("teams:settings", draft.team.pk)


@require_POST
@with_applied_draft
def drop_tool(request: HttpRequest, draft: Draft, name: str) -> HttpResponse:
    document = draft.document()
    document["tools"] = [tool for tool in document.get("tools", []) if tool["name"] != name]
    draft.store(document, f"remove the tool {name}")
    return redirect("teams:settings", draft.team.pk)


@with_applied_draft
def update_skill(request: HttpRequest, draft: Draft, name: str) -> HttpResponse:
    """Pin one of the team's skills at its latest version."""
    row = get_object_or_404(Skill, name=name)
    owner = next((agent for agent in draft.agents if name in agent.settings.get("skills", [])), None)
    if owner is None:
        raise Http404
    if request.method != "POST":
        rows = skill_rows(pins.resolve(draft.spec).skills.get(name), registry.latest(row))
        return dialog(request, "update_skill", row=row, rows=rows)
    document = draft.document()
    repin(document, update=name)
    draft.store(document, f"update the skill {name}")
    messages.success(request, f"The draft now has v{row.number} of {name}.")
    return redirect(agent_url(owner, "skills"))


@with_applied_draft
def switch_model(request: HttpRequest, draft: Draft) -> HttpResponse:
    form = ModelForm(request.POST or None, auto_id="switch_%s")
    if not form.is_valid():
        return dialog(request, "switch_model", form=form, page=BuilderPage(draft))
    model = form.cleaned_data["model"]
    replaces = request.POST.get("replaces")
    version = repository.switch_model(draft, model, replaces)
    saved = f" Saved as {version.label}." if version else ""
    outcome = (
        f"The team now uses {model} in place of {replaces}"
        if replaces
        else f"The whole team now uses {model}"
    )
    messages.success(request, f"{outcome}.{saved}")
    return _redirect_back(request, draft)


@require_POST
@with_applied_draft
def save(request: HttpRequest, draft: Draft) -> HttpResponse:
    try:
        version = repository.save(draft)
    except InvalidTeam as error:
        messages.error(request, f"Not saved as a version yet. {error.issues[0].message}")
        return redirect(BuilderPage(draft).first_issue_url)
    count = BuilderPage(draft).warning_count
    warned = f", with {count} warning{pluralize(count)}" if count else ""
    messages.success(request, f"Saved as {version.label}{warned}. {publishing.caveat(version)}".strip())
    return _redirect_back(request, draft)


@require_POST
@with_draft
def note(request: HttpRequest, draft: Draft, number: int) -> HttpResponse:
    version = get_object_or_404(draft.team.history(), number=number)
    form = NoteForm(request.POST)
    if not form.is_valid():
        messages.error(request, str(form.errors["note"][0]))
    elif form.cleaned_data["note"] != version.note:
        repository.annotate(version, form.cleaned_data["note"])
        messages.success(request, f"The note on {version.label} was saved.")
    if "HX-Request" in request.headers:
        return _redirect_back(request, draft)
    return redirect("teams:version", draft.team.pk, number)


def _slot_to_fill(request: HttpRequest, spec: TeamSpec) -> Slot:
    """The slot that the request names, or else the first one inside an agent. Raises ValueError."""
    slots = edits.slots(spec)
    if not (text := request.POST.get("slot") or request.GET.get("slot")):
        near = request.GET.get("near", "")
        likely = (Slot(near, "inside"), Slot(near, "after"), Slot(spec.root, "inside"), *slots)
        text = str(next((slot for slot in likely if slot in slots), likely[2]))
    if not positions.can_take(spec, slot := Slot.parse(text)):
        raise ValueError(f"Nothing can be added {slot.where} “{slot.anchor}” in the team as it is now.")
    if slot not in slots:
        raise ValueError(f"A team can have at most {positions.MAX_AGENTS} agents, counting its workflows.")
    return slot


def _targets(draft: Draft, name: str) -> list[Slot]:
    asking = {skill.name for skill in pins.resolve(draft.spec).skills.values() if interviews(skill)}
    interviewers = {agent.name for agent in draft.spec.agents if asking.intersection(agent.skills)}
    return edits.move_targets(draft.spec, name, interviewers)


def _redirect_back(request: HttpRequest, draft: Draft) -> HttpResponse:
    """Redirect to the part of this team's builder that the request came from."""
    builder = reverse("teams:builder", args=[draft.team.pk])
    here = urlsplit(request.headers.get("HX-Current-URL", "")).path
    return redirect(here if here.startswith(builder) else builder)


def _store(request: HttpRequest, draft: Draft, document: Document, label: str, show: str) -> HttpResponse:
    """Store the changed document, and open the agent named `show`."""
    try:
        draft.store(document, label)
    except InvalidTeam as error:
        messages.error(request, issues.text(error.issues[0]))
    agent = draft.agent(show)
    return editors.open_agent(request, draft, agent) if agent else redirect("teams:builder", draft.team.pk)
