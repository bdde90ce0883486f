"""The list of tools, and the page of one."""

from dataclasses import dataclass

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from agents_app.engine.team.spec import BaseTool, FixedTool, HttpTool, McpTool
from agents_app.models import Tool
from agents_app.runtime.accounts import identity, tool_permissions
from agents_app.runtime.tools import catalog, mail, mcp
from agents_app.runtime.tools.toolbox import Toolbox
from agents_app.web.tools.editing import posted, save_or_show
from agents_app.web.tools.forms import FORMS
from agents_app.web.tools.limits import ONLY_ADMINISTRATORS, LimitForm
from agents_app.web.tools.trial import Trial
from agents_app.web.words import HOOK_POINTS, TOOL_KINDS


@dataclass(frozen=True)
class Entry:
    tool: BaseTool
    kind: str
    source: str
    fault: str | None
    uses: list[catalog.ToolUse]

    @classmethod
    def of(cls, toolbox: Toolbox, name: str, uses: dict[str, list[catalog.ToolUse]]) -> "Entry":
        tool, function = toolbox.tools[name], toolbox.function(name)
        source = function.source if function else tool.server if isinstance(tool, McpTool) else ""
        return cls(tool, TOOL_KINDS[catalog.kind_of(tool)], source, toolbox.fault(name), uses.get(name, []))


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    toolbox, uses, servers = Toolbox(catalog.all_tools().values()), catalog.uses(), mcp.Servers()
    entries = [Entry.of(toolbox, name, uses) for name in toolbox.tools]
    entries.sort(key=lambda entry: (list(TOOL_KINDS.values()).index(entry.kind), entry.source.lower()))
    served = [entry.tool.server for entry in entries if isinstance(entry.tool, McpTool)]
    context = {
        "entries": entries,
        "limited": tool_permissions.allowed_users(toolbox.tools.values()),
        "servers": [(name, name in servers.file.servers, served.count(name)) for name in servers.names],
        "server_faults": servers.file.faults.values(),
        "python_faults": catalog.python_errors(),
        "hooks": [
            (hook, HOOK_POINTS[hook.point]) for _, hook in sorted(catalog.python_functions().hooks.items())
        ],
        "data_dir": settings.DATA_DIR,
    }
    return render(request, "tools/list.html", context)


def new(request: HttpRequest, kind: str) -> HttpResponse:
    blank = (
        HttpTool.model_construct(kind="http", name="", url="")
        if kind == "http"
        else FixedTool.model_construct(kind="fixed", name="")
    )
    form = FORMS[kind](posted(request), blank)
    heading = "New HTTP tool" if kind == "http" else "New stand-in"
    return save_or_show(request, form, "tools/tool.html", {"heading": heading}, then="tools:detail")


def detail(request: HttpRequest, name: str) -> HttpResponse:
    tool = catalog.all_tools().get(name)
    if tool is None:
        raise Http404("There is no tool with this name.")
    toolbox = Toolbox([tool])
    entry = Entry.of(toolbox, name, catalog.uses())
    me = identity.person_of(request)
    may_change = tool_permissions.may_change(me, [name])
    if request.method == "POST" and not may_change:
        raise PermissionDenied(ONLY_ADMINISTRATORS)
    form = FORMS[catalog.kind_of(tool)](posted(request), tool, is_used=bool(entry.uses))
    permitted = tool_permissions.allowed_users([tool]).get(name)
    context = {
        "heading": name,
        "entry": entry,
        "uses": [(use.team, use.differs_from(tool)) for use in entry.uses],
        "trial": Trial(toolbox, name),
        "limit": LimitForm(tool) if me else None,
        "permitted": permitted if permitted is None else sorted(permitted),
        "is_locked": not may_change,
        "is_barred": not tool_permissions.may_use(me, tool),
        "can_be_deleted": may_change and catalog.kind_of(tool) != "builtin" and not toolbox.function(name),
        "mail_folder": name == "send_email" and mail.goes_to_folder() and settings.EMAIL_FILE_PATH,
    }
    return save_or_show(request, form, "tools/tool.html", context, then="tools:detail")


@require_POST
def delete(request: HttpRequest, name: str) -> HttpResponse:
    if not tool_permissions.may_change(identity.person_of(request), [name]):
        raise PermissionDenied(ONLY_ADMINISTRATORS)
    get_object_or_404(Tool, name=name).delete()
    messages.success(request, f"Deleted {name}.")
    return redirect("tools:list")
