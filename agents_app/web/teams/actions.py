"""The builder's actions on a draft. One that needs more input shows a dialog on GET."""

from urllib.parse import urlsplit

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST

from agents_app.engine.issues import InvalidTeam
from agents_app.models import Skill
from agents_app.runtime.skills import pins, registry
from agents_app.runtime.teams import edits, repository
from agents_app.runtime.teams.drafts import Document, Draft
from agents_app.web import diffs
from agents_app.web.diffs import skill_rows
from agents_app.web.teams import issues
from agents_app.web.teams.choices import ToolChoices, repin
from agents_app.web.teams.decorators import agent_or_404, with_applied_draft
from agents_app.web.teams.forms.dialogs import AddAgentForm, ModelForm, MoveForm
from agents_app.web.teams.page import BuilderPage, agent_url, dialog


@with_applied_draft
def add(request: HttpRequest, draft: Draft) -> HttpResponse:
    form = AddAgentForm(draft.spec, request.POST or None, near=request.GET.get("near", ""))
    if not form.is_valid():
        return dialog(request, "add", form=form)
    document = draft.document()
    edits.add(document, form.entry(), form.cleaned_data["parent"])
    return _store(request, draft, document, show=form.cleaned_data["name"])


@with_applied_draft
def move(request: HttpRequest, draft: Draft, agent_id: int) -> HttpResponse:
    agent, document = agent_or_404(draft, agent_id), draft.document()
    form = MoveForm(document, agent.name, request.POST or None)
    if not form.is_valid():
        return dialog(request, "move", form=form, agent=agent)
    if form.cleaned_data["parent"] == form.TOP:
        edits.change_root(document, agent.name)
    else:
        edits.move(document, agent.name, form.cleaned_data["parent"])
    return _store(request, draft, document, show=agent.name)


@require_POST
@with_applied_draft
def shift(request: HttpRequest, draft: Draft, agent_id: int, by: int) -> HttpResponse:
    agent, document = agent_or_404(draft, agent_id), draft.document()
    edits.shift(document, agent.name, by)
    return _store(request, draft, document, show=agent.name)


@require_POST
@with_applied_draft
def duplicate(request: HttpRequest, draft: Draft, agent_id: int) -> HttpResponse:
    document = draft.document()
    copy = edits.duplicate(document, agent_or_404(draft, agent_id).name)
    return _store(request, draft, document, show=copy)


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
    return _store(request, draft, document, show=owner["name"] if owner else "")


@with_applied_draft
def update_tool(request: HttpRequest, draft: Draft, name: str) -> HttpResponse:
    """Replace the team's copy of a tool with the shared one."""
    tools, document = ToolChoices(draft), draft.document()
    if name not in tools.copies or name not in tools.shared:
        raise Http404
    if request.method != "POST":
        return dialog(request, "update_tool", name=name, rows=diffs.rows(tools.choice(name).differences))
    document["tools"] = [tools.shared[name] if tool["name"] == name else tool for tool in document["tools"]]
    draft.store(document)
    messages.success(request, f"The draft now has the shared {name}.")
    return redirect("teams:settings", draft.team.pk)


@require_POST
@with_applied_draft
def drop_tool(request: HttpRequest, draft: Draft, name: str) -> HttpResponse:
    document = draft.document()
    document["tools"] = [tool for tool in document.get("tools", []) if tool["name"] != name]
    draft.store(document)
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
    draft.store(document)
    messages.success(request, f"The draft now has v{row.number} of {name}.")
    return redirect(agent_url(owner, "skills"))


@with_applied_draft
def switch_model(request: HttpRequest, draft: Draft) -> HttpResponse:
    form = ModelForm(request.POST or None, auto_id="switch_%s")
    if not form.is_valid():
        return dialog(request, "switch_model", form=form)
    model = form.cleaned_data["model"]
    version = repository.switch_model(draft, model)
    saved = f" Saved as {version.label}." if version else ""
    messages.success(request, f"The whole team now uses {model}.{saved}")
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
    messages.success(request, f"Saved as {version.label}{warned}.")
    return _redirect_back(request, draft)


def _redirect_back(request: HttpRequest, draft: Draft) -> HttpResponse:
    """Redirect to the part of this team's builder that the request came from."""
    builder = reverse("teams:builder", args=[draft.team.pk])
    here = urlsplit(request.headers.get("HX-Current-URL", "")).path
    return redirect(here if here.startswith(builder) else builder)


def _store(request: HttpRequest, draft: Draft, document: Document, show: str) -> HttpResponse:
    """Store the changed document, and open the agent named `show`."""
    try:
        draft.store(document)
    except InvalidTeam as error:
        messages.error(request, issues.text(error.issues[0]))
    agent = draft.agent(show)
    return redirect(agent_url(agent)) if agent else redirect("teams:builder", draft.team.pk)
