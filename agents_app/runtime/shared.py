"""State keys that outlive a session: `user:` ones are its owner's. The last write wins."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any

from django.db.models import Q

from agents_app.engine.forks.owners import PersonalData, speaks_for_owner, value_changes
from agents_app.engine.log import fold, scopes
from agents_app.engine.log.events import Entry, StateSet
from agents_app.engine.log.state import State
from agents_app.models import Session, SharedValue, TeamVersion
from agents_app.runtime import accounts
from agents_app.runtime.accounts import owners


def load(session: Session) -> dict[str, Any]:
    return _stored(session.version, accounts.owner_of(session)) if _takes_part(session) else {}


def personal(version: TeamVersion, person: str) -> dict[str, Any]:
    """The `user:` keys that a new session of this person's would start with."""
    return scopes.personal(version.spec.state | _stored(version, person))


def news(session: Session, state: State) -> Iterator[StateSet]:
    """Takes in other sessions' writes, and undoes a colleague's. Both are logged, so that replay is exact."""
    stored = load(session)
    own = scopes.personal(session.version.spec.state | stored)
    if owners.has_colleague(session, state):
        own = owners.after_colleague(session, state, PersonalData(values=own)).values
        stored = {key: value for key, value in stored.items() if key.startswith("app:")}
    elif not _takes_part(session):
        return
    if changes := scopes.differing(stored, state.values):
        yield StateSet(changes=changes, source="shared")
    yield from value_changes(state.values | changes, own)


def store(session: Session, state: State, entries: Iterable[Entry]) -> None:
    changes: dict[str, Any] = {}
    for entry in entries:
        if not (isinstance(entry.event, StateSet) and entry.event.source != "given"):
            changes.update(fold.writes(entry.event))
    keys = sorted(filter(scopes.is_shared, changes))
    if keys and _takes_part(session):
        owner = accounts.owner_of(session)
        if not speaks_for_owner(state, owner):
            keys = [key for key in keys if key.startswith("app:")]
        SharedValue.objects.bulk_create(
            [_row(session, owner, key, changes[key]) for key in keys],
            update_conflicts=True,
            unique_fields=["team", "person", "digest"],
            update_fields=["value"],
        )


def _stored(version: TeamVersion, person: str) -> dict[str, Any]:
    rows = SharedValue.objects.filter(Q(key__startswith="app:") | Q(person=person), team=version.team_id)
    return dict(rows.values_list("key", "value"))


def _row(session: Session, owner: str, key: str, value: Any) -> SharedValue:
    digest = sha256(key.encode()).hexdigest()
    person = owner if key.startswith("user:") else ""
    return SharedValue(team_id=session.version.team_id, person=person, key=key, digest=digest, value=value)


def _takes_part(session: Session) -> bool:
    """A fork is an experiment, so it keeps its writes, and reading would undo them."""
    return session.source == Session.Source.STARTED
