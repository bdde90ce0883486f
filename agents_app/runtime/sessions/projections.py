"""Projections: what is derived from a session's log and kept or reported outside it.

- Shared state: the `app:` and `user:` keys, which outlive a session. `user:` keys belong to the session's
  owner, or to the owner's end user if it has one. The last write wins.
- Memories: what delegates with `memory: user` remember across a user's sessions.
- Digests of an end user's transcript, which `digests.py` explains.
- Cancellations: remote jobs that nobody waits for any more.
- Deliveries: what webhooks are to be told, which `webhooks/outbox.py` writes.
- Ended turns: a line in the server's log, and the `turn_ended` signal.
"""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from hashlib import sha256
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.dispatch import Signal

from agents_app.engine.log import codec, delegation, events, scopes
from agents_app.engine.log.events import Entry, Exchange, StateSet, TurnEnded
from agents_app.engine.log.partial import present
from agents_app.engine.log.state import State
from agents_app.engine.replay import personal_data
from agents_app.engine.replay.personal_data import (
    PersonalData,
    belongs_to_owner,
    is_owners_turn,
    value_changes,
)
from agents_app.engine.text import shorten
from agents_app.models import Cancellation, Event, Memory, Session, SharedValue, TeamVersion
from agents_app.runtime import statements
from agents_app.runtime.accounts import identity
from agents_app.runtime.sessions import digests
from agents_app.runtime.webhooks import outbox

logger = logging.getLogger(__name__)

turn_ended = Signal()  # sent with `session_id` and `end`, the seq of the turn's last event


class _User(NamedTuple):
    """Whose `user:` keys and memories a row holds: an account's own, or those of one of its end users."""

    person: str = ""
    end_user: str = ""


def write(session: Session, state: State, entries: Sequence[Entry]) -> None:
    """Update every projection with newly appended entries, inside the append's transaction."""
    if not session.policy.is_runnable:
        return
    if session.policy.shares_data:
        _write_values(session, state, entries)
        _write_memories(session, state, entries)
        digests.write(session, state, entries)
    if not session.policy.is_isolated:  # Its remote jobs, if it has any, are those of a fork's origin.
        _write_cancellations(session, state, entries)
    if session.policy.is_reported:
        outbox.write(session, state, entries)


def sync(session: Session, state: State) -> list[events.Event]:
    """Return events that bring in what other sessions wrote, and undo what other users wrote in this one.

    Both changes are logged so that a replay needs nothing but the log.
    """
    if session.policy.is_isolated:
        return []
    return [*_sync_values(session, state), *_sync_memories(session, state)]


def report_ended_turns(session: Session, state: State, committed: Iterable[Entry]) -> None:
    """Log and signal the turns that a commit ended, except those that a fork or an import copied."""
    if not (session.policy.is_runnable and session.policy.is_reported):
        return
    for entry in committed:
        if isinstance(entry.event, TurnEnded) and entry.seq > max(state.forks, default=0):
            _log_turn_end(session, entry.seq, entry.event)
            turn_ended.send(Session, session_id=session.pk, end=entry.seq)


def shared_values(session: Session) -> dict[str, Any]:
    """Return the stored `app:` keys of the session's team, and the `user:` keys of its user."""
    return _stored_values(session.version, _user_of(session)) if session.policy.shares_data else {}


def personal_data_of(version: TeamVersion, person: str) -> PersonalData:
    """Return the `user:` keys and the memories that a new session of this user would start with."""
    values = scopes.personal(version.spec.state | _stored_values(version, _User(person)))
    return PersonalData(values, _stored_memories(version, _User(person)))


def owner_memory(session: Session, delegate: str) -> tuple[Exchange, ...]:
    """Return what one delegate remembers of the sessions of this session's user."""
    user = _user_of(session)
    return _latest_exchanges(_memory_rows(session.version, user, delegate)) if user else ()


def _user_of(session: Session) -> _User | None:
    """Return whose stored data the session has, or None if it keeps its personal data in its log alone."""
    return _User(identity.owner_of(session), session.end_user) if session.stores_personal_data else None


