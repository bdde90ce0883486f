"""The session page, and the commands that a user gives from it.

A command only appends to the log and answers 204. Its effect reaches the page through `live`, in the same way
for the user who gave it as for everyone else who is watching.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Concatenate, ParamSpec
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from agents_app.engine.commands import Refused, find_pending
from agents_app.models import Session, Team, TeamVersion
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import cache, commands
from agents_app.runtime.sessions.store import Unreadable
from agents_app.web.parameters import parse_int
from agents_app.web.refusals import render_refusal
from agents_app.web.sessions.event_rows.base import approval_subject
from agents_app.web.sessions.live import update_message
from agents_app.web.sessions.pending import PendingItem
from agents_app.web.sessions.rendering import (
    RenderedPanes,
    ViewParams,
    load_feedback,
    load_session,
    render_panes,
)
from agents_app.web.widgets.arguments import ArgumentsForm
from agents_app.web.widgets.files import posted_files

P = ParamSpec("P")


def with_session(
    view: Callable[Concatenate[HttpRequest, Session, P], HttpResponseBase],
) -> Callable[..., HttpResponseBase]:
    """Pass a view the session in place of its id, and show any `Refused` that it raises as a toast."""

    @wraps(view)
    def wrapper(
        request: HttpRequest, session_id: UUID, *args: P.args, **kwargs: P.kwargs
    ) -> HttpResponseBase:
        try:
            return view(request, load_session(session_id), *args, **kwargs)
        except Session.DoesNotExist:
            raise Http404("There is no such session. It may have been deleted.") from None
        except Unreadable:
            raise  # This gets an error page, since there is no session page to show a toast on.
        except Refused as refusal:
            return render_refusal(request, refusal)

    return wrapper


def no_content() -> HttpResponse:
    return HttpResponse(status=204)


# Pages


@require_POST
def start(request: HttpRequest) -> HttpResponse:
    """Start a session on the posted `version`, or on the version that the posted `team` runs."""
    version: TeamVersion | None
    if "version" in request.POST:
        version = get_object_or_404(TeamVersion, pk=parse_int(request.POST["version"]), team__deleted=None)
    else:
        team = get_object_or_404(Team, pk=parse_int(request.POST.get("team")))
        if (version := team.running_version()) is None:
            messages.error(request, "Save a version of this team first: sessions run on one.")
            return redirect("teams:builder", team.pk)
    assert version
    return redirect("sessions:detail", commands.start(version, by=caller_of(request)).pk)


@require_safe
@never_cache
@with_session
def detail(request: HttpRequest, session: Session) -> HttpResponse:
    load_feedback(session)
    user = caller_of(request).name
    has_rated = not user or any(rating.by == user for rating in session.ratings.all())
    params = ViewParams.parse(request.GET, caller_of(request)).revealing_selection(session.head)
    params = replace(params, rater=user if has_rated else None)
    context = {"session": session, "rendered": render_panes(session, params), "params": params, "name": user}
    return render(request, "sessions/detail.html", context)


@require_safe
@never_cache
@with_session
def embed(request: HttpRequest, session: Session) -> HttpResponse:
    """The conversation alone, with its styles and script, as a fragment for another page to swap in."""
    rendered = render_panes(session, ViewParams.parse(QueryDict("embed=1"), caller_of(request)))
    return render(request, "sessions/embed.html", {"session": session, "rendered": rendered})


@require_safe
@never_cache
@with_session
def poll(request: HttpRequest, session: Session) -> HttpResponse:
    """Every pane, as in the socket's first message. The page polls this while its socket is down."""
    rendered = render_panes(session, ViewParams.parse(request.GET, caller_of(request)))
    return HttpResponse(update_message(RenderedPanes(), rendered), content_type="application/json")


# Commands


@require_POST
@with_session
def send(request: HttpRequest, session: Session) -> HttpResponse:
    text, answers = posted_text(request, "text"), request.POST.get("answers") or None
    expects = request.POST["expects"].split() if "expects" in request.POST else None
    commands.send(
        session.pk, text, answers, by=caller_of(request), expects=expects, files=posted_files(request)
    )
    return no_content()


@require_POST
@with_session
def stop(request: HttpRequest, session: Session) -> HttpResponse:
    """Stop the turns of queued messages too, unless asked not to. Otherwise the team would work on."""
    command = commands.stop if "keep_queue" in request.POST else commands.stop_all
    command(session.pk, by=caller_of(request))
    return no_content()


@require_POST
@with_session
def retry(request: HttpRequest, session: Session) -> HttpResponse:
    commands.retry(session.pk, by=caller_of(request))
    return no_content()


@require_POST
@with_session
def cancel_task(request: HttpRequest, session: Session, frame: int) -> HttpResponse:
    commands.cancel_task(session.pk, frame, by=caller_of(request))
    return no_content()


@require_POST
@with_session
def choose_holder(request: HttpRequest, session: Session) -> HttpResponse:
    commands.choose_holder(session.pk, request.POST.get("agent", ""), by=caller_of(request))
    return no_content()


@require_POST
@with_session
def approve(request: HttpRequest, session: Session, pending_id: str) -> HttpResponse:
    commands.decide(session.pk, pending_id, approve=True, by=caller_of(request))
    return no_content()


@require_http_methods(["GET", "POST"])
@with_session
def reject(request: HttpRequest, session: Session, pending_id: str) -> HttpResponse:
    """GET gives the dialog that asks for a reason."""
    if request.method == "POST":
        reason = posted_text(request, "reason")
        commands.decide(session.pk, pending_id, approve=False, reason=reason, by=caller_of(request))
        return no_content()

    def describe(loaded: cache.LoadedSession) -> dict[str, object]:
        item = PendingItem.from_pending(find_pending(loaded.latest.state, pending_id))
        return {"item": item, "subject": approval_subject(loaded.latest.waits[pending_id], loaded.latest)}

    return render(request, "sessions/dialogs/reject.html", cache.attempt(session, describe))


@require_http_methods(["GET", "POST"])
@with_session
def edit_arguments(request: HttpRequest, session: Session, pending_id: str) -> HttpResponse:
    """Approve a call with other arguments. GET gives the dialog with their form."""
    pending = cache.attempt(session, lambda loaded: find_pending(loaded.latest.state, pending_id))
    if pending.parameters is None:
        raise Refused("There are no arguments to change.")
    data = request.POST if request.method == "POST" else None
    form = ArgumentsForm(pending.parameters, data, arguments=pending.open_arguments)
    if form.is_valid():
        commands.decide(session.pk, pending_id, approve=True, arguments=form.arguments, by=caller_of(request))
        return no_content()
    context = {"item": PendingItem.from_pending(pending), "form": form}
    return render(request, "sessions/dialogs/arguments.html", context, status=422 if form.is_bound else 200)


def posted_text(request: HttpRequest, field: str) -> str:
    """A textarea's value as it was typed. Browsers send each line break as CRLF."""
    return request.POST.get(field, "").replace("\r\n", "\n")
