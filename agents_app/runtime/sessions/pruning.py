"""Deleting sessions in which nothing has happened for a long time."""

from datetime import datetime
from functools import partial
from uuid import UUID

from django.db.models import Q, QuerySet

from agents_app.models import Session, Team
from agents_app.runtime import database
from agents_app.runtime.sessions import cache

_UNFINISHED = Q(status__in=[Session.Status.RUNNING, Session.Status.WAITING]) | Q(is_set_aside=True)
IN_PROGRESS = (_UNFINISHED & Session.with_policy("is_writable")) | Q(is_driven=True)


def untouched_since(cutoff: datetime, team: Team | None = None) -> QuerySet[Session]:
    sessions = Session.objects.filter(updated__lt=cutoff)
    return sessions.filter(version__team=team) if team else sessions


def prune(old: QuerySet[Session]) -> int:
    """Delete these sessions, except those that are running or waiting for a user. Return the count.

    Each session gets its own commit, so that other writes never wait long.
    """
    due = old.exclude(IN_PROGRESS)
    return sum(database.write(partial(_delete, due, pk), pk) for pk in list(due.values_list("pk", flat=True)))


def _delete(due: QuerySet[Session], session_id: UUID) -> bool:
    """Check again under the session's lock, because someone may just have written to it, then delete."""
    session = due.select_for_update(of=["self"]).only("pk").filter(pk=session_id).first()
    if session:
        session.delete()
        cache.forget(session_id)
    return session is not None
