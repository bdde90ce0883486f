"""How the page's views get hold of a session, and answer a command."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from agents_app.engine.commands import Refused
from agents_app.models import Session
from agents_app.runtime.sessions.store import Unreadable
from agents_app.web.sessions import panes

P = ParamSpec("P")


def with_session(
    view: Callable[Concatenate[HttpRequest, Session, P], HttpResponseBase],
) -> Callable[..., HttpResponseBase]:
    """Give a view the session. If the view lets a refusal pass, the person gets it as a toast."""

    @wraps(view)
    def wrapper(
        request: HttpRequest, session_id: UUID, *args: P.args, **kwargs: P.kwargs
    ) -> HttpResponseBase:
        try:
            return view(request, panes.load(session_id), *args, **kwargs)
        except Session.DoesNotExist:
            raise Http404("There is no such session. It may have been deleted.") from None
        except Unreadable:
            raise  # It gets a whole page, since it keeps the session's own from being drawn.
        except Refused as refusal:
            return render(request, "sessions/refusal.html", {"reason": str(refusal)}, status=422)

    return wrapper


def done() -> HttpResponse:
    """Success has no body: the change arrives as it does for every watcher."""
    return HttpResponse(status=204)


def typed(request: HttpRequest, field: str) -> str:
    """Browsers send a line break as CRLF, whatever was typed."""
    return request.POST.get(field, "").replace("\r\n", "\n")
