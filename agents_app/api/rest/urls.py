"""The REST API's routes and its OpenAPI document."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI, Swagger
from ninja.errors import HttpError, ValidationError
from ninja.openapi.schema import OpenAPISchema
from ninja.operation import Operation

from agents_app.api.rest import (
    diagnoses,
    end_users,
    errors,
    eval_runs,
    evals,
    feedback,
    files,
    forks,
    lists,
    logs,
    publishing,
    schedules,
    skills,
    streams,
    teams,
    webhooks,
)
from agents_app.api.rest.codec import JsonWithToken, ReadableRenderer, StrictParser


class RestAPI(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Leave this package's name out of the id, because generated clients name their methods after it."""
        return super().get_openapi_operation_id(operation).replace("_api_rest_", "_api_", 1)

    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        document = super().get_openapi_schema(**options)
        errors.add_to_openapi(document)
        return document


api = RestAPI(
    title="Retinue API",
    version="1",
    description="Save teams, run sessions and read their logs. Bodies are JSON.",
    urls_namespace="api",
    docs=Swagger({"validatorUrl": None}),  # By default it sends the document to a validator online.
    auth=JsonWithToken(),
    parser=StrictParser(),
    renderer=ReadableRenderer(),
)
api.add_router("", teams.router)
api.add_router("", publishing.router)
api.add_router("", schedules.router)
api.add_router("", skills.router)
api.add_router("", lists.router)
api.add_router("", logs.router)
api.add_router("", files.router)
api.add_router("", streams.router)
api.add_router("", forks.router)
api.add_router("", feedback.router)
api.add_router("", end_users.router)
api.add_router("", evals.router)
api.add_router("", eval_runs.router)
api.add_router("", diagnoses.router)
api.add_router("", webhooks.router)
for kind in (Exception, Http404, HttpError, ValidationError):
    api.add_exception_handler(kind, errors.handle)


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    return errors.handle(request, Http404())


urlpatterns = [path("", api.urls), re_path("", no_such_route, name="no_such_route")]
