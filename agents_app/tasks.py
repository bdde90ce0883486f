"""The Celery tasks, which wake a worker."""

from uuid import UUID

from celery import shared_task

from agents_app.runtime.sessions import commands
from agents_app.runtime.webhooks import outbox
from agents_app.runtime.worker import worker


@shared_task(name=commands.ADVANCE_TASK)
def advance(session_id: str) -> None:
    """Wake this process's worker. The log holds the work, and a lease decides who does it."""
    worker.process_worker().advance(UUID(session_id)).result()


@shared_task(name=outbox.DELIVER_TASK)
def deliver() -> None:
    """Have this process's worker send the webhook deliveries that are due."""
    worker.process_worker().send_deliveries()
