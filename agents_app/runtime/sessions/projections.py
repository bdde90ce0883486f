"""State keys that outlive a session: `user:` ones are its owner's. The last write wins."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from hashlib import sha256
from typing import Any

from django.db.models import Q, QuerySet
from django.dispatch import Signal

from agents_app.engine.log import codec, delegation, events, scopes
from agents_app.engine.log.events import Entry, Exchange, StateSet, TurnEnded
from agents_app.engine.log.state import State
from agents_app.engine.replay import personal_data
from agents_app.engine.replay.personal_data import PersonalData, speaks_for_owner, value_changes
from agents_app.engine.text import shorten
from agents_app.models import Cancellation, Event, Memory, Session, SharedValue, TeamVersion
from agents_app.runtime.accounts import identity


def shared_values(session: Session) -> dict[str, Any]:
    return _stored_values(session.version, identity.owner_of(session)) if _takes_part(session) else {}


def personal_values(version: TeamVersion, person: str) -> dict[str, Any]:
    """The `user:` keys that a new session of this person's would start with."""
    return scopes.personal(version.spec.state | _stored_values(version, person))


def sync_values(session: Session, state: State) -> Iterator[StateSet]:
    """Takes in other sessions' writes, and undoes a colleague's. Both are logged, so that replay is exact."""
    stored = shared_values(session)
    own = scopes.personal(session.version.spec.state | stored)
    if _has_other_contributor(session, state):
        own = _without_others_writes(session, state, PersonalData(values=own)).values
        stored = {key: value for key, value in stored.items() if key.startswith("app:")}
    elif not _takes_part(session):
        return
    if changes := scopes.differing(stored, state.values):
        yield StateSet(changes=changes, source="shared")
    yield from value_changes(state.values | changes, own)


def write_values(session: Session, state: State, entries: Iterable[Entry]) -> None:
    changes: dict[str, Any] = {}
    for entry in entries:
        if not (isinstance(entry.event, StateSet) and entry.event.source != "given"):
            changes.update(entry.event.writes)
    keys = sorted(filter(scopes.is_shared, changes))
    if keys and _takes_part(session):
        owner = identity.owner_of(session)
        if not speaks_for_owner(state, owner):
            keys = [key for key in keys if key.startswith("app:")]
        SharedValue.objects.bulk_create(
            [_value_row(session, owner, key, changes[key]) for key in keys],
            update_conflicts=True,
            unique_fields=["team", "person", "digest"],
            update_fields=["value"],
        )


def _stored_values(version: TeamVersion, person: str) -> dict[str, Any]:
    rows = SharedValue.objects.filter(Q(key__startswith="app:") | Q(person=person), team=version.team_id)
    return dict(rows.values_list("key", "value"))


def _value_row(session: Session, owner: str, key: str, value: Any) -> SharedValue:
    digest = sha256(key.encode()).hexdigest()
    person = owner if key.startswith("user:") else ""
    return SharedValue(team_id=session.version.team_id, person=person, key=key, digest=digest, value=value)


def _takes_part(session: Session) -> bool:
    """A fork is an experiment, so it keeps its writes, and reading would undo them."""
    return session.source == Session.Source.STARTED


def sync_memories(session: Session, state: State) -> Iterator[events.MemoryRecalled]:
    """Takes in other sessions' changes, and undoes a colleague's. Both are logged, for an exact replay."""
    if not (delegates := _remembering(session.version)):
        return
    is_shared = session.source == Session.Source.STARTED
    own = personal_memories(session.version, identity.owner_of(session)) if is_shared else {}
    if _has_other_contributor(session, state):
        own = _without_others_writes(session, state, PersonalData(memories=own)).memories
    elif not is_shared:
        return
    for delegate in delegates:
        if (exchanges := own.get(delegate, ())) != state.memories.get(("user", delegate), ()):
            yield events.MemoryRecalled(delegate=delegate, exchanges=exchanges)


def personal_memories(version: TeamVersion, person: str) -> dict[str, tuple[Exchange, ...]]:
    """What each delegate remembers of this person's sessions."""
    return {delegate: _latest(_memory_rows(version, person, delegate)) for delegate in _remembering(version)}


def owner_memory(session: Session, delegate: str) -> tuple[Exchange, ...]:
    return _latest(_memory_rows(session.version, identity.owner_of(session), delegate))


