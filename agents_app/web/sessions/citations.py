"""What a citation opens: the passages that a search returned, marked on their page."""

from contextlib import suppress

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agents_app.adapters.documents.formats import UnreadableDocument
from agents_app.engine import transcript
from agents_app.engine.policy import guards
from agents_app.engine.skills import citations
from agents_app.engine.skills.citations import Source
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.trace.spans import Trace
from agents_app.models import Session, SkillVersion
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import cache
from agents_app.runtime.skills import indexing, pins
from agents_app.web.sessions.views import with_session

Pieces = list[tuple[str, bool]]  # a page's text, and whether each piece of it is marked


@require_safe
@with_session
def passage(request: HttpRequest, session: Session, seq: int, number: int) -> HttpResponse:
    """Staff see the whole page. A chat user sees only the passages, and only those cited to them."""
    is_restricted = caller_of(request).is_restricted
    with cache.read(session) as loaded:
        trace = loaded.latest
        found = citations.sources_of(trace, search) if (search := trace.ended_by.get(seq)) else []
        if not 0 < number <= len(found):
            raise Http404("No search returned that passage.")
        source, spec = found[number - 1], loaded.spec_at(seq)
        if is_restricted and not _is_cited_to_user(trace, source):
            raise Http404("No search returned that passage.")
    version = None
    if is_restricted:
        pieces = _alone(_guarded(spec, source))
    else:
        skill = pins.resolve(spec).skills.get(source.skill)
        version = (
            skill and SkillVersion.objects.filter(hash=skill.hash, skill__deleted=None).order_by("pk").last()
        )
        pages: list[str] = []
        with suppress(UnreadableDocument):
            pages += indexing.pages_of(skill, source.file) if skill and source.file in skill.files else []
        pieces = _marked("".join(pages[source.page - 1 : source.page]), source.passages)
    context = {"source": source, "name": source.file.rpartition("/")[2], "pieces": pieces, "version": version}
    template = (
        "sessions/citation.html#passage" if request.headers.get("HX-Request") else "sessions/citation.html"
    )
    return render(request, template, {**context, "is_restricted": is_restricted})


def _is_cited_to_user(trace: Trace, source: Source) -> bool:
    sources = citations.Sources(trace)
    told = (each for each in transcript.messages(trace.state, source.seq) if each.author != "user")
    return any(source in sources.cited_in(each.text, each.seq) for each in told)


def _guarded(spec: TeamSpec, source: Source) -> list[str]:
    """A passage reaches the user as an answer does, so every output guard of the team applies to it."""
    active = [guard for agent in spec.agents for guard in spec.guards_of(agent.name, "output")]
    return [
        "A guard withholds this passage." if guards.withholds(active, text) else guards.redacted(active, text)
        for text in source.passages
    ]


def _marked(page: str, passages: tuple[str, ...]) -> Pieces:
    """The page with its passages marked, or the passages alone if a hook or a fork has changed them."""
    pieces: Pieces = []
    rest = page.strip()
    for text in sorted(set(passages), key=page.find):
        before, found, rest = rest.partition(text) if text else ("", "", "")
        if not found:
            return _alone(list(passages))
        pieces += [(before, False), (text, True)]
    return [*pieces, (rest, False)]


def _alone(passages: list[str]) -> Pieces:
    return [piece for text in passages for piece in (("\n⋯\n", False), (text, True))][1:]
