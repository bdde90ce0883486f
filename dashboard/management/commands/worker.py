"""`retinue worker` runs a separate worker."""

import signal
import threading
from concurrent.futures import wait
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from agents_app.runtime.sessions import stream
from agents_app.runtime.worker.worker import process_worker
from dashboard import worker
from dashboard.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Runs sessions, as a Celery worker for REDIS_URL and DATABASE_URL."

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.REDIS_URL:
            raise CommandError(
                "Set REDIS_URL to run a separate worker. Without it, `retinue serve` has its own."
            )
        connection.close()
        stopping = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        stream.use_loop(process_worker().loop)
        worker.start(self._say_ready)
        stopping.wait()
        wait([worker.stop()], worker.HANDOVER_TIMEOUT)

    def _say_ready(self) -> None:
        self.stdout.write(f"Worker {process_worker().name} is ready.")
        self.stdout.flush()
