"""The list of tools, the page of one tool, and the page of an MCP server."""

import logging
from dataclasses import dataclass
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

from agents_app.adapters.tools import sandbox
from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.mcp.client import ListedTool
from agents_app.adapters.tools.mcp.servers import StdioServer
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.team.spec import BaseTool, McpTool
from agents_app.engine.text import clean_text, counted, shorten
from agents_app.models import McpServer, Person, Team, Tool
from agents_app.runtime.accounts import identity, tool_permissions
from agents_app.runtime.tools import catalog, code, mail, mcp, team_copies
from agents_app.runtime.tools.toolbox import Toolbox
from agents_app.web.labels import HOOK_POINTS, TOOL_KINDS
from agents_app.web.next_url import next_url
from agents_app.web.tools import picker
from agents_app.web.tools.forms import FORMS, LimitForm, ServerForm, ToolForm, blank
from agents_app.web.tools.trial import Trial

logger = logging.getLogger(__name__)
ONLY_ADMINISTRATORS = "Only an administrator can change or remove a tool that is limited to certain people."
SECRETS_CLEARED = (
    "The address has another host or port, so its secret headers were cleared. Enter them again."
)


@dataclass(frozen=True)
class ToolRow:
    tool: BaseTool
    kind: str
    source: str
    error: str | None
    teams: list[Team]

    @classmethod
    def of(cls, toolbox: Toolbox, name: str, users: dict[str, list[Team]]) -> "ToolRow":
        tool, function = toolbox.tools[name], toolbox.function(name)
        source = function.source if function else tool.server if isinstance(tool, McpTool) else ""
        return cls(tool, TOOL_KINDS[catalog.kind_of(tool)], source, toolbox.check(name), users.get(name, []))


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    tools = catalog.all_tools()
    toolbox, users, servers = Toolbox(tools.values()), team_copies.users(tools), mcp.Servers()
    entries = [ToolRow.of(toolbox, name, users) for name in toolbox.tools]
    entries.sort(key=lambda entry: (list(TOOL_KINDS.values()).index(entry.kind), entry.source.lower()))
    served = [entry.tool.server for entry in entries if isinstance(entry.tool, McpTool)]
    context = {
        "entries": entries,
        "limited": tool_permissions.allowed_users(toolbox.tools.values()),
        "servers": [(name, name in servers.file.servers, served.count(name)) for name in servers.names],
        "server_errors": servers.file.errors.values(),
        "python_errors": catalog.python_errors(),
        "hooks": [
            (hook, HOOK_POINTS[hook.point]) for _, hook in sorted(catalog.python_functions().hooks.items())
        ],
        "data_dir": settings.DATA_DIR,
    }
    return render(request, "tools/list.html", context)


def new(request: HttpRequest, kind: str) -> HttpResponse:
    form = FORMS[kind](_posted(request), blank(kind), identity.person_of(request))
    context = {
        "heading": "New HTTP tool" if kind == "http" else "New stand-in",
        "trial": Trial(Toolbox([form.tool]), "", reverse("tools:try_new", args=[kind])),
    }
    return _save_or_show(request, form, "tools/tool.html", context, then="tools:detail")


def detail(request: HttpRequest, name: str) -> HttpResponse:
    tool = catalog.all_tools().get(name)
    if tool is None:
        raise Http404("There is no tool with this name.")
    toolbox = Toolbox([tool])
    entry = ToolRow.of(toolbox, name, team_copies.users({name: tool}))
    me = identity.person_of(request)
    may_change = tool_permissions.may_change(me, [name])
    if request.method == "POST" and not may_change:
        raise PermissionDenied(ONLY_ADMINISTRATORS)
    form = FORMS[catalog.kind_of(tool)](_posted(request), tool, me, is_used=bool(entry.teams))
    permitted = tool_permissions.allowed_users([tool]).get(name)
    runs_code = name == "run_code" and catalog.kind_of(tool) == "builtin"
    context = {
        "heading": name,
        "entry": entry,
        "names": [name],
        "outdated": team_copies.outdated([name]) if entry.teams else [],
        "is_example": catalog.is_example(tool),
        "trial": Trial(toolbox, name, reverse("tools:try", args=[name])),
        "limit": LimitForm(tool) if me else None,
        "permitted": permitted if permitted is None else sorted(permitted),
        "is_locked": not may_change,
        "is_barred": not tool_permissions.may_use(me, tool),
        "can_be_deleted": may_change and catalog.kind_of(tool) != "builtin" and not toolbox.function(name),
        "code_error": runs_code and code.check(),
        "no_sandbox": runs_code and sandbox.unavailable_reason(),
        "mail_folder": name == "send_email" and mail.goes_to_folder() and settings.EMAIL_FILE_PATH,
    }
    return _save_or_show(request, form, "tools/tool.html", context, then="tools:detail")


@require_POST
def update_teams(request: HttpRequest) -> HttpResponse:
    """Give the ticked teams the shared definitions of some tools."""
    names, ticked = request.POST.getlist("tool"), request.POST.getlist("team")
    teams = [
        each.team for each in team_copies.outdated(names) if str(each.team.pk) in ticked and each.can_update
    ]
    updated = []
    for team in teams:
        try:
            version = team_copies.update(team, names)
        except InvalidTeam as error:
            messages.error(request, f"{team.name} was not updated. {error.issues[0].message}")
        except team_copies.CannotUpdate as error:
            messages.error(request, f"{team.name} was not updated. {error}")
        else:
            updated.append(f"{team.name} to {version.label}" if version else f"the draft of {team.name}")
    if updated:
        messages.success(request, shorten(f"Updated {', '.join(updated)}.", 400))
    elif not ticked:
        messages.error(request, "Nothing was updated: tick at least one team.")
    is_one = len(names) == 1 and names[0] in catalog.all_tools()
    return redirect("tools:detail", names[0]) if is_one else redirect("tools:list")


