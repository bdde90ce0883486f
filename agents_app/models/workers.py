from django.db import models


class Worker(models.Model):
    """A `retinue worker` process, so that pages can tell when none is alive."""

    name = models.CharField(max_length=200, primary_key=True)
    seen = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
