"""What delegates with `memory: user` remember across a person's sessions. Forks neither read nor write it."""

from collections.abc import Iterable, Iterator

from django.db.models import QuerySet

from agents_app.engine import events
from agents_app.engine.events import Entry, Exchange
from agents_app.engine.fold import briefs
from agents_app.engine.state import State
from agents_app.models import Memory, Session
from agents_app.runtime import accounts


def news(session: Session, state: State) -> Iterator[events.MemoryRecalled]:
    """What other sessions have added or cleared. It is logged, so that replay is exact."""
    if session.source != Session.Source.STARTED:
        return
    for delegate in (name for name, scope in session.version.spec.memories if scope == "user"):
        exchanges = recall(session, delegate)
        if exchanges != state.memories.get(("user", delegate), ()):
            yield events.MemoryRecalled(delegate=delegate, exchanges=exchanges)


def recall(session: Session, delegate: str) -> tuple[Exchange, ...]:
    latest = _rows(session, delegate).order_by("-pk")[: briefs.MOST_EXCHANGES]
    return tuple(Exchange(request=row.request, answer=row.answer) for row in latest)[::-1]


def store(session: Session, state: State, entries: Iterable[Entry]) -> None:
    if session.source != Session.Source.STARTED:
        return
    for event in (entry.event for entry in entries):
        if isinstance(event, events.MemoryCleared):
            _rows(session, event.delegate).delete()
        elif isinstance(event, events.FrameEnded):
            frame = state.frames[event.frame]
            if frame.terms.memory == "user" and (exchange := briefs.exchange(frame)):
                _add(session, state, frame.agent, exchange)


def _add(session: Session, state: State, delegate: str, exchange: Exchange) -> None:
    owner = accounts.owner_of(session)
    if not accounts.speaks_for_owner(state, owner):
        return
    session.memories.create(
        team_id=session.version.team_id,
        person=owner,
        delegate=delegate,
        request=exchange.request,
        answer=exchange.answer,
    )
    forgotten = _rows(session, delegate).order_by("-pk").values_list("pk", flat=True)[briefs.MOST_EXCHANGES :]
    Memory.objects.filter(pk__in=list(forgotten)).delete()


def _rows(session: Session, delegate: str) -> QuerySet[Memory]:
    owner = accounts.owner_of(session)
    return Memory.objects.filter(team=session.version.team_id, person=owner, delegate=delegate)
