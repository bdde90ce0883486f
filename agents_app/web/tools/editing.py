"""What the page of a tool and that of a server both do with their settings form."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from agents_app.web.tools.forms import ServerForm, ToolForm

CLEARED = "The address has another host or port, so its secret headers were cleared. Enter them again."


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def save_or_show(
    request: HttpRequest, form: ToolForm | ServerForm, template: str, context: dict[str, Any], *, then: str
) -> HttpResponse:
    """`then` names the URL of what was saved."""
    is_htmx = "HX-Request" in request.headers
    if not form.is_valid():
        shown = "tools/form.html" if form.is_bound and is_htmx else template
        return render(request, shown, {"form": form, **context}, status=422 if form.is_bound else 200)
    name = form.save().name
    if form.lost_secrets:
        messages.error(request, CLEARED)
    else:
        messages.success(request, f"Saved {name}.")
    address = reverse(then, args=[name])
    return HttpResponseClientRedirect(address) if is_htmx else redirect(address)
