"""Storing deliveries. They are written in the transaction of their events, so neither exists alone."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agents_app.engine.log.events import Entry, TurnEnded
from agents_app.engine.log.state import State
from agents_app.models import Delivery, Session, Webhook
from agents_app.runtime import database, statements, wakeups

DELIVER_TASK = "retinue.deliver"
TEST_EVENT = "webhook.test"
KEPT_FOR = timedelta(days=30)


def write(session: Session, state: State, entries: Sequence[Entry]) -> None:
    """Store a delivery for each webhook that wants to hear of one of these newly appended entries."""
    is_trial = session.version.number is None
    if is_trial or not (announced := list(_announcements(state, entries))):
        return
    team = session.version.team_id
    if not (ids := [pk for (pk,) in _webhooks_of(team)]):
        return
    about = {"session": str(session.pk), "team": team, "user": session.end_user or None}
    deliveries = [
        _delivery(webhook, event, entry.time, session, {**about, "seq": entry.seq, **details})
        for webhook in Webhook.objects.filter(pk__in=ids)
        for event, entry, details in announced
        if event in webhook.events
    ]
    if deliveries:
        Delivery.objects.bulk_create(deliveries)
        wake_worker()


@statements.compiled
def _webhooks_of(team: int) -> QuerySet[Webhook, Any]:
    return Webhook.objects.filter(Q(team=team) | Q(team=None), is_enabled=True).values_list("pk")


def write_test(webhook: Webhook) -> Delivery:
    delivery = _delivery(webhook, TEST_EVENT, timezone.now(), None, {"team": webhook.team_id})
    delivery.save()
    wake_worker()
    return delivery


def wake_worker() -> None:
    transaction.on_commit(lambda: wakeups.send(DELIVER_TASK), robust=True)


def prune() -> None:
    database.delete_in_batches(Delivery.objects.filter(created__lt=timezone.now() - KEPT_FOR))


def _announcements(state: State, entries: Sequence[Entry]) -> Iterator[tuple[str, Entry, dict[str, Any]]]:
    """What a fork has copied is not announced again, and neither is a wait that is already over."""
    copied = max(state.forks, default=0)
    waits = {pending.seq: pending for pending in state.pending.values()}
    for entry in (entry for entry in entries if entry.seq > copied):
        if pending := waits.get(entry.seq):
            is_question = pending.kind == "question"
            event = Webhook.Event.QUESTION_ASKED if is_question else Webhook.Event.APPROVAL_REQUESTED
            yield event.value, entry, {"pending": pending.id}
        elif isinstance(entry.event, TurnEnded):
            event = Webhook.Event.TURN_FAILED if entry.event.status == "failed" else Webhook.Event.TURN_ENDED
            yield event.value, entry, {"status": entry.event.status}


def _delivery(
    webhook: Webhook, event: str, time: datetime, session: Session | None, data: dict[str, Any]
) -> Delivery:
    # The paths are written out, because `reverse` would import every page into a worker.
    path = f"/sessions/{session.pk}/" if session else f"/webhooks/{webhook.pk}/"
    data = {**data, "url": (settings.SITE_URL or webhook.site) + path}
    payload = {"type": event, "timestamp": time.isoformat(), "data": data}
    return Delivery(webhook=webhook, session=session, type=event, payload=payload)
