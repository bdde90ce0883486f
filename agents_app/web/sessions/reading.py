"""What is too long to have on the page until it is asked for."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agents_app.models import Session
from agents_app.runtime.teams.changes import with_renames
from agents_app.web import diffs
from agents_app.web.sessions import inspector, panes
from agents_app.web.sessions.access import with_session
from agents_app.web.sessions.viewpoint import Viewpoint, number

PAGE = 50_000  # characters


@require_safe
@with_session
def text(request: HttpRequest, session: Session) -> HttpResponse:
    """One part of the inspector in full, or without `part` the whole tab: a page at a time, or as a file."""
    with panes.staged(session, Viewpoint.parse(request.GET)) as scene:
        sheet = inspector.sheet(scene)
    place = number(request.GET.get("part"))
    if sheet is None or place >= len(sheet.parts):
        raise Http404("That event has no such part.")
    if "part" in request.GET:
        title, whole = sheet.parts[place].title, sheet.parts[place].text
    else:
        title = f"Event {sheet.seq} in full"
        whole = "\n\n".join(
            f"── {f'{part.title} {part.source}'.strip()} ──\n{part.text}" for part in sheet.parts
        )
    if "download" in request.GET:
        headers = {"Content-Disposition": f'attachment; filename="event-{sheet.seq}.txt"'}
        return HttpResponse(whole, content_type="text/plain; charset=utf-8", headers=headers)
    start = min(number(request.GET.get("page")), max(len(whole) - 1, 0) // PAGE) * PAGE
    page = whole[start : start + PAGE]
    context = {"title": title, "text": page, "page": start // PAGE, "length": len(whole)}
    return render(
        request, "sessions/dialogs/text.html", {**context, "start": start, "end": start + len(page)}
    )


@require_safe
@with_session
def changes(request: HttpRequest, session: Session) -> HttpResponse:
    """How the team has changed since this session's version."""
    latest = session.version.team.latest_version() or session.version
    rows = diffs.rows(with_renames(session.version.spec.document(), latest.spec.document()))
    return render(
        request, "sessions/dialogs/changes.html", {"session": session, "latest": latest, "rows": rows}
    )
