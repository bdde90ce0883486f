"""Sending Celery tasks. Each only says that the database has work, and a sweep makes up for a lost one."""

import functools
import logging
import queue
import threading

from celery import current_app

logger = logging.getLogger(__name__)

EXPIRY = 60  # seconds

_Task = tuple[str, tuple[str, ...]]  # a name and arguments


def send(task: str, *arguments: str) -> None:
    _queue().put((task, arguments))


@functools.cache
def _queue() -> queue.SimpleQueue[_Task]:
    """Start the thread that sends wake-ups, so that a broker that is down cannot block a command."""
    tasks: queue.SimpleQueue[_Task] = queue.SimpleQueue()
    threading.Thread(target=_send_all, args=[tasks], name="wake-ups", daemon=True).start()
    return tasks


def _send_all(tasks: queue.SimpleQueue[_Task]) -> None:
    while True:
        task, arguments = tasks.get()
        try:
            current_app.send_task(task, list(arguments), retry=False, expires=EXPIRY, ignore_result=True)
        except Exception as error:
            logger.warning("A wake-up was not sent, so the next sweep will start its work: %s", error)
