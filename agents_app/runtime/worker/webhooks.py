"""Sending the deliveries that are due, and retrying those that fail.

Every worker of a server has a sender, and none keeps anything. Taking a delivery only postpones it, so if the
worker dies during the attempt, another makes it again.
"""

import asyncio
import logging
from collections import defaultdict
from datetime import datetime, timedelta
from functools import partial

from django.db.models import OuterRef, Subquery
from django.utils import timezone

from agents_app.adapters import webhooks
from agents_app.adapters.timeouts import wait_at_most
from agents_app.adapters.tools import threads
from agents_app.adapters.webhooks import Outcome
from agents_app.engine.text import to_json
from agents_app.models import Delivery, Webhook
from agents_app.models.secrets import UnreadableSecret
from agents_app.runtime import database
from agents_app.runtime.accounts import identity

logger = logging.getLogger(__name__)

_MINUTE, _HOUR = 60, 3600
# The seconds to wait after each failure. Together they are a little over a day.
RETRY_DELAYS = (
    5,
    30,
    2 * _MINUTE,
    10 * _MINUTE,
    30 * _MINUTE,
    _HOUR,
    2 * _HOUR,
    4 * _HOUR,
    8 * _HOUR,
    9 * _HOUR,
)
LEASE = timedelta(seconds=webhooks.TIMEOUT + 5)
SWEEP_INTERVAL = 5.0  # bounds the delay of a delivery whose Celery task was lost
RECHECK_DELAY = 0.5  # The delivery after those that were just taken may be due before their attempts end.
MAX_AT_ONCE = 8  # for each webhook, so that a slow receiver holds up only its own deliveries
MAX_LOGGED_ATTEMPTS = 20


class Sender:
    def __init__(self) -> None:
        self.is_due = asyncio.Event()  # set when there may be more to send
        self._pause = 0.0
        self._attempts: defaultdict[int, set[asyncio.Task[None]]] = defaultdict(set)  # by webhook

    async def run(self) -> None:
        """Wait until something may be due, and start it."""
        await wait_at_most(self._pause, self.is_due)
        self.is_due.clear()
        self._pause = SWEEP_INTERVAL
        for webhook_id, due in await database.aread(_next_due):
            if (seconds := (due - timezone.now()).total_seconds()) > 0:
                self._pause = min(self._pause, seconds)
            elif room := MAX_AT_ONCE - len(self._attempts[webhook_id]):
                self._start(await database.awrite(partial(_take, webhook_id, room)))
                self._pause = min(self._pause, RECHECK_DELAY)

    async def stop(self) -> None:
        """Cut the attempts short, and leave their deliveries due for the next worker."""
        attempts = [task for tasks in self._attempts.values() for task in tasks]
        for task in attempts:
            task.cancel()
        await asyncio.gather(*attempts, return_exceptions=True)

    def _start(self, deliveries: list[Delivery]) -> None:
        for delivery in deliveries:
            running = self._attempts[delivery.webhook_id]
            running.add(task := asyncio.create_task(_attempt(delivery)))
            task.add_done_callback(running.discard)
            task.add_done_callback(lambda _: self.is_due.set())


def _next_due() -> list[tuple[int, datetime]]:
    """Each webhook that has a delivery to make, with the time of its first. This reads one row for each."""
    waiting = Delivery.objects.filter(webhook=OuterRef("pk"), due__isnull=False).order_by("due")
    enabled = Webhook.objects.filter(is_enabled=True).annotate(due=Subquery(waiting.values("due")[:1]))
    return [(webhook_id, due) for webhook_id, due in enabled.values_list("pk", "due") if due]


def _take(webhook_id: int, count: int) -> list[Delivery]:
    now = timezone.now()
    due = Delivery.objects.filter(webhook=webhook_id, due__lte=now).select_related("webhook")
    taken = list(due.select_for_update(skip_locked=True, of=["self"]).order_by("due", "pk")[:count])
    Delivery.objects.filter(pk__in=[each.pk for each in taken]).update(due=now + LEASE)
    for delivery in taken:
        delivery.due = now + LEASE
    return taken


async def _attempt(delivery: Delivery) -> None:
    started = timezone.now()
    try:
        outcome = await _post(delivery)
        await database.awrite(partial(_record, delivery, started, outcome))
    except asyncio.CancelledError:
        await database.awrite(
            lambda: Delivery.objects.filter(pk=delivery.pk, due=delivery.due).update(due=started)
        )
        raise
    except Exception:
        logger.exception("The attempt at delivery %s has no outcome, so it will be made again.", delivery)


async def _post(delivery: Delivery) -> Outcome:
    webhook, rules = delivery.webhook, await database.aread(identity.user_address_rules)
    try:
        secret = webhook.secret()
    except UnreadableSecret:
        return Outcome(error="The server's secret key has changed, so this webhook needs a new secret.")
    post = webhooks.post(webhook.url, secret, delivery.message_id, to_json(delivery.payload).encode(), rules)
    # An event loop looks names up on a few threads, which a receiver with a dead name server would fill.
    return await threads.on_loop(f"webhook {webhook.pk}", post)


def _record(taken: Delivery, started: datetime, outcome: Outcome) -> None:
    if (delivery := Delivery.objects.select_for_update().filter(pk=taken.pk).first()) is None:
        return
    attempt = {"time": started.isoformat(), **outcome._asdict()}
    delivery.attempts = [*delivery.attempts, attempt][-MAX_LOGGED_ATTEMPTS:]
    if delivery.due == taken.due:  # Otherwise it was resent or taken again, and that attempt decides.
        delivery.failures = delivery.failures + 1 if outcome.error else 0
        delivery.due = None
        if delivery.failures > len(RETRY_DELAYS):
            logger.warning("Delivery %s to %s is given up. %s", taken, taken.webhook, outcome.error)
        elif delivery.failures:
            delivery.due = timezone.now() + timedelta(seconds=RETRY_DELAYS[delivery.failures - 1])
    delivery.save(update_fields=["attempts", "failures", "due"])
