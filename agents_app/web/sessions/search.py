"""Where a text occurs in a session, and which agents saw it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agents_app.engine.log.events import Entry, ModelCalled
from agents_app.engine.trace.search import Query, find_in_requests
from agents_app.models import Session
from agents_app.web import words
from agents_app.web.sessions import contents, reels
from agents_app.web.sessions.access import with_session
from agents_app.web.sessions.scene import STRIDE, window_ending
from agents_app.web.sessions.viewpoint import number

LONGEST_QUERY = 200
MOST_HITS = 50
CONTEXT = 60  # characters on either side of a hit


@dataclass(frozen=True)
class Hit:
    entry: Entry
    title: str
    excerpt: tuple[str, str, str]  # before, the text, after
    start: int | None  # where the timeline must start to show it


@require_safe
@with_session
def search(request: HttpRequest, session: Session) -> HttpResponse:
    query, at = request.GET.get("q", "").strip()[:LONGEST_QUERY], number(request.GET.get("at"))
    context = {
        "query": query,
        "at": at,
        "longest": LONGEST_QUERY,
        **(_find(session, query, at) if query else {}),
    }
    template = "found" if "results" in request.GET else "search"
    return render(request, f"sessions/dialogs/{template}.html", context)


def _find(session: Session, query: str, at: int) -> dict[str, Any]:
    wanted = Query(query)
    with reels.hold(session) as reel:
        trace = reel.trace_at(at or reel.latest.seq)
        spec, seen = reel.spec_at(trace.seq), find_in_requests(reel.spec_at, trace, wanted)
        hits = list(islice(_hits(reel.entries[: trace.seq], wanted), MOST_HITS + 1))
    return {
        "saw": [(agent, words.hue(spec, agent), seq) for agent, seq in seen.items() if seq],
        "blind": [(agent, words.hue(spec, agent)) for agent, seq in seen.items() if not seq],
        "hits": hits[:MOST_HITS],
        "has_more": len(hits) > MOST_HITS,
    }


def _hits(entries: list[Entry], query: Query) -> Iterator[Hit]:
    latest = window_ending(len(entries))
    for entry in entries:
        for part in () if isinstance(entry.event, ModelCalled) else contents.parts(entry.event):
            if found := query.find(part.text):
                start = None if entry.seq in latest else max(1, entry.seq - STRIDE)
                title = f"{contents.name_of(entry.event)}: {part.title.lower()} {part.source}"
                yield Hit(entry, title, _excerpt(part.text, *found), start)
                break


def _excerpt(text: str, first: int, last: int) -> tuple[str, str, str]:
    before, after = text[max(0, first - CONTEXT) : first], text[last : last + CONTEXT]
    return "…" * (first > CONTEXT) + before, text[first:last], after + "…" * (last + CONTEXT < len(text))
