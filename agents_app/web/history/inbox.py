"""The inbox: questions and approvals from all sessions. Answers go to each session's own commands."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from agents_app.models import Session
from agents_app.web.history import rows
from agents_app.web.sessions.pending import PendingItem

PER_PAGE = 20  # sessions
MAX_CARDS = 100  # A page that is left open stops adding cards at this many.


@dataclass(frozen=True)
class Card:
    session: Session
    item: PendingItem

    @property
    def key(self) -> str:
        return f"{self.session.pk.hex}-{self.item.id}"


def count() -> int:
    return _waiting_sessions().aggregate(total=Sum("pending_count"))["total"] or 0


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    page = _page(request)
    return render(request, "history/inbox.html", {"page": page, "cards": _cards(page)})


@require_POST  # only because the cards' keys would not fit in a URL
def updates(request: HttpRequest) -> HttpResponse:
    """The changes for an open inbox, given the keys of the cards that it shows.

    No card is moved or removed, because the next card's Approve would slide under the pointer, or a
    half-typed answer would be lost. A settled card is marked where it stands, and new ones come last.
    """
    shown = set(request.POST.getlist("shown"))
    ids = {pk for key in shown if (pk := rows.parse_id(key.partition("-")[0]))}
    still_open = {card.key for card in _cards(rows.for_listing(_waiting_sessions().filter(pk__in=ids)))}
    page = _page(request)
    new = [card for card in _cards(page) if card.key not in shown]
    context = {
        "page": page,
        "settled": sorted(key for key in shown - still_open if key.replace("-", "").isalnum()),
        "cards": new[: max(0, MAX_CARDS - len(shown & still_open))],
    }
    return render(request, "history/inbox_updates.html", context)


def _waiting_sessions() -> QuerySet[Session]:
    # A trial's approvals and questions are answered in the builder.
    return Session.objects.filter(pending_count__gt=0, trial=None)


def _page(request: HttpRequest) -> Page[Session]:
    newest_first = rows.for_listing(_waiting_sessions()).order_by("-updated")
    return Paginator(newest_first, PER_PAGE).get_page(request.GET.get("page"))


def _cards(sessions: Iterable[Session]) -> list[Card]:
    return [
        Card(session, PendingItem(**pending))
        for session in sessions
        for pending in session.summary["pending"]
    ]
