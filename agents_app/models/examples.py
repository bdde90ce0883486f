from django.db import models


class LoadedExample(models.Model):
    """An example that was offered once. It is not loaded again, whatever became of its team."""

    name = models.CharField(max_length=200, unique=True)

    def __str__(self) -> str:
        return self.name
