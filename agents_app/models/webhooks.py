"""Webhooks, and their deliveries, which are both the outbox and the log."""

import uuid

from django.db import models
from django.utils import timezone

from agents_app.models import secrets
from agents_app.models.fields import JSONTextField
from agents_app.models.sessions import Session
from agents_app.models.teams import Team

MAX_URL_LENGTH = 2_000
_NO_ORIGIN = "webhook"  # A signing secret is sent nowhere, so it outlasts a change of address.


class Webhook(models.Model):
    class Event(models.TextChoices):
        APPROVAL_REQUESTED = "approval.requested", "A call, a step or more spending waits for approval."
        QUESTION_ASKED = "question.asked", "An agent waits for the user’s answer."
        TURN_ENDED = "turn.ended", "A turn has its answer, or was stopped."
        TURN_FAILED = "turn.failed", "A turn has failed."

    url = models.CharField(max_length=MAX_URL_LENGTH)
    # None for a webhook that hears of every team.
    team = models.ForeignKey(Team, null=True, blank=True, on_delete=models.CASCADE, related_name="webhooks")
    events = JSONTextField(default=list)
    is_enabled = models.BooleanField(default=True)
    sealed = models.TextField(editable=False)  # the signing secret
    # The address at which its administrator reached this server, for links where RETINUE_URL is not set.
    site = models.TextField()
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        """Without the path, which is often a secret."""
        return secrets.origin(self.url)

    def secret(self) -> str:
        """Raises UnreadableSecret."""
        return secrets.unseal(self.sealed, _NO_ORIGIN)

    def keep_secret(self, secret: str) -> None:
        self.sealed = secrets.seal(secret, _NO_ORIGIN)


class Delivery(models.Model):
    """One event for one webhook. The row is written together with the event, and sent afterwards."""

    # No constraint: deleting a webhook must not fail an append that has just read it.
    webhook = models.ForeignKey(
        Webhook, on_delete=models.CASCADE, related_name="deliveries", db_constraint=False
    )
    # None for a test.
    session = models.ForeignKey(Session, null=True, on_delete=models.CASCADE, related_name="deliveries")
    uuid = models.UUIDField(default=uuid.uuid4)  # A restore can give a row's id to another row.
    type = models.CharField(max_length=32)
    payload = JSONTextField()
    created = models.DateTimeField(default=timezone.now, db_index=True)

    # When it is next attempted, or None if it never is. A worker that takes it sets this to a time by which
    # its attempt must have ended, so that another worker makes the attempt again if that one dies.
    due = models.DateTimeField(null=True, default=timezone.now)
    failures = models.PositiveSmallIntegerField(default=0)  # since it was written, or last resent
    attempts = JSONTextField(default=list)  # the latest few, each with `time`, `status` and `error`

    class Meta:
        indexes = [
            models.Index(
                fields=["webhook", "due"], condition=models.Q(due__isnull=False), name="deliveries_due"
            )
        ]

    def __str__(self) -> str:
        return self.message_id

    @property
    def message_id(self) -> str:
        """The value of the `webhook-id` header, which is the same in every attempt."""
        return f"msg_{self.uuid.hex}"

    @property
    def status(self) -> str:
        return "pending" if self.due else "failed" if self.failures else "delivered"
