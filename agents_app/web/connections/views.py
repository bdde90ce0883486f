"""Listing, editing, testing and deleting connections."""

from dataclasses import dataclass

from asgiref.sync import sync_to_async
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import aget_object_or_404, get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

from agents_app.adapters.llm import probe
from agents_app.adapters.llm.endpoints import UnusableModel
from agents_app.adapters.llm.providers import HOSTED, PROVIDERS, Provider
from agents_app.engine.text import clean_text
from agents_app.models import Connection, Team
from agents_app.runtime.accounts.identity import user_address_rules
from agents_app.runtime.connections import endpoint_of, teams_by_model
from agents_app.web.connections.forms import ConnectionForm, preset
from agents_app.web.next_url import next_url


@dataclass(frozen=True)
class ConnectionRow:
    connection: Connection
    provider: Provider
    teams: list[Team]

    @property
    def key(self) -> str:
        if self.connection.sealed_key:
            return "key saved"
        variable = "" if self.connection.address else self.provider.key_variable
        return f"key from {variable}" if variable else "no key"

    @property
    def prices(self) -> str:
        connection = self.connection
        prices = {
            "in": connection.input_price,
            "out": connection.output_price,
            "cache read": connection.cache_read_price,
            "cache write": connection.cache_write_price,
        }
        return ", ".join(f"${price:g} {what}" for what, price in prices.items() if price is not None)

    @property
    def error(self) -> str:
        try:
            endpoint_of(self.connection)
        except UnusableModel as error:
            return str(error)
        return ""


@require_GET
@never_cache  # The Back button must not bring back the report of a test that ran before an edit.
def index(request: HttpRequest) -> HttpResponse:
    teams, connections = teams_by_model(), Connection.objects.select_related("fallback")
    context = {
        "rows": [
            ConnectionRow(each, PROVIDERS[each.provider], teams.get(each.name, [])) for each in connections
        ],
        "providers": PROVIDERS.values(),
        "keyed_providers": [provider for provider in HOSTED.values() if provider.key_variable],
    }
    return render(request, "connections/list.html", context)


@sensitive_post_parameters("key")
@require_http_methods(["GET", "POST"])
def edit(request: HttpRequest, pk: int | None = None, provider: str = "") -> HttpResponse:
    form = _form(request, pk, provider)
    if not form.is_valid():
        return _render(request, form)
    connection = form.save()
    cleared = " Its key was cleared, because the address changed." if form.lost_key else ""
    messages.success(request, f"Saved “{connection.name}”.{cleared}")
    return HttpResponseClientRedirect(next_url(request) or reverse("connections:list"))


@sensitive_post_parameters("key")
@require_POST
async def probe_form(request: HttpRequest, pk: int | None = None, provider: str = "") -> HttpResponse:
    """Test what is typed, without saving it."""
    form = await sync_to_async(_form)(request, pk, provider)
    report = await _probe(form.instance) if await sync_to_async(form.is_valid)() else None
    return await sync_to_async(_render)(request, form, report)


@require_POST
async def probe_saved(request: HttpRequest, pk: int) -> HttpResponse:
    report = await _probe(await aget_object_or_404(Connection, pk=pk))
    return render(request, "connections/report.html", {"report": report})


@require_POST
async def probe_environment(request: HttpRequest, provider: str) -> HttpResponse:
    report = await _probe(await sync_to_async(_preset_or_404)(provider))
    return render(request, "connections/report.html", {"report": report})


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    connection = get_object_or_404(Connection, pk=pk)
    connection.delete()
    messages.success(request, f"Deleted “{connection.name}”.")
    return redirect("connections:list")


def _preset_or_404(provider: str) -> Connection:
    if provider not in PROVIDERS:
        raise Http404("There is no such provider.")
    return preset(provider)


def _form(request: HttpRequest, pk: int | None, provider: str) -> ConnectionForm:
    if pk is None:
        connection = _preset_or_404(provider)
        # A team's checklist names the connection and the model that the team needs.
        connection.name = clean_text(request.GET.get("name", "")) or connection.name
        connection.model = clean_text(request.GET.get("model", "")) or connection.model
    else:
        connection = get_object_or_404(Connection, pk=pk)
    return ConnectionForm(connection, request.POST if request.method == "POST" else None)


def _render(request: HttpRequest, form: ConnectionForm, report: probe.Report | None = None) -> HttpResponse:
    template = "connections/edit.html#form" if form.is_bound else "connections/edit.html"
    context = {"form": form, "connection": form.instance, "report": report}
    return render(request, template, context, status=422 if form.errors else 200)


async def _probe(connection: Connection) -> probe.Report:
    try:
        return await probe.run(endpoint_of(connection, await sync_to_async(user_address_rules)()))
    except UnusableModel as error:
        return probe.Report(problem=str(error))
