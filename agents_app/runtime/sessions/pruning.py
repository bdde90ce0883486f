"""Deleting many sessions: old ones, or a selection from the list."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from uuid import UUID

from django.db.models import Q, QuerySet

from agents_app.models import Session, Team
from agents_app.runtime import database
from agents_app.runtime.sessions import cache, stream

SESSIONS_PER_COMMIT, EVENTS_PER_COMMIT = 25, 1_000

_UNFINISHED = Q(status__in=[Session.Status.RUNNING, Session.Status.WAITING]) | Q(is_set_aside=True)
IN_PROGRESS = (_UNFINISHED & Session.with_policy("is_writable")) | Q(is_driven=True)


def untouched_since(cutoff: datetime, team: Team | None = None) -> QuerySet[Session]:
    sessions = Session.objects.filter(updated__lt=cutoff)
    return sessions.filter(version__team=team) if team else sessions


def prune(old: QuerySet[Session]) -> int:
    """Delete these sessions, except those that are running or waiting for a user. Return the count.

    A few go in each commit, apart from the one that live sessions share, so that no turn waits long.
    """
    due = old.exclude(IN_PROGRESS)
    batches = _batches(list(due.values_list("pk", "head")))
    deleted = sum(database.write(partial(_delete, due, ids), is_large=True) for ids in batches)
    stream.publish_list_change()
    return deleted


def _batches(heads: list[tuple[UUID, int]]) -> Iterator[list[UUID]]:
    batch: list[UUID] = []
    size = 0
    for session_id, head in heads:
        if batch and (size + head > EVENTS_PER_COMMIT or len(batch) == SESSIONS_PER_COMMIT):
            yield batch
            batch, size = [], 0
        batch.append(session_id)
        size += head
    if batch:
        yield batch


def _delete(due: QuerySet[Session], session_ids: list[UUID]) -> int:
    """Check again under the sessions' locks, because someone may just have written to one, then delete."""
    locked = due.select_for_update(of=["self"]).filter(pk__in=session_ids).order_by("pk")
    still_due = list(locked.values_list("pk", flat=True))
    Session.objects.filter(pk__in=still_due).only("pk").delete()
    for session_id in still_due:
        cache.forget(session_id)
    return len(still_due)
