"""The route /mcp."""

from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from agents_app.api import jsonrpc


@csrf_exempt  # It takes a token, and never a cookie.
@require_POST  # Without MCP's own sessions, there is no stream to GET and nothing to DELETE.
async def endpoint(request: HttpRequest) -> HttpResponseBase:
    await jsonrpc.load("agents_app.api.mcp.server")
    from agents_app.api.mcp import server

    return await jsonrpc.forward(request, server.TeamTools(request).application)
