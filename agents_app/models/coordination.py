"""Short-lived rows through which processes coordinate. Backups leave them out."""

from django.db import models


class Worker(models.Model):
    """The heartbeat of a worker or a server on PostgreSQL. See `runtime/worker/heartbeats.py`."""

    name = models.CharField(max_length=200, primary_key=True)
    seen = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class Throttle(models.Model):
    """The pause that all workers observe after a model has answered with a rate limit."""

    model = models.CharField(max_length=200, primary_key=True)  # a connection's name or a model string
    paused_until = models.DateTimeField()
    answered = models.DateTimeField(null=True)  # roughly when the model last answered any worker

    def __str__(self) -> str:
        return self.model


class CallSlot(models.Model):
    """A call to a connection that has a concurrency cap. Those with the lowest ids run, and others wait."""

    connection = models.CharField(max_length=100, db_index=True)
    token = models.UUIDField(unique=True)
    expires = models.DateTimeField()  # so that a killed worker's slots are freed

    def __str__(self) -> str:
        return f"{self.connection} {self.token}"