def _write_values(session: Session, state: State, entries: Iterable[Entry]) -> None:
    changes: dict[str, Any] = {}
    for entry in entries:
        if not (isinstance(entry.event, StateSet) and entry.event.source != "given"):
            changes.update(entry.event.writes)
    keys = sorted(filter(scopes.is_shared, changes))
    if keys:
        users = {"app": _User(), "user": _user_of_turn(session, state)}
        rows = ((key, users[key.partition(":")[0]]) for key in keys)
        SharedValue.objects.bulk_create(
            [_value_row(session, user, key, changes[key]) for key, user in rows if user],
            update_conflicts=True,
            unique_fields=["team", "person", "end_user", "digest"],
            update_fields=["value"],
        )


def _user_of_turn(session: Session, state: State) -> _User | None:
    """Return whose stored data the latest turn may change, if anyone's."""
    user = _user_of(session)
    return user if user and is_owners_turn(state, user.person) else None


def _sync_values(session: Session, state: State) -> Iterator[StateSet]:
    stored = shared_values(session)
    own = scopes.personal(session.version.spec.state | stored)
    if _has_other_contributor(session, state):
        own = _without_others_writes(session, state, PersonalData(values=own)).values
        stored = {key: value for key, value in stored.items() if key.startswith("app:")}
    elif not session.stores_personal_data:
        own = scopes.personal(state.values)
    if changes := scopes.differing(stored, state.values):
        yield StateSet(changes=changes, source="shared")
    yield from value_changes(state.values | changes, own)


def _stored_values(version: TeamVersion, user: _User | None) -> dict[str, Any]:
    rows = _app_and_user_values(version.team_id, *user) if user else _app_values(version.team_id)
    return {key: json.loads(value) for _, key, value in sorted(rows)}


@statements.compiled
def _app_values(team_id: int) -> QuerySet[SharedValue, Any]:
    return _values_of(team_id, *_User()).filter(key__startswith="app:")


@statements.compiled
def _app_and_user_values(team_id: int, person: str, end_user: str) -> QuerySet[SharedValue, Any]:
    """A union, because given an OR, SQLite would read the keys of every end user."""
    app = _values_of(team_id, *_User()).filter(key__startswith="app:")
    return app.union(_values_of(team_id, person, end_user), all=True)


def _values_of(team_id: int, person: str, end_user: str) -> QuerySet[SharedValue, Any]:
    rows = SharedValue.objects.filter(team=team_id, person=person, end_user=end_user)
    return rows.values_list("id", "key", "value")


def _value_row(session: Session, user: _User, key: str, value: Any) -> SharedValue:
    digest = sha256(key.encode()).hexdigest()
    return SharedValue(team_id=session.version.team_id, **user._asdict(), key=key, digest=digest, value=value)


def _write_memories(session: Session, state: State, entries: Iterable[Entry]) -> None:
    for event in (entry.event for entry in entries):
        if isinstance(event, events.MemoryCleared) and (user := _user_of(session)):
            _memory_rows(session.version, user, event.delegate).delete()
        elif isinstance(event, events.FrameEnded):
            frame = state.frames[event.frame]
            if frame.options.memory == "user" and (exchange := delegation.exchange(frame)):
                _remember(session, state, frame.agent, exchange)


def _remember(session: Session, state: State, delegate: str, exchange: Exchange) -> None:
    if (user := _user_of_turn(session, state)) is None:
        return
    session.memories.create(
        team_id=session.version.team_id,
        **user._asdict(),
        delegate=delegate,
        request=exchange.request,
        answer=exchange.answer,
    )
    rows = _memory_rows(session.version, user, delegate)
    forgotten = rows.order_by("-pk").values_list("pk", flat=True)[delegation.MAX_EXCHANGES :]
    Memory.objects.filter(pk__in=list(forgotten)).delete()


