"""The list of teams and conversations, a new conversation, and one that has begun."""

from typing import Any, NamedTuple

from django.core.paginator import Paginator
from django.db.models import F, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from agents_app.adapters import scripted
from agents_app.engine.commands import Refused, Unknown
from agents_app.models import Caller, Session
from agents_app.runtime import conversations
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import commands
from agents_app.web.chat.panes import ChatParams, render_panes
from agents_app.web.refusals import render_refusal
from agents_app.web.sessions.live import update_message
from agents_app.web.sessions.rendering import RenderedPanes
from agents_app.web.sessions.views import no_content, posted_text, with_session
from agents_app.web.widgets.files import posted_files

PAGE_SIZE = 30  # conversations


class PublishedTeam(NamedTuple):
    """A team as its published version describes it. Its row has the draft's name, which may differ."""

    slug: str
    name: str
    description: str


@require_safe
@never_cache
def index(request: HttpRequest) -> HttpResponse:
    return render(request, "chat/index.html", _lists(caller_of(request), request.GET.get("page")))


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def new(request: HttpRequest, slug: str) -> HttpResponse:
    """A conversation is stored with its first message, so that looking at a team leaves nothing behind."""
    caller = caller_of(request)
    try:
        version = conversations.find_team(caller, slug).published
    except Unknown:
        raise Http404("There is no such published team.") from None
    assert version
    spec = version.spec
    if request.method != "POST":
        suggestions = scripted.suggestions_for(spec, spec.root)
        team = PublishedTeam(slug, spec.name, spec.description)
        return render(request, "chat/new.html", {**_lists(caller), "team": team, "suggestions": suggestions})
    try:
        text, files = posted_text(request, "text"), posted_files(request)
        session = commands.start(version, by=caller, messages=[text], files=files)
    except Refused as refusal:
        return render_refusal(request, refusal)
    response = no_content()
    response["Location"] = reverse("chat:conversation", args=[session.pk])
    return response


@require_safe
@never_cache
@with_session
def conversation(request: HttpRequest, session: Session) -> HttpResponse:
    caller, spec = caller_of(request), session.version.spec
    context = {
        "session": session,
        "team": PublishedTeam(session.version.team.slug, spec.name, spec.description),
        "rendered": render_panes(session, ChatParams(caller)),
    }
    return render(request, "chat/conversation.html", {**_lists(caller), **context})


@require_safe
@never_cache
@with_session
def poll(request: HttpRequest, session: Session) -> HttpResponse:
    """Every pane, as in the socket's first message. The page polls this while its socket is down."""
    rendered = render_panes(session, ChatParams.parse(request.GET, caller_of(request)))
    return HttpResponse(update_message(RenderedPanes(), rendered), content_type="application/json")


def _lists(caller: Caller, page_number: str | None = None) -> dict[str, Any]:
    """The published teams, and one page of the caller's conversations, each with its team."""
    teams = {
        team.pk: PublishedTeam(team.slug, team.published.spec.name, team.published.spec.description)
        for team in conversations.teams_of(caller)
        if team.published
    }
    page = Paginator(_conversations(caller), PAGE_SIZE).get_page(page_number)
    return {
        "teams": sorted(teams.values(), key=lambda team: team.name.casefold()),
        "page": page,
        "conversations": [{**row, "team": teams.get(row["team"])} for row in page],
    }


def _conversations(caller: Caller) -> QuerySet[Session, Any]:
    latest_first = Session.objects.visible_to(caller).order_by("-updated", "-pk")
    return latest_first.values("pk", "user_title", "status", "updated", team=F("version__team"))
