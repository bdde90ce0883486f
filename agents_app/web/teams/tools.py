"""An agent's tools in the builder: choosing, creating, editing and removing them.

The dialog shows the Tools page's own forms. They save the shared tool, and `pick` then changes the draft.
"""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from agents_app.engine.team.spec import NAME_PATTERN, BaseTool, BuiltinTool, McpTool, PythonTool
from agents_app.models import Agent
from agents_app.runtime.teams import edits
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.tools import catalog, mcp
from agents_app.web import diffs
from agents_app.web.teams.choices import ToolChoices, tools_of
from agents_app.web.teams.decorators import agent_or_404, with_applied_draft
from agents_app.web.teams.page import agent_url, dialog
from agents_app.web.tools import picker
from agents_app.web.tools.forms import AUTO_ID, NAME_ATTRS

# By kind: the label of its button, and the title of its dialog.
KINDS = {
    "http": ("HTTP tool", "New HTTP tool"),
    "openapi": ("From OpenAPI", "Import OpenAPI"),
    "mcp": ("From an MCP server", "Tools of an MCP server"),
    "fixed": ("Stand-in", "New stand-in"),
    "python": ("Python", "New Python tool"),
}


class ShareForm(forms.Form):
    """The name under which a team's own tool goes on the Tools page."""

    name = forms.RegexField(
        NAME_PATTERN,
        widget=forms.TextInput(NAME_ATTRS),
        error_messages={"invalid": "Use up to 64 letters (a–z), digits, _ or -."},
        help_text="This team’s agents and guards follow a new name. Instructions and skills do not.",
    )

    def __init__(self, data: Any, draft: Draft, name: str) -> None:
        own = {tool.name for tool in draft.spec.tools} - {name}
        self.taken = {*catalog.taken_names(), *own, *draft.spec.agents_by_name}
        super().__init__(data, initial={"name": "" if name in self.taken else name}, auto_id=AUTO_ID)
        if name in self.taken:
            self.fields["name"].label = "Or keep it as a separate tool, named"

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if name in self.taken:
            raise forms.ValidationError(f"There is already a tool or an agent named “{name}”.")
        return name


@with_applied_draft
def pick(request: HttpRequest, draft: Draft, agent_id: int) -> HttpResponse:
    """Attach the tools in `tool`. Those in `saved` were just saved, and replace the team's copies too."""
    agent, tools = agent_or_404(draft, agent_id), ToolChoices(draft)
    if request.method != "POST":
        kind = request.GET.get("create", "")
        return _create(request, agent, kind) if kind in KINDS else _search(request, agent, tools)
    offered = tools.offered(agent.kind)
    saved = [name for name in request.POST.getlist("saved") if name in tools.catalog_tools]
    names = saved or [name for name in request.POST.getlist("tool") if name in offered]
    if not names:
        return _search(request, agent, tools, error="Choose a tool first.")
    if agent.kind == "tool" and len(names) > 1:
        return _search(request, agent, tools, first=names, error="A step runs one tool. Choose which.")
    document = draft.document()
    document["tools"] = [
        tools.shared[copy["name"]] if copy["name"] in saved and copy["name"] in tools.shared else copy
        for copy in document.get("tools", [])
    ]
    entry, attached = edits.entry(document, agent.name), tools_of(draft.spec.agents_by_name[agent.name])
    if agent.kind == "tool":
        entry["tool"] = names[0]
    else:
        entry["tools"] = list(dict.fromkeys([*entry.get("tools", []), *names]))
    what = names[0] if len(names) == 1 else f"{len(names)} tools"
    label = f"update {what}" if set(names) <= set(attached) else f"give {what} to {agent.name}"
    return _store(draft, agent, document, tools, label)


@require_POST
@with_applied_draft
def detach(request: HttpRequest, draft: Draft, agent_id: int, name: str) -> HttpResponse:
    agent, document = agent_or_404(draft, agent_id), draft.document()
    entry = edits.entry(document, agent.name)
    entry["tools"] = [each for each in entry.get("tools", []) if each != name]
    if entry.get("tool") == name:
        del entry["tool"]
    return _store(draft, agent, document, ToolChoices(draft), f"take {name} from {agent.name}")


