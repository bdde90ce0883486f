from django.db import models


class Worker(models.Model):
    """The heartbeat of a worker or a server on PostgreSQL: see `runtime/worker/presence.py`."""

    name = models.CharField(max_length=200, primary_key=True)
    seen = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