@require_POST
def limit(request: HttpRequest, name: str) -> HttpResponse:
    tool = catalog.all_tools().get(name)
    if tool is None or not Person.objects.exists():
        raise Http404("There is no such tool, or there are no accounts to limit it to.")
    form = LimitForm(tool, request.POST)
    if form.is_valid():
        form.save()
        names = ", ".join(map(str, form.row.people.all())) or "nobody"
        done = f"{name} is limited to {names}." if form.row.is_limited else f"{name} is no longer limited."
        logger.info("%s (by %s)", done, request.user)
        messages.success(request, done)
    else:
        messages.error(request, "Not saved: one of those people can no longer run tools.")
    return redirect("tools:detail", name)


@require_POST
def delete(request: HttpRequest, name: str) -> HttpResponse:
    if not tool_permissions.may_change(identity.person_of(request), [name]):
        raise PermissionDenied(ONLY_ADMINISTRATORS)
    get_object_or_404(Tool, name=name).delete()
    messages.success(request, f"Deleted {name}.")
    return redirect("tools:list")


def new_server(request: HttpRequest) -> HttpResponse:
    return _edit_server(request, McpServer(name=clean_text(request.GET.get("name", ""))))


def server_detail(request: HttpRequest, name: str) -> HttpResponse:
    if server := mcp.server_file().servers.get(name):
        context = {"name": name, "is_stdio": isinstance(server, StdioServer)}
        return render(request, "tools/server.html", context)
    return _edit_server(request, get_object_or_404(McpServer, name=name))


async def server_tools(request: HttpRequest, name: str) -> HttpResponse:
    """List the tools that the server has now. A POST also adds the ticked ones."""
    try:
        listed = await mcp.refresh_listing(name)
    except ToolError as error:
        context = {"name": name, "failure": str(error), "ticked": request.POST.getlist("tool")}
        return await sync_to_async(render)(request, "tools/server_tools.html", context)
    return await sync_to_async(_choose_tools)(request, name, listed)


@require_POST
def delete_server(request: HttpRequest, name: str) -> HttpResponse:
    if not _may_change_server(request, name):
        raise PermissionDenied(ONLY_ADMINISTRATORS)
    mcp.remove(get_object_or_404(McpServer, name=name))
    messages.success(request, f"Removed {name} and its tools.")
    return redirect("tools:list")


def _edit_server(request: HttpRequest, row: McpServer) -> HttpResponse:
    saved_name = row.name if row.pk else ""
    is_locked = not _may_change_server(request, saved_name)
    if is_locked and request.method == "POST":
        raise PermissionDenied(ONLY_ADMINISTRATORS)
    form, context = ServerForm(_posted(request), row), {"name": saved_name, "is_locked": is_locked}
    return _save_or_show(request, form, "tools/server.html", context, then="tools:server")


def _may_change_server(request: HttpRequest, server: str) -> bool:
    return tool_permissions.may_change(
        identity.person_of(request), (tool.name for tool in mcp.tools_of(server))
    )


def _choose_tools(request: HttpRequest, name: str, listed: list[ListedTool]) -> HttpResponse:
    chosen = mcp.choose(mcp.candidates(name, listed), request.POST.getlist("tool"))
    if chosen and picker.is_inside(request):
        return picker.saved([tool.name for tool in chosen])
    candidates = mcp.candidates(name, listed)
    remote_names = {tool.name for tool in listed}
    context = {
        "name": name,
        "candidates": candidates,
        "chosen": chosen,
        "chose_nothing": "add" in request.POST and not chosen,
        "can_choose": any(candidate.can_be_chosen for candidate in candidates),
        "some_ask": any(candidate.tool.require_confirmation for candidate in candidates),
        "withdrawn": [tool for tool in mcp.tools_of(name) if tool.remote_name not in remote_names],
    }
    return render(request, "tools/server_tools.html", context)


def _saved(name: str, rekeyed: int) -> str:
    others = f", and gave its new key to {counted(rekeyed, 'other tool')}" if rekeyed else ""
    return f"Saved {name}{others}. {picker.describe(team_copies.outdated([name]))}".strip()


def _posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def _save_or_show(
    request: HttpRequest, form: ToolForm | ServerForm, template: str, context: dict[str, Any], *, then: str
) -> HttpResponse:
    """Save a valid form and redirect to the URL named `then`. Show any other form."""
    is_htmx, in_picker = "HX-Request" in request.headers, picker.is_inside(request)
    if not form.is_valid():
        shown = "tools/form.html" if in_picker or (form.is_bound and is_htmx) else template
        context = {"form": form, "in_picker": in_picker, **context}
        return render(request, shown, context, status=422 if form.is_bound else 200)
    name = form.save().name
    if form.lost_secrets:
        messages.error(request, SECRETS_CLEARED)
    messages.success(
        request, f"Saved {name}." if isinstance(form, ServerForm) else _saved(name, form.rekeyed)
    )
    if in_picker and isinstance(form, ServerForm):
        return render(request, "tools/server_loader.html", {"name": name})
    if in_picker:
        return picker.saved([name])
    address = next_url(request) or reverse(then, args=[name])
    return HttpResponseClientRedirect(address) if is_htmx else redirect(address)
