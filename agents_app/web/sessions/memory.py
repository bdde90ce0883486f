"""What a delegate remembers, and clearing it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from agents_app.models import Role, Session
from agents_app.runtime.accounts.identity import has_role, person_of
from agents_app.runtime.sessions import commands, projections
from agents_app.web.sessions import reels
from agents_app.web.sessions.access import done, with_session
from agents_app.web.sessions.viewpoint import number
from agents_app.web.words import MEMORIES


@require_http_methods(["GET", "POST"])
@with_session
def memory(request: HttpRequest, session: Session, delegate: str) -> HttpResponse:
    if request.method == "POST":
        commands.clear_memory(session.pk, delegate, by=person_of(request))
        return done()
    at = number(request.GET.get("at"))
    with reels.hold(session) as reel:
        trace = reel.trace_at(min(at or reel.latest.seq, reel.latest.seq))
        scopes = [scope for name, scope in reel.spec_at(trace.seq).memories if name == delegate]
        kept = {scope: trace.state.memories.get((scope, delegate), ()) for scope in scopes}
    is_shared = "user" in kept and session.source == Session.Source.STARTED
    if is_shared and not at:  # The log learns of other sessions only when a turn begins.
        kept["user"] = projections.owner_memory(session, delegate)
    me = person_of(request)
    is_mine = has_role(me, Role.BUILDER) and session.owner in (None, me)
    context = {
        "delegate": delegate,
        "at": at,
        "kept": [(MEMORIES[scope], exchanges) for scope, exchanges in kept.items() if exchanges],
        "is_shared": is_shared,
        "can_clear": not at and session.source != Session.Source.IMPORTED and is_mine,
    }
    return render(request, "sessions/dialogs/memory.html", context)
