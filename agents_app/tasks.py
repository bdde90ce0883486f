from uuid import UUID

from celery import shared_task

from agents_app.runtime import wakeups
from agents_app.runtime.worker import host


@shared_task(name=wakeups.TASK)
def advance(session_id: str) -> None:
    """A wake-up, and no more: the log holds the work and a lease decides who does it."""
    host.of_this_process().advance(UUID(session_id)).result()
