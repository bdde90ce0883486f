"""Who may run a session. Times are the database's, so the machines' clocks need not agree."""

from collections.abc import Collection
from datetime import timedelta
from uuid import UUID

from django.db.models import Expression, F, Q, QuerySet
from django.db.models.functions import Now

from agents_app.models import Session

DURATION = timedelta(seconds=5)


def expiry() -> Expression:
    return Now() + DURATION


def claim(session_id: UUID, owner: str) -> int | None:
    """The epoch of a new lease, or None if the session has no work or another worker has it."""
    taken = (
        _unattended()
        .filter(pk=session_id)
        .update(lease_owner=owner, lease_epoch=F("lease_epoch") + 1, lease_until=expiry())
    )
    return epoch(session_id) if taken else None


def epoch(session_id: UUID) -> int | None:
    return Session.objects.filter(pk=session_id).values_list("lease_epoch", flat=True).first()


def renew(session_ids: Collection[UUID], owner: str) -> None:
    held = Session.objects.filter(pk__in=session_ids, lease_owner=owner, lease_until__isnull=False)
    # Waiting for one locked row would let all the others run out. The next beat gets it.
    unlocked = list(held.select_for_update(skip_locked=True).values_list("pk", flat=True))
    Session.objects.filter(pk__in=unlocked).update(lease_until=expiry())


def positions(session_ids: Collection[UUID]) -> dict[UUID, tuple[int, int]]:
    """The head and the epoch of each session that still exists."""
    rows = Session.objects.filter(pk__in=session_ids).values_list("pk", "head", "lease_epoch")
    return {pk: (head, lease_epoch) for pk, head, lease_epoch in rows}


def unattended(limit: int, only: UUID | None = None) -> list[UUID]:
    """Running sessions that no worker holds, those that have waited longest first."""
    sessions = _unattended().filter(pk=only) if only else _unattended()
    return list(sessions.order_by("updated").values_list("pk", flat=True)[:limit])


def _unattended() -> QuerySet[Session]:
    running = Session.objects.filter(status=Session.Status.RUNNING).exclude(source=Session.Source.IMPORTED)
    return running.filter(Q(lease_until=None) | Q(lease_until__lt=Now()))
