"""The project's app config, which connects Celery and the export of traces at start-up."""

import atexit

from django.apps import AppConfig
from django.conf import settings


class DashboardConfig(AppConfig):
    name = "dashboard"

    def ready(self) -> None:
        from dashboard import celery  # noqa: F401  (the runtime sends wake-ups through the default app)

        if settings.TRACES_URL:
            from agents_app.runtime import traces
            from agents_app.runtime.sessions import projections

            projections.turn_ended.connect(traces.send_soon)
            atexit.register(traces.flush)
