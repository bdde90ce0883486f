"""The routes /a2a/SLUG and /a2a/SLUG/.well-known/agent-card.json."""

from functools import partial

from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from agents_app.api import jsonrpc
from agents_app.engine.commands import Unknown
from agents_app.models import Team
from agents_app.runtime import conversations, database
from agents_app.runtime.accounts.identity import caller_of


@csrf_exempt  # It takes a token, and never a cookie.
@require_POST
async def endpoint(request: HttpRequest, slug: str) -> HttpResponseBase:
    if request.content_type not in ("application/json", "application/a2a+json"):
        return jsonrpc.error_response(415, "Send the header Content-Type: application/json.")
    try:
        team = await _find_team(request, slug)
    except Unknown as error:
        return jsonrpc.error_response(404, str(error))
    from agents_app.api.a2a.handler import TeamHandler

    return await jsonrpc.forward(request, TeamHandler(request, team).application)


@csrf_exempt
@require_safe
async def card(request: HttpRequest, slug: str) -> HttpResponseBase:
    try:
        team = await _find_team(request, slug)
    except Unknown as error:
        return jsonrpc.error_response(404, str(error))
    from agents_app.api.a2a.cards import card_of

    # The address that the client used, because a careful client sends its token to no other origin.
    url = request.build_absolute_uri(reverse("a2a:endpoint", args=[team.slug]))
    described = card_of(team, url, needs_token=caller_of(request).token is not None)
    return JsonResponse(described, headers={"Cache-Control": "private, no-cache"})


async def _find_team(request: HttpRequest, slug: str) -> Team:
    team = await database.aread(partial(conversations.find_team, caller_of(request), slug))
    await jsonrpc.load("agents_app.api.a2a.handler")
    return team
