"""The addresses and keys with which Retinue reaches models and remote agents."""

from collections.abc import Collection

from django.db import models

from agents_app.engine.text import to_json
from agents_app.models.fields import JSONTextField
from agents_app.models.teams import Agent, DraftStep, TeamVersion


class Connection(models.Model):
    """A model at a provider, under a name that teams use in place of a LiteLLM model string."""

    name = models.CharField(max_length=100, unique=True)
    provider = models.CharField(max_length=40)
    model = models.CharField(max_length=200)
    address = models.CharField(max_length=500, blank=True)  # empty for the provider's default
    sealed_key = models.TextField(blank=True, editable=False)
    parameters = JSONTextField(default=dict, editable=False)
    timeout = models.PositiveIntegerField(null=True, blank=True)  # seconds without any data
    input_price = models.FloatField(null=True, blank=True)  # US dollars for a million tokens
    output_price = models.FloatField(null=True, blank=True)
    cache_read_price = models.FloatField(null=True, blank=True)
    cache_write_price = models.FloatField(null=True, blank=True)
    context_size = models.PositiveIntegerField(null=True, blank=True)
    max_concurrent_calls = models.PositiveIntegerField(null=True, blank=True)  # over all sessions and workers
    fallback = models.ForeignKey("self", null=True, blank=True, on_delete=models.SET_NULL, related_name="+")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class RemoteKey(models.Model):
    """The key for the A2A agent at one address. No team, event or export contains it."""

    address = models.CharField(max_length=500, unique=True)
    header = models.CharField(max_length=100, blank=True)  # empty for a bearer token
    sealed = models.TextField(editable=False)

    def __str__(self) -> str:
        return self.address

    @classmethod
    def release(cls, addresses: Collection[str]) -> None:
        """Remove the keys of these addresses, except those that a draft, a version or an undo still needs."""
        holders = [
            (Agent.objects.all(), "settings"),
            (TeamVersion.objects.exclude(number=None), "document"),
            (DraftStep.objects.all(), "snapshot"),
        ]
        for key in cls.objects.filter(address__in=addresses):
            field = to_json({"url": key.address})[1:-1]
            if not any(
                rows.filter(team__deleted=None, **{f"{column}__contains": field}).exists()
                for rows, column in holders
            ):
                key.delete()
