import json
from collections.abc import Mapping
from typing import Any

from django.db import models

from agents_app.models import secrets
from agents_app.models.accounts import Person
from agents_app.models.fields import JSONTextField


class HoldsSecretHeaders(models.Model):
    sealed_headers = models.TextField(blank=True, editable=False)

    class Meta:
        abstract = True

    def secrets_for(self, address: str) -> dict[str, str]:
        """The secret headers, if they were entered for that address's origin. Raises UnreadableSecret."""
        headers: dict[str, str] = json.loads(secrets.unseal(self.sealed_headers, address) or "{}")
        return headers

    def keep_secrets(self, headers: Mapping[str, str], address: str) -> None:
        self.sealed_headers = secrets.seal(json.dumps(dict(headers)), address) if headers else ""


class Tool(HoldsSecretHeaders):
    """A tool that any team can attach. A team takes a copy of `definition`; the secrets stay here."""

    name = models.CharField(max_length=64, unique=True)
    definition = JSONTextField()  # its entry in a team file
    is_limited = models.BooleanField(default=False)  # to `people`, who may be nobody
    people = models.ManyToManyField(Person, blank=True, related_name="tools")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def save(self, **kwargs: Any) -> None:
        self.name = self.definition["name"]
        super().save(**kwargs)


class McpServer(HoldsSecretHeaders):
    """A streamable HTTP server added in the browser. Commands come from the operator's mcp.json alone."""

    name = models.CharField(max_length=100, unique=True)
    url = models.CharField(max_length=2000)
    headers = JSONTextField(default=dict)
    secret_headers = JSONTextField(default=list)  # their names

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