def _sync_memories(session: Session, state: State) -> Iterator[events.MemoryRecalled]:
    if not (delegates := _delegates_with_memory(session.version)):
        return
    user = _user_of(session)
    own = _stored_memories(session.version, user) if user else {}
    if _has_other_contributor(session, state):
        own = _without_others_writes(session, state, PersonalData(memories=own)).memories
    elif not user:
        return
    for delegate in delegates:
        if (exchanges := own.get(delegate, ())) != state.memories.get(("user", delegate), ()):
            yield events.MemoryRecalled(delegate=delegate, exchanges=exchanges)


def _stored_memories(version: TeamVersion, user: _User) -> dict[str, tuple[Exchange, ...]]:
    return {
        delegate: _latest_exchanges(_memory_rows(version, user, delegate))
        for delegate in _delegates_with_memory(version)
    }


def _delegates_with_memory(version: TeamVersion) -> list[str]:
    return [name for name, scope in version.spec.memories if scope == "user"]


def _latest_exchanges(rows: QuerySet[Memory]) -> tuple[Exchange, ...]:
    latest = rows.order_by("-pk")[: delegation.MAX_EXCHANGES]
    return tuple(Exchange(request=row.request, answer=row.answer) for row in latest)[::-1]


def _memory_rows(version: TeamVersion, user: _User, delegate: str) -> QuerySet[Memory]:
    return Memory.objects.filter(team=version.team_id, **user._asdict(), delegate=delegate)


def _has_other_contributor(session: Session, state: State) -> bool:
    """Whether someone other than the owner contributed to the latest turn, or to any turn of a fork.

    All of a fork's turns count because a fork has only its log, which still holds an earlier turn's writes if
    Stop came before they were undone.
    """
    # A checkpoint keeps one turn for each set of contributors.
    turns = state.turns[-1:] if session.stores_personal_data else [turn for _, turn in present(state.turns)]
    # A turn that is the owner's whoever that is, as in local mode, needs no query.
    doubtful = [turn for turn in turns if not belongs_to_owner(turn, state, owner="")]
    owner = identity.owner_of(session) if doubtful else ""
    return not all(belongs_to_owner(turn, state, owner) for turn in doubtful)


def _without_others_writes(session: Session, state: State, stored: PersonalData) -> PersonalData:
    """Return the personal data that a session continues with after another user has contributed to it.

    That is the owner's own data. A turn that only resumes, as after an approval, also keeps what it has
    written since its latest speaker took over.
    """
    if not session.stores_personal_data:  # A fork stores nothing outside its log.
        if PersonalData.in_state(state) == PersonalData() and not scopes.personal(state.written):
            return PersonalData()  # It has none of anyone's, so the log need not be folded to tell whose.
        stored = PersonalData.in_log(_read_entries(session, 0, state.seq), identity.owner_of(session))
    if not state.in_turn:
        return stored
    prompt = state.turn.prompt
    later = [entry.event for entry in _read_entries(session, prompt.seq, state.seq)]
    start = max(place for place, event in enumerate(later) if isinstance(event, events.TurnStarted))
    return stored.with_work(state, personal_data.since_speaker_changed(prompt.contributor, later[start:]))


def _read_entries(session: Session, after: int, until: int) -> Iterator[Entry]:
    """Read entries without `store.read`, because the store imports this module."""
    for row in Event.objects.filter(session=session, seq__gt=after, seq__lte=until).order_by("seq"):
        yield Entry(row.seq, row.time, row.agent or None, codec.parse(row.type, row.payload))


def _write_cancellations(session: Session, state: State, entries: Iterable[Entry]) -> None:
    """Store abandoned remote jobs for any worker to cancel, because Stop may find no worker running."""
    for entry in entries:
        if job := state.abandoned.get(entry.seq):
            Cancellation.objects.create(
                session=session.pk,
                version=session.version,
                agent=entry.agent or "",
                handle=asdict(job.handle),
            )


def _log_turn_end(session: Session, seq: int, event: TurnEnded) -> None:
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
