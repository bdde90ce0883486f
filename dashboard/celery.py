"""The Celery application, which wakes workers."""

from celery import Celery

# Celery's Django fix-up would run system checks and close database connections, which our task never uses.
app = Celery("retinue", fixups=[], include=["agents_app.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