@with_applied_draft
def edit(request: HttpRequest, draft: Draft, agent_id: int, name: str) -> HttpResponse:
    """Show the shared tool's form. If the team's copy is not that tool, first ask what the copy is."""
    agent, tools = agent_or_404(draft, agent_id), ToolChoices(draft)
    choice, copy, shared = tools.choice(name), tools.copies.get(name), tools.catalog_tools.get(name)
    if not choice.can_be_edited:
        raise Http404
    if copy is None or (shared and catalog.copy_of(copy) == catalog.copy_of(shared)):
        note = "This changes the tool on the Tools page, and this team’s draft."
        if isinstance(shared, BuiltinTool):
            note = "The settings of a built-in tool hold for every team, from its next turn."
        return _dialog(request, agent, f"Edit {name}", source=reverse("tools:detail", args=[name]), note=note)
    form, can_be_shared = ShareForm(request.POST or None, draft, name), not isinstance(copy, PythonTool)
    if not (can_be_shared and form.is_valid()):
        rows = diffs.rows(choice.differences)
        return _dialog(
            request, agent, f"Edit {name}", form=form, name=name, rows=rows, can_be_shared=can_be_shared
        )
    tool, document = _renamed(copy, form.cleaned_data["name"]), draft.document()
    row = catalog.row_for(tool.name)
    row.definition = catalog.entry(tool)
    row.save()
    _replace_tool(document, name, tool)
    messages.success(request, f"{tool.name} is on the Tools page now, so you can edit it.")
    return _store(draft, agent, document, tools, f"rename the tool {name}")


def _search(
    request: HttpRequest, agent: Agent, tools: ToolChoices, first: Sequence[str] = (), error: str = ""
) -> HttpResponse:
    spec, is_step = tools.spec.agents_by_name[agent.name], agent.kind == "tool"
    return _dialog(
        request,
        agent,
        f"Choose the tool that {agent.name} runs" if is_step else f"Add tools to {agent.name}",
        choices=[
            tools.summary(name)
            for name in sorted(tools.offered(agent.kind), key=lambda name: name not in first)
        ],
        attached=tools_of(spec),
        is_step=is_step,
        kinds=[(kind, label) for kind, (label, _) in KINDS.items()],
        error=error,
    )


def _create(request: HttpRequest, agent: Agent, kind: str) -> HttpResponse:
    title, context = KINDS[kind][1], dict[str, Any]()
    match kind:
        case "python":
            context["data_dir"] = settings.DATA_DIR
        case "openapi":
            context["source"] = reverse("tools:openapi")
        case "mcp":
            servers, server = mcp.Servers().names, request.GET.get("server")
            if server in servers:
                title, context["source"] = f"Tools of {server}", reverse("tools:offers", args=[server])
            else:
                context = {"servers": servers, "source": reverse("tools:new_server")}
        case _:
            context["source"] = reverse("tools:new", args=[kind])
    return _dialog(request, agent, title, create=kind, **context)


def _dialog(request: HttpRequest, agent: Agent, title: str, **context: Any) -> HttpResponse:
    return dialog(
        request, "tools", team=agent.team, agent=agent, title=title, header=picker.HEADER, **context
    )


def _store(draft: Draft, agent: Agent, document: Document, tools: ToolChoices, label: str) -> HttpResponse:
    edits.declare_tools(document, tools.shared, formerly_used=tools.used)
    draft.store(document, label)
    return redirect(agent_url(agent, "tools"))


def _renamed(tool: BaseTool, name: str) -> BaseTool:
    if isinstance(tool, McpTool) and name != tool.name:
        tool = tool.model_copy(update={"tool": tool.remote_name})
    return tool.model_copy(update={"name": name})


def _replace_tool(document: Document, name: str, tool: BaseTool) -> None:
    """Put `tool` in the place of the one named `name`, in every field that names it."""
    document["tools"] = [
        catalog.copy_of(tool) if copy["name"] == name else copy for copy in document["tools"]
    ]
    agents = document["agents"]
    guards = [guard for owner in (document, *agents) for guard in owner.get("guards", [])]
    for fields in (*agents, *guards):
        if fields.get("tool") == name:
            fields["tool"] = tool.name
    for agent in agents:
        agent["tools"] = [tool.name if each == name else each for each in agent.get("tools", [])]
