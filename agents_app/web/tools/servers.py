"""An MCP server's page: where it is, and which of its tools to take."""

from asgiref.sync import sync_to_async
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.mcp.client import ListedTool
from agents_app.adapters.tools.mcp.servers import StdioServer
from agents_app.models import McpServer
from agents_app.runtime.accounts import identity, tool_permissions
from agents_app.runtime.tools import mcp
from agents_app.web.tools.editing import posted, save_or_show
from agents_app.web.tools.forms import ServerForm
from agents_app.web.tools.limits import ONLY_ADMINISTRATORS


def new(request: HttpRequest) -> HttpResponse:
    return _edit(request, McpServer())


def detail(request: HttpRequest, name: str) -> HttpResponse:
    if server := mcp.server_file().servers.get(name):
        context = {"name": name, "is_stdio": isinstance(server, StdioServer)}
        return render(request, "tools/server.html", context)
    return _edit(request, get_object_or_404(McpServer, name=name))


async def offers(request: HttpRequest, name: str) -> HttpResponse:
    """What the server lists now. A POST takes the ticked tools."""
    servers = await sync_to_async(mcp.Servers)()
    try:
        listed = await mcp.list_tools(servers.find(name))
    except ToolError as error:
        context = {"name": name, "failure": str(error), "ticked": request.POST.getlist("tool")}
        return await sync_to_async(render)(request, "tools/offers.html", context)
    return await sync_to_async(_choose)(request, name, listed)


@require_POST
def delete(request: HttpRequest, name: str) -> HttpResponse:
    if not _may_change(request, name):
        raise PermissionDenied(ONLY_ADMINISTRATORS)
    mcp.remove(get_object_or_404(McpServer, name=name))
    messages.success(request, f"Removed {name} and its tools.")
    return redirect("tools:list")


def _edit(request: HttpRequest, row: McpServer) -> HttpResponse:
    is_locked = not _may_change(request, row.name)
    if is_locked and request.method == "POST":
        raise PermissionDenied(ONLY_ADMINISTRATORS)
    form, context = ServerForm(posted(request), row), {"name": row.name, "is_locked": is_locked}
    return save_or_show(request, form, "tools/server.html", context, then="tools:server")


def _may_change(request: HttpRequest, server: str) -> bool:
    return tool_permissions.may_change(
        identity.person_of(request), (tool.name for tool in mcp.tools_of(server))
    )


def _choose(request: HttpRequest, name: str, listed: list[ListedTool]) -> HttpResponse:
    chosen = mcp.choose(mcp.candidates(name, listed), request.POST.getlist("tool"))
    candidates = mcp.candidates(name, listed)
    remote_names = {offer.name for offer in listed}
    context = {
        "name": name,
        "candidates": candidates,
        "chosen": chosen,
        "chose_nothing": "add" in request.POST and not chosen,
        "can_choose": any(candidate.can_be_chosen for candidate in candidates),
        "some_ask": any(candidate.tool.require_confirmation for candidate in candidates),
        "withdrawn": [tool for tool in mcp.tools_of(name) if tool.remote_name not in remote_names],
    }
    return render(request, "tools/offers.html", context)
