"""An MCP server's page: where it is, and which of its tools to take."""

from asgiref.sync import sync_to_async
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.mcp.client import Offer
from agents_app.adapters.tools.mcp.servers import StdioServer
from agents_app.models import McpServer
from agents_app.runtime import mcp
from agents_app.web.tools.editing import posted, save_or_show
from agents_app.web.tools.forms import ServerForm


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
        listed = await mcp.offers(servers.find(name))
    except ToolError as error:
        context = {"name": name, "failure": str(error), "ticked": request.POST.getlist("tool")}
        return await sync_to_async(render)(request, "tools/offers.html", context)
    return await sync_to_async(_choose)(request, name, listed)


@require_POST
def delete(request: HttpRequest, name: str) -> HttpResponse:
    mcp.remove(get_object_or_404(McpServer, name=name))
    messages.success(request, f"Removed {name} and its tools.")
    return redirect("tools:list")


def _edit(request: HttpRequest, row: McpServer) -> HttpResponse:
    form = ServerForm(posted(request), row)
    return save_or_show(request, form, "tools/server.html", {"name": row.name}, then="tools:server")


def _choose(request: HttpRequest, name: str, listed: list[Offer]) -> HttpResponse:
    chosen = mcp.choose(mcp.candidates(name, listed), request.POST.getlist("tool"))
    candidates = mcp.candidates(name, listed)
    remote_names = {offer.name for offer in listed}
    context = {
        "name": name,
        "candidates": candidates,
        "chosen": chosen,
        "chose_nothing": "add" in request.POST and not chosen,
        "can_choose": any(candidate.can_be_chosen for candidate in candidates),
        "withdrawn": [tool for tool in mcp.tools_of(name) if tool.remote_name not in remote_names],
    }
    return render(request, "tools/offers.html", context)
