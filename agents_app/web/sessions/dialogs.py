"""Dialogs that the session page loads on demand: a long text, the team's changes, memory and search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_safe

from agents_app.engine.log.events import Entry, Exchange, ModelCalled
from agents_app.engine.team.spec import Memory
from agents_app.engine.text import clean_text
from agents_app.engine.trace.search import MAX_QUERY_LENGTH, Query, WordsQuery, find_authors, find_in_requests
from agents_app.models import Role, Session
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import cache, commands, projections
from agents_app.runtime.teams.changes import with_renames
from agents_app.web import diffs, labels
from agents_app.web.parameters import parse_int
from agents_app.web.sessions.panes import inspector
from agents_app.web.sessions.rendering import STRIDE, ViewParams, window_ending, with_page
from agents_app.web.sessions.views import no_content, with_session

TEXT_PAGE_LENGTH = 50_000
MAX_HITS = 50
EXCERPT_MARGIN = 60  # characters on either side of a hit


@dataclass(frozen=True)
class Hit:
    """An event that contains the text that was searched for."""

    entry: Entry
    title: str
    excerpt: tuple[str, str, str]  # the text before the match, the match, and the text after it
    start: int | None  # where the timeline's window must start to show the event


@require_safe
@with_session
def full_text(request: HttpRequest, session: Session) -> HttpResponse:
    """One part of the inspector in full, or without `part` the whole tab: a page at a time, or as a file."""
    tab = with_page(session, ViewParams.parse(request.GET), inspector.current_tab)
    index = parse_int(request.GET.get("part"))
    if tab is None or index >= len(tab.parts):
        raise Http404("That event has no such part.")
    if "part" in request.GET:
        title, text = tab.parts[index].title, tab.parts[index].text
    else:
        title = f"Event {tab.seq} in full"
        text = "\n\n".join(
            f"── {f'{part.title} {part.source}'.strip()} ──\n{part.text}" for part in tab.parts
        )
    if "download" in request.GET:
        headers = {"Content-Disposition": f'attachment; filename="event-{tab.seq}.txt"'}
        return HttpResponse(text, content_type="text/plain; charset=utf-8", headers=headers)
    number = min(parse_int(request.GET.get("page")), max(len(text) - 1, 0) // TEXT_PAGE_LENGTH)
    start = number * TEXT_PAGE_LENGTH
    end = min(start + TEXT_PAGE_LENGTH, len(text))
    context = {"text": text[start:end], "page": number, "start": start, "end": end, "length": len(text)}
    return render(request, "sessions/dialogs/text.html", {"title": title, **context})


@require_safe
@with_session
def team_changes(request: HttpRequest, session: Session) -> HttpResponse:
    """How the team has changed since this session's version."""
    latest = session.version.team.latest_version() or session.version
    rows = diffs.rows(with_renames(session.version.spec.document(), latest.spec.document()))
    context = {"session": session, "latest": latest, "rows": rows}
    return render(request, "sessions/dialogs/changes.html", context)


@require_http_methods(["GET", "POST"])
@with_session
def memory(request: HttpRequest, session: Session, delegate: str) -> HttpResponse:
    """What a delegate remembers. POST clears it."""
    caller = caller_of(request)
    if request.method == "POST":
        commands.clear_memory(session.pk, delegate, by=caller)
        return no_content()
    at = parse_int(request.GET.get("at"))

    def find(loaded: cache.LoadedSession) -> dict[Memory, tuple[Exchange, ...]]:
        trace = loaded.trace_at(at or loaded.latest.seq)
        scopes = [scope for name, scope in loaded.spec_at(trace.seq).memories if name == delegate]
        return {scope: trace.state.memories.get((scope, delegate), ()) for scope in scopes}

    by_scope = cache.attempt(session, find)
    is_shared = "user" in by_scope and session.stores_personal_data
    if is_shared and not at:  # The log learns of other sessions only when a turn begins, so it may be behind.
        by_scope["user"] = projections.owner_memory(session, delegate)
    is_owner = caller.has_role(Role.BUILDER) and session.owner in (None, caller.person)
    context = {
        "delegate": delegate,
        "at": at,
        "memories": [
            (labels.MEMORIES[scope], exchanges) for scope, exchanges in by_scope.items() if exchanges
        ],
        "is_shared": is_shared,
        "has_end_user": bool(session.end_user),
        "can_clear": not at and session.policy.is_runnable and is_owner,
    }
    return render(request, "sessions/dialogs/memory.html", context)


@require_safe
@with_session
def search(request: HttpRequest, session: Session) -> HttpResponse:
    """Where a text occurs in the session, and which agents' models were sent it."""
    text, at = (
        clean_text(request.GET.get("q", "")).strip()[:MAX_QUERY_LENGTH],
        parse_int(request.GET.get("at")),
    )
    context: dict[str, Any] = {"query": text, "at": at, "max_length": MAX_QUERY_LENGTH}
    if text:
        context |= _search_results(session, Query(text), at)
    template = "search_results" if "results" in request.GET else "search"
    return render(request, f"sessions/dialogs/{template}.html", context)


def _search_results(session: Session, query: Query, at: int) -> dict[str, Any]:
    with cache.read(session) as loaded:
        trace = loaded.trace_at(at or loaded.latest.seq)
        spec, calls = loaded.spec_at(trace.seq), find_in_requests(loaded.spec_at, trace, query)
        authors = find_authors(trace, query)
        unseen = [agent for agent, seq in calls.items() if not seq and agent not in authors]
        # An agent is cleared only if it lacked one of the words too, since a page may have reordered them.
        by_words = find_in_requests(loaded.spec_at, trace, WordsQuery(query.text)) if unseen else {}
        hits = list(islice(_hits(loaded.entries[: trace.seq], query), MAX_HITS + 1))
    return {
        "written_by": [(agent, labels.hue(spec, agent), seq) for agent, seq in authors.items()],
        "seen_by": [(agent, labels.hue(spec, agent), seq) for agent, seq in calls.items() if seq],
        "maybe_seen_by": [
            (agent, labels.hue(spec, agent), seq) for agent in unseen if (seq := by_words[agent])
        ],
        "not_seen_by": [(agent, labels.hue(spec, agent)) for agent in unseen if not by_words[agent]],
        "hits": hits[:MAX_HITS],
        "has_more": len(hits) > MAX_HITS,
    }


def _hits(entries: Sequence[Entry], query: Query) -> Iterator[Hit]:
    latest_window = window_ending(len(entries))
    for entry in entries:
        for part in () if isinstance(entry.event, ModelCalled) else inspector.event_parts(entry.event):
            if found := query.find(part.text):
                start = None if entry.seq in latest_window else max(1, entry.seq - STRIDE)
                title = f"{inspector.event_name(entry.event)}: {part.title.lower()} {part.source}"
                yield Hit(entry, title, _excerpt(part.text, *found), start)
                break


def _excerpt(text: str, start: int, end: int) -> tuple[str, str, str]:
    first, last = max(0, start - EXCERPT_MARGIN), end + EXCERPT_MARGIN
    return "…" * (first > 0) + text[first:start], text[start:end], text[end:last] + "…" * (last < len(text))