def write_memories(session: Session, state: State, entries: Iterable[Entry]) -> None:
    if session.source != Session.Source.STARTED:
        return
    for event in (entry.event for entry in entries):
        if isinstance(event, events.MemoryCleared):
            _memory_rows(session.version, identity.owner_of(session), event.delegate).delete()
        elif isinstance(event, events.FrameEnded):
            frame = state.frames[event.frame]
            if frame.options.memory == "user" and (exchange := delegation.exchange(frame)):
                _add(session, state, frame.agent, exchange)


def _add(session: Session, state: State, delegate: str, exchange: Exchange) -> None:
    owner = identity.owner_of(session)
    if not speaks_for_owner(state, owner):
        return
    session.memories.create(
        team_id=session.version.team_id,
        person=owner,
        delegate=delegate,
        request=exchange.request,
        answer=exchange.answer,
    )
    rows = _memory_rows(session.version, owner, delegate)
    forgotten = rows.order_by("-pk").values_list("pk", flat=True)[delegation.MAX_EXCHANGES :]
    Memory.objects.filter(pk__in=list(forgotten)).delete()


def _remembering(version: TeamVersion) -> list[str]:
    return [name for name, scope in version.spec.memories if scope == "user"]


def _latest(rows: QuerySet[Memory]) -> tuple[Exchange, ...]:
    latest = rows.order_by("-pk")[: delegation.MAX_EXCHANGES]
    return tuple(Exchange(request=row.request, answer=row.answer) for row in latest)[::-1]


def _memory_rows(version: TeamVersion, person: str, delegate: str) -> QuerySet[Memory]:
    return Memory.objects.filter(team=version.team_id, person=person, delegate=delegate)


def write_cancellations(session: Session, state: State, entries: Iterable[Entry]) -> None:
    if session.source == Session.Source.IMPORTED:
        return
    for entry in entries:
        if job := state.abandoned.get(entry.seq):
            Cancellation.objects.create(
                session=session.pk,
                version=session.version,
                agent=entry.agent or "",
                handle=asdict(job.handle),
            )


logger = logging.getLogger(__name__)

turn_ended = Signal()  # with `session_id`, and `end`: the seq of the turn's last event


def report_ended_turns(session: Session, state: State, committed: Iterable[Entry]) -> None:
    """What a fork or an import copies was reported where it happened."""
    if session.source == Session.Source.IMPORTED:
        return
    for entry in committed:
        if isinstance(entry.event, TurnEnded) and entry.seq > max(state.forks, default=0):
            _log(session, entry.seq, entry.event)
            turn_ended.send(Session, session_id=session.pk, end=entry.seq)


def _log(session: Session, seq: int, event: TurnEnded) -> None:
    team = session.version.spec.name
    outcome = {
        "idle": "ended.",
        "stopped": "was stopped.",
        "failed": f"failed: {shorten(event.error or '', 500)}",
    }
    logger.log(
        logging.WARNING if event.status == "failed" else logging.INFO,
        "Session %s of “%s”: a turn %s",
        session.pk,
        team,
        outcome[event.status],
        extra={"facts": {"session": session.pk, "team": team, "seq": seq, "status": event.status}},
    )


def _has_other_contributor(session: Session, state: State) -> bool:
    """Whether someone other than the owner has had a say in the latest turn, or in any turn of a fork.

    A fork has only its log, where an earlier turn's writes remain if Stop came before they were undone.
    """
    turns = state.turns[-1:] if session.source == Session.Source.STARTED else state.turns
    named = {name for turn in turns for name in turn.contributors if name}
    return bool(named and named - {identity.owner_of(session)})  # In local mode this spares a query.


def _without_others_writes(session: Session, state: State, stored: PersonalData) -> PersonalData:
    """What the session should go on with, when a colleague has had a say in it.

    That is the owner's own data. A turn that merely resumes, as after an approval, also keeps what it has
    written since the latest person to speak in it took over.
    """
    if session.source != Session.Source.STARTED:  # A fork stores nothing outside its log.
        stored = PersonalData.in_log(_read_entries(session, 0, state.seq), identity.owner_of(session))
    if not state.in_turn:
        return stored
    prompt = state.turn.prompt
    later = [entry.event for entry in _read_entries(session, prompt.seq, state.seq)]
    start = max(place for place, event in enumerate(later) if isinstance(event, events.TurnStarted))
    return stored.with_work(state, personal_data.since_speaker_changed(prompt.by, later[start:]))


def _read_entries(session: Session, after: int, until: int) -> Iterator[Entry]:
    # Not through `runtime.log`, which imports the modules that call this one.
    for row in Event.objects.filter(session=session, seq__gt=after, seq__lte=until).order_by("seq"):
        yield Entry(row.seq, row.time, row.agent or None, codec.parse(row.type, row.payload))
