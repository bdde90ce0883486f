"""The routes of the OpenAI-compatible API."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponseBase
from django.urls import path
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError

from agents_app.api.openai import completions, errors
from agents_app.api.openai.requests import CompletionRequest
from agents_app.api.rest.codec import IdempotencyKey, JsonWithToken, StrictParser
from agents_app.models import Team
from agents_app.runtime import conversations
from agents_app.runtime.accounts.identity import caller_of

# OpenAI publishes the description of this API, so none is served here.
api = NinjaAPI(urls_namespace="openai", openapi_url=None, auth=JsonWithToken(), parser=StrictParser())
for kind in (Exception, Http404, HttpError, ValidationError):
    api.add_exception_handler(kind, errors.handle)


@api.get("/models")
def list_models(request: HttpRequest) -> dict[str, Any]:
    return {"object": "list", "data": list(map(_model, conversations.teams_of(caller_of(request))))}


@api.get("/models/{slug}")
def get_model(request: HttpRequest, slug: str) -> dict[str, Any]:
    return _model(conversations.find_team(caller_of(request), slug))


@api.post("/chat/completions")
async def create_completion(
    request: HttpRequest, body: CompletionRequest, key: IdempotencyKey = None
) -> HttpResponseBase:
    return await completions.complete(request, body, key)


def _model(team: Team) -> dict[str, Any]:
    return {
        "id": team.slug,
        "object": "model",
        "created": int(team.created.timestamp()),
        "owned_by": "retinue",
    }


urlpatterns = [path("", api.urls)]
