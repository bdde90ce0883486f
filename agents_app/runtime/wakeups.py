"""Telling a worker that a session has work. One that is lost costs half a second: the sweeper finds it."""

import logging
import queue
import threading
from functools import cache
from uuid import UUID

from celery import current_app

logger = logging.getLogger(__name__)

TASK = "retinue.advance"
EXPIRY = 60  # seconds


def send(session_id: UUID) -> None:
    _outbox().put(session_id)


@cache
def _outbox() -> queue.SimpleQueue[UUID]:
    """Sent from a thread, since a broker that is down must not hold up what is already stored."""
    outbox: queue.SimpleQueue[UUID] = queue.SimpleQueue()
    threading.Thread(target=_deliver, args=[outbox], name="wake-ups", daemon=True).start()
    return outbox


def _deliver(outbox: queue.SimpleQueue[UUID]) -> None:
    while session_id := outbox.get():
        try:
            current_app.send_task(TASK, [str(session_id)], retry=False, expires=EXPIRY, ignore_result=True)
        except Exception as error:
            logger.warning("A wake-up was not sent, so the sweeper will start its session: %s", error)
