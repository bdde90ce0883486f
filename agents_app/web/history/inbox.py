"""The inbox: questions and approvals from all sessions. Answers go to each session's own commands."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from agents_app.engine.commands import describe_settlement
from agents_app.engine.log import events
from agents_app.engine.text import shorten
from agents_app.models import Session
from agents_app.runtime.sessions import cache
from agents_app.runtime.sessions.store import Unreadable
from agents_app.web.history import rows
from agents_app.web.parameters import parse_id
from agents_app.web.sessions.event_rows.base import Tone
from agents_app.web.sessions.pending import PendingItem

PER_PAGE = 20  # sessions
MAX_CARDS = 100  # A page that is left open stops adding cards at this many.
SAID_LENGTH = 60


@dataclass(frozen=True)
class Card:
    session: Session
    item: PendingItem

    @property
    def key(self) -> str:
        return f"{self.session.pk.hex}-{self.item.id}"

    @property
    def messages(self) -> list[str]:
        """The user's messages that led to the item. A summary from an earlier release has none."""
        return list(self.session.summary.get("turn_messages", ()))


@dataclass(frozen=True)
class Outcome:
    """What became of a card that no longer waits."""

    key: str
    text: str
    tone: Tone = ""
    said: str = ""  # the answer, or the reason for a rejection


def count() -> int:
    return _waiting_sessions().aggregate(total=Sum("pending_count"))["total"] or 0


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    page = _page(request)
    return render(request, "history/inbox.html", {"page": page, "cards": _cards(page)})


@require_POST  # only because the cards' keys would not fit in a URL
def updates(request: HttpRequest) -> HttpResponse:
    """The changes for an open inbox, given the keys of the cards that it shows.

    No card is reordered or removed, or a half-typed answer would be lost. A settled card is marked where it
    stands, and new ones come last.
    """
    shown = set(request.POST.getlist("shown"))
    ids = {pk for key in shown if (pk := parse_id(key.partition("-")[0]))}
    still_open = {card.key for card in _cards(rows.for_listing(_waiting_sessions().filter(pk__in=ids)))}
    page = _page(request)
    new = [card for card in _cards(page) if card.key not in shown]
    context = {
        "page": page,
        "settled": list(filter(None, map(_outcome, sorted(shown - still_open)[:MAX_CARDS]))),
        "cards": new[: max(0, MAX_CARDS - len(shown & still_open))],
    }
    return render(request, "history/inbox_updates.html", context)


def _outcome(key: str) -> Outcome | None:
    """This reads the log, but only once for each card, because the page then stops asking about it."""
    session_id, _, pending_id = key.partition("-")
    if not ((pk := parse_id(session_id)) and session_id.isalnum() and pending_id.isalnum()):
        return None
    try:
        with cache.borrow(pk) as log:
            event = log.attempt(lambda: log.state.settled.get(pending_id))
    except Session.DoesNotExist:
        return Outcome(key, "withdrawn, because the session was deleted")
    except Unreadable:
        return Outcome(key, "withdrawn, because the session cannot be read", "bad")
    if event is None:
        return Outcome(key, "no longer waiting")
    how = describe_settlement(event)
    if isinstance(event, events.ApprovalDecided):
        return Outcome(key, how, "ok" if event.approved else "bad", shorten(event.reason, SAID_LENGTH))
    if isinstance(event, events.MessageReceived):
        return Outcome(key, how, "ok" if event.answers else "bad", shorten(event.text, SAID_LENGTH))
    return Outcome(key, how)


def _waiting_sessions() -> QuerySet[Session]:
    # A trial's approvals and questions are answered in the builder.
    return Session.objects.filter(pending_count__gt=0, trial=None)


def _page(request: HttpRequest) -> Page[Session]:
    newest_first = rows.for_listing(_waiting_sessions()).prefetch_related("tags").order_by("-updated")
    return Paginator(newest_first, PER_PAGE).get_page(request.GET.get("page"))


def _cards(sessions: Iterable[Session]) -> list[Card]:
    return [
        Card(session, PendingItem(**pending))
        for session in sessions
        for pending in session.summary["pending"]
    ]
