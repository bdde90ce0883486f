"""What processes tell each other about their calls to models. None of it is worth keeping in a backup."""

from django.db import models


class Worker(models.Model):
    """The heartbeat of a worker or a server on PostgreSQL: see `runtime/worker/presence.py`."""

    name = models.CharField(max_length=200, primary_key=True)
    seen = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class Throttle(models.Model):
    """A model that has answered with a rate limit."""

    model = models.CharField(max_length=200, primary_key=True)  # a connection's name or a model string
    paused_until = models.DateTimeField()
    answered = models.DateTimeField(null=True)  # about when it last served any worker

    def __str__(self) -> str:
        return self.model


class CallSlot(models.Model):
    """A call to a connection with a cap. Those with the lowest ids run, and the others wait."""

    connection = models.CharField(max_length=100, db_index=True)
    token = models.UUIDField(unique=True)
    expires = models.DateTimeField()  # so that a killed worker's slots come free

    def __str__(self) -> str:
        return f"{self.connection} {self.token}"
