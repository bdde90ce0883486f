"""Shared tools, MCP servers, and the sessions held on those servers."""

import json
from collections.abc import Mapping
from typing import Any

from django.db import models

from agents_app.models import secrets
from agents_app.models.accounts import Person
from agents_app.models.fields import JSONTextField
from agents_app.models.sessions import Session


class HoldsSecretHeaders(models.Model):
    sealed_headers = models.TextField(blank=True, editable=False)

    class Meta:
        abstract = True

    def secrets_for(self, address: str) -> dict[str, str]:
        """Return the secret headers, which must be for this address's origin. Raises UnreadableSecret."""
        headers: dict[str, str] = json.loads(secrets.unseal(self.sealed_headers, address) or "{}")
        return headers

    def keep_secrets(self, headers: Mapping[str, str], address: str) -> None:
        self.sealed_headers = secrets.seal(json.dumps(dict(headers)), address) if headers else ""


class Tool(HoldsSecretHeaders):
    """A tool that any team can attach. A team takes a copy of `definition`; the secrets stay here."""

    name = models.CharField(max_length=64, unique=True)
    definition = JSONTextField()  # its entry in a team file
    is_limited = models.BooleanField(default=False)  # Only `people` may use it, even if that is nobody.
    people = models.ManyToManyField(Person, blank=True, related_name="tools")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def save(self, **kwargs: Any) -> None:
        self.name = self.definition["name"]
        super().save(**kwargs)


class McpServer(HoldsSecretHeaders):
    """A streamable HTTP server added in the browser. Only the operator's mcp.json can name a command."""

    name = models.CharField(max_length=100, unique=True)
    url = models.CharField(max_length=2000)
    headers = JSONTextField(default=dict)
    secret_headers = JSONTextField(default=list)  # the names only

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class McpListing(models.Model):
    """The tools that an MCP server listed when it was last asked, so that pages need not ask it."""

    server = models.CharField(max_length=200, unique=True)  # a name, since one from mcp.json has no row
    tools = JSONTextField(default=list)  # the server's own names for them

    def __str__(self) -> str:
        return self.server


class McpSession(models.Model):
    """The MCP session in which an HTTP server keeps its state for one of our sessions."""

    # The row outlives a deleted session, until a worker has told the server to close the MCP session.
    session = models.ForeignKey(Session, null=True, on_delete=models.SET_NULL, related_name="mcp_sessions")
    server = models.CharField(max_length=200)
    # The MCP session's id, encrypted. Empty once closed, when the row only records that state was lost.
    sealed = models.TextField(blank=True, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["session", "server"], name="one_mcp_session_per_server")
        ]
        indexes = [models.Index(fields=["session"], condition=~models.Q(sealed=""), name="open_mcp_sessions")]

    def __str__(self) -> str:
        return f"{self.server} in {self.session_id}"
