"""Whether any worker is alive."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.db.models.functions import Now

from agents_app.models import Worker
from agents_app.runtime.worker.leases import DURATION


def count() -> int:
    """Without Redis the web process is its own worker."""
    return Worker.objects.filter(seen__gt=Now() - DURATION).count() if settings.REDIS_URL else 1


def beat(name: str) -> None:
    if not Worker.objects.filter(name=name).update(seen=Now()):
        Worker.objects.create(name=name, seen=Now())


def leave(name: str) -> None:
    """Also clears away workers that were killed and could not say so."""
    Worker.objects.filter(Q(name=name) | Q(seen__lt=Now() - timedelta(hours=1))).delete()
