"""State keys that outlive a session: `user:` ones are its owner's. The last write wins."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any

from django.db.models import Q

from agents_app.engine import fold, scopes
from agents_app.engine.events import Entry, StateSet
from agents_app.engine.state import State
from agents_app.models import Session, SharedValue
from agents_app.runtime import accounts


def load(session: Session) -> dict[str, Any]:
    if not _takes_part(session):
        return {}
    rows = SharedValue.objects.filter(team=session.version.team_id)
    visible = rows.filter(Q(key__startswith="app:") | Q(person=accounts.owner_of(session)))
    return dict(visible.values_list("key", "value"))


def news(session: Session, state: State) -> Iterator[StateSet]:
    """What other sessions have written. It is logged, so that replay is exact."""
    known = state.values
    if changes := {k: v for k, v in load(session).items() if k not in known or known[k] != v}:
        yield StateSet(changes=changes, source="shared")


def store(session: Session, state: State, entries: Iterable[Entry]) -> None:
    changes: dict[str, Any] = {}
    for entry in entries:
        if not (isinstance(entry.event, StateSet) and entry.event.source == "shared"):
            changes.update(fold.writes(entry.event))
    keys = sorted(filter(scopes.is_shared, changes))
    if keys and _takes_part(session):
        owner = accounts.owner_of(session)
        if not accounts.speaks_for_owner(state, owner):
            keys = [key for key in keys if key.startswith("app:")]
        SharedValue.objects.bulk_create(
            [_row(session, owner, key, changes[key]) for key in keys],
            update_conflicts=True,
            unique_fields=["team", "person", "digest"],
            update_fields=["value"],
        )


def _row(session: Session, owner: str, key: str, value: Any) -> SharedValue:
    digest = sha256(key.encode()).hexdigest()
    person = owner if key.startswith("user:") else ""
    return SharedValue(team_id=session.version.team_id, person=person, key=key, digest=digest, value=value)


def _takes_part(session: Session) -> bool:
    """A fork is an experiment, so it keeps its writes, and reading would undo them."""
    return session.source == Session.Source.STARTED
