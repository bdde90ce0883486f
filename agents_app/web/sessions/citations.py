"""What a citation opens: the passage that a search returned, marked on its page."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agents_app.adapters.documents.formats import UnreadableDocument
from agents_app.engine import transcript
from agents_app.engine.log.state import State
from agents_app.engine.policy import guards
from agents_app.engine.skills.citations import Source, Sources
from agents_app.engine.skills.package import Skill
from agents_app.engine.team.spec import TeamSpec
from agents_app.models import Session, SkillVersion
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import cache
from agents_app.runtime.skills import indexing, pins
from agents_app.web.sessions.views import with_session


@require_safe
@with_session
def passage(request: HttpRequest, session: Session, seq: int, number: int) -> HttpResponse:
    """Staff see the whole page. A chat user sees only the passage, and only one that was cited to them."""
    is_restricted = caller_of(request).is_restricted

    def find(loaded: cache.LoadedSession) -> tuple[Source, TeamSpec]:
        state = loaded.latest.state
        source = Sources(state).get(seq, number)
        if source is None or (is_restricted and not _is_cited_to_user(state, source)):
            raise Http404("No search returned that passage.")
        return source, loaded.spec_at(seq)

    source, spec = cache.attempt(session, find)
    context: dict[str, object] = {"source": source, "name": source.file.rpartition("/")[2]}
    if is_restricted:
        context |= {"passage": _guarded(spec, source.text), "is_restricted": True}
    else:
        context["passage"] = source.text
        if skill := pins.resolve(spec).skills.get(source.skill):
            versions = SkillVersion.objects.filter(hash=skill.hash, skill__deleted=None)
            context |= {"version": versions.order_by("pk").last(), **_surroundings(skill, source)}
    part = "#passage" if request.headers.get("HX-Request") else ""
    return render(request, f"sessions/citation.html{part}", context)


def _is_cited_to_user(state: State, source: Source) -> bool:
    sources = Sources(state)
    told = (each for each in transcript.messages(state, source.seq) if each.author != "user")
    return any(source in sources.cited_in(each.text, each.seq) for each in told)


def _guarded(spec: TeamSpec, text: str) -> str:
    """A passage reaches the user as an answer does, so every output guard of the team applies to it."""
    active = [guard for agent in spec.agents for guard in spec.guards_of(agent.name, "output")]
    return (
        "A guard withholds this passage." if guards.withholds(active, text) else guards.redacted(active, text)
    )


def _surroundings(skill: Skill, source: Source) -> dict[str, str]:
    """The page's text before and after the passage, unless a hook or a fork has changed the passage."""
    try:
        pages = indexing.pages_of(skill, source.file) if source.file in skill.files else []
    except UnreadableDocument:
        return {}
    page = "".join(pages[source.page - 1 : source.page]).strip()
    start = page.find(source.text)
    return {"before": page[:start], "after": page[start + len(source.text) :]} if start >= 0 else {}
