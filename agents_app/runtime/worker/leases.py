"""Leases, which decide the one worker that may run a session.

A lease lasts until its worker gives it up or its heartbeat stops (see `heartbeats.py`). Renewing leases
therefore touches no session's row, and no locked row can delay it. A claim or an append also counts as a sign
of life, until `lease_until`. All times are the database's, so the machines' clocks need not agree.
"""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db.models import Expression, Q, QuerySet
from django.db.models.functions import Now

from agents_app.models import Session
from agents_app.runtime import statements
from agents_app.runtime.worker import heartbeats

RUNNING = Q(status=Session.Status.RUNNING) | Q(is_driven=True, is_set_aside=False)
SET_ASIDE = Q(is_set_aside=True)
STATES_WITH_WORK = (Q(status=Session.Status.RUNNING), Q(is_driven=True), SET_ASIDE)


def expiry() -> Expression:
    return Now() + heartbeats.LIFETIME


def released(session: Session) -> Expression | None:
    """The `lease_until` of a lease that is over.

    An isolated session's only expires, which reserves its next step for the same worker while that lives.
    So a case stays with the process that has its log in memory, and `retinue eval` keeps its own cases.
    """
    return Now() - heartbeats.LIFETIME if session.policy.is_isolated else None


def claim(session_id: UUID, owner: str, may_take_over: bool = True) -> int | None:
    """Take the lease and return its epoch, or None if the session has no work or another worker has it."""
    rows = _lock_free(session_id, owner)
    if not rows and may_take_over:  # This rarer query cannot be compiled once, as it names the live workers.
        rows = list(_locking_epoch(claimable(session_id, owner)))
    if not rows:
        return None
    epoch: int = rows[0][0] + 1
    lease = {"lease_owner": owner, "lease_epoch": epoch, "lease_until": expiry()}
    statements.update(Session, {"pk": session_id}, lease)
    return epoch


@statements.compiled
def _lock_free(session_id: UUID, owner: str) -> QuerySet[Session, Any]:
    return _locking_epoch(claimable(session_id, owner, may_take_over=False))


def _locking_epoch(sessions: QuerySet[Session]) -> QuerySet[Session, Any]:
    # Skip a locked row, or the writer's whole batch would wait for it.
    return sessions.select_for_update(skip_locked=True, no_key=True).values_list("lease_epoch")


def claimable(session_id: UUID, owner: str, may_take_over: bool = True) -> QuerySet[Session]:
    return _unattended(owner, may_take_over).filter(RUNNING | SET_ASIDE, pk=session_id)


def give_up(session_id: UUID, epoch: int) -> None:
    Session.objects.filter(pk=session_id, lease_epoch=epoch).update(lease_until=None)


def positions(session_ids: Collection[UUID]) -> dict[UUID, tuple[int, int]]:
    """Return the head and the epoch of each of these sessions that still exists."""
    rows = Session.objects.filter(pk__in=session_ids).values_list("pk", "head", "lease_epoch")
    return {pk: (head, lease_epoch) for pk, head, lease_epoch in rows}


def unattended(owner: str = "") -> QuerySet[Session]:
    """Return the running sessions that `owner` could claim, longest waiting first."""
    return _unattended(owner).filter(RUNNING).order_by("updated")


def set_aside() -> QuerySet[Session]:
    """Return the sessions with work that no worker could read so far, and that none is trying now."""
    return _unattended("").filter(SET_ASIDE)


def _unattended(owner: str, may_take_over: bool = True) -> QuerySet[Session]:
    """Include the owner's own expired leases: in an outage it may drop a session without giving it up."""
    abandoned = Q(lease_owner=owner)
    if may_take_over:
        abandoned |= ~Q(lease_owner__in=heartbeats.alive())
    sessions = Session.objects.runnable()
    return sessions.filter(Q(lease_until=None) | (Q(lease_until__lt=Now()) & abandoned))
