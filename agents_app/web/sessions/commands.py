"""What a person does on the page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_POST

from agents_app.engine.commands import Refused, find_pending
from agents_app.models import Session
from agents_app.runtime.accounts.identity import person_of
from agents_app.runtime.sessions import commands
from agents_app.web.sessions import reels
from agents_app.web.sessions.access import done, typed, with_session
from agents_app.web.sessions.asks import Ask
from agents_app.web.sessions.wording.base import subject_of
from agents_app.web.widgets.arguments import ArgumentsForm


@require_POST
@with_session
def send(request: HttpRequest, session: Session) -> HttpResponse:
    commands.send(
        session.pk, typed(request, "text"), request.POST.get("answers") or None, by=person_of(request)
    )
    return done()


@require_POST
@with_session
def stop(request: HttpRequest, session: Session) -> HttpResponse:
    commands.stop(session.pk, by=person_of(request))
    return done()


@require_POST
@with_session
def retry(request: HttpRequest, session: Session) -> HttpResponse:
    commands.retry(session.pk, by=person_of(request))
    return done()


@require_POST
@with_session
def cancel_task(request: HttpRequest, session: Session, frame: int) -> HttpResponse:
    commands.cancel_task(session.pk, frame, by=person_of(request))
    return done()


@require_POST
@with_session
def choose_holder(request: HttpRequest, session: Session) -> HttpResponse:
    commands.choose_holder(session.pk, request.POST.get("agent", ""), by=person_of(request))
    return done()


@require_POST
@with_session
def approve(request: HttpRequest, session: Session, pending_id: str) -> HttpResponse:
    commands.decide(session.pk, pending_id, approve=True, by=person_of(request))
    return done()


@require_http_methods(["GET", "POST"])
@with_session
def reject(request: HttpRequest, session: Session, pending_id: str) -> HttpResponse:
    if request.method == "POST":
        commands.decide(
            session.pk, pending_id, approve=False, reason=typed(request, "reason"), by=person_of(request)
        )
        return done()
    with reels.hold(session) as reel:
        ask = Ask.of(find_pending(reel.latest.state, pending_id))
        subject = subject_of(reel.latest.waits[pending_id], reel.latest)
    return render(request, "sessions/dialogs/reject.html", {"ask": ask, "subject": subject})


@require_http_methods(["GET", "POST"])
@with_session
def edit_arguments(request: HttpRequest, session: Session, pending_id: str) -> HttpResponse:
    with reels.hold(session) as reel:
        pending = find_pending(reel.latest.state, pending_id)
    if pending.parameters is None:
        raise Refused("There are no arguments to change.")
    data = request.POST if request.method == "POST" else None
    form = ArgumentsForm(pending.parameters, data, arguments=pending.arguments)
    if form.is_valid():
        commands.decide(session.pk, pending_id, approve=True, arguments=form.arguments, by=person_of(request))
        return done()
    context = {"ask": Ask.of(pending), "form": form}
    return render(request, "sessions/dialogs/arguments.html", context, status=422 if form.is_bound else 200)
