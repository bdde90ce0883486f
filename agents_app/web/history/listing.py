"""The list of sessions. It reads their rows and never their logs."""

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents_app.models import Session
from agents_app.web.history.filters import Filters

PER_PAGE = 25


def index(request: HttpRequest) -> HttpResponse:
    filters = Filters(request.GET)
    found = rows(filters.sessions()).order_by("-updated")
    page = Paginator(found, PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "history/list.html", {"filters": filters, "page": page})


def rows(sessions: QuerySet[Session]) -> QuerySet[Session]:
    """With their teams' names, and without the columns that can be large."""
    return sessions.select_related("version__team").only(
        *("title", "source", "status", "updated", "head", "summary", "pending_count"),
        *("version__number", "version__team__name", "version__team__deleted"),
    )
