"""The list of sessions, and renaming and deleting one."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_safe

from agents_app.models import Session
from agents_app.runtime.sessions import commands
from agents_app.web.history import rows
from agents_app.web.history.filters import Filters
from agents_app.web.sessions.views import no_content, with_session

PER_PAGE = 25


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    """With `a`, it is for choosing the session to compare that one with."""
    filters = Filters(request.GET)
    found = filters.sessions().order_by("-updated", "pk")
    # Ids first: sorting whole rows would carry every summary through the sort.
    page = Paginator(found.values_list("pk", flat=True), PER_PAGE).get_page(request.GET.get("page"))
    ids, first = list(page), rows.parse_id(request.GET.get("a", ""))
    by_id = rows.small(Session.objects.all()).in_bulk([*ids, *filter(None, [first])])
    context = {
        "filters": filters,
        "page": page,
        "rows": [rows.Row(by_id[pk]) for pk in ids if pk in by_id],
        "comparing": first and by_id.get(first),
    }
    return render(request, "history/list.html", context)


@require_http_methods(["GET", "POST"])
@with_session
def rename(request: HttpRequest, session: Session) -> HttpResponse:
    if request.method == "GET":
        return render(request, "history/rename.html", {"session": session})
    commands.rename(session.pk, request.POST.get("title", ""))
    return no_content()


@require_http_methods(["GET", "POST"])
@with_session
def delete(request: HttpRequest, session: Session) -> HttpResponse:
    if request.method == "GET":
        return render(request, "history/delete.html", {"session": session})
    commands.delete(session.pk)
    return no_content()
