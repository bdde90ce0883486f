"""What delegates with `memory: user` remember across a person's sessions. A fork adds nothing to it."""

from collections.abc import Iterable, Iterator

from django.db.models import QuerySet

from agents_app.engine.forks.owners import PersonalData, speaks_for_owner
from agents_app.engine.log import delegation, events
from agents_app.engine.log.events import Entry, Exchange
from agents_app.engine.log.state import State
from agents_app.models import Memory, Session, TeamVersion
from agents_app.runtime import accounts
from agents_app.runtime.accounts import owners


def news(session: Session, state: State) -> Iterator[events.MemoryRecalled]:
    """Takes in other sessions' changes, and undoes a colleague's. Both are logged, for an exact replay."""
    if not (delegates := _remembering(session.version)):
        return
    is_shared = session.source == Session.Source.STARTED
    own = personal(session.version, accounts.owner_of(session)) if is_shared else {}
    if owners.has_colleague(session, state):
        own = owners.after_colleague(session, state, PersonalData(memories=own)).memories
    elif not is_shared:
        return
    for delegate in delegates:
        if (exchanges := own.get(delegate, ())) != state.memories.get(("user", delegate), ()):
            yield events.MemoryRecalled(delegate=delegate, exchanges=exchanges)


def personal(version: TeamVersion, person: str) -> dict[str, tuple[Exchange, ...]]:
    """What each delegate remembers of this person's sessions."""
    return {delegate: _latest(_rows(version, person, delegate)) for delegate in _remembering(version)}


def recall(session: Session, delegate: str) -> tuple[Exchange, ...]:
    return _latest(_rows(session.version, accounts.owner_of(session), delegate))


def store(session: Session, state: State, entries: Iterable[Entry]) -> None:
    if session.source != Session.Source.STARTED:
        return
    for event in (entry.event for entry in entries):
        if isinstance(event, events.MemoryCleared):
            _rows(session.version, accounts.owner_of(session), event.delegate).delete()
        elif isinstance(event, events.FrameEnded):
            frame = state.frames[event.frame]
            if frame.options.memory == "user" and (exchange := delegation.exchange(frame)):
                _add(session, state, frame.agent, exchange)


def _add(session: Session, state: State, delegate: str, exchange: Exchange) -> None:
    owner = accounts.owner_of(session)
    if not speaks_for_owner(state, owner):
        return
    session.memories.create(
        team_id=session.version.team_id,
        person=owner,
        delegate=delegate,
        request=exchange.request,
        answer=exchange.answer,
    )
    rows = _rows(session.version, owner, delegate)
    forgotten = rows.order_by("-pk").values_list("pk", flat=True)[delegation.MOST_EXCHANGES :]
    Memory.objects.filter(pk__in=list(forgotten)).delete()


def _remembering(version: TeamVersion) -> list[str]:
    return [name for name, scope in version.spec.memories if scope == "user"]


def _latest(rows: QuerySet[Memory]) -> tuple[Exchange, ...]:
    latest = rows.order_by("-pk")[: delegation.MOST_EXCHANGES]
    return tuple(Exchange(request=row.request, answer=row.answer) for row in latest)[::-1]


def _rows(version: TeamVersion, person: str, delegate: str) -> QuerySet[Memory]:
    return Memory.objects.filter(team=version.team_id, person=person, delegate=delegate)
