"""What a model proposes when a user describes a team, or a change to one."""

from django.db import models

from agents_app.models.accounts import Person
from agents_app.models.fields import JSONTextField
from agents_app.models.teams import Team


class Proposal(models.Model):
    """One request and its result. The row is deleted when the proposal is accepted or discarded."""

    class Status(models.TextChoices):
        WORKING = "working"
        READY = "ready"
        FAILED = "failed"
        CANCELLED = "cancelled"

    # None for a new team, which is not created until the proposal is accepted.
    team = models.ForeignKey(Team, null=True, on_delete=models.CASCADE, related_name="proposals")
    owner = models.ForeignKey(Person, null=True, on_delete=models.CASCADE, related_name="proposals")
    request = models.TextField()
    model = models.CharField(max_length=200)
    base = JSONTextField(default=dict)  # the draft that the model was shown

    status = models.CharField(max_length=20, choices=Status, default=Status.WORKING)
    attempt = models.PositiveSmallIntegerField(default=1)
    activity = models.TextField(blank=True)  # what the present attempt is waiting for
    # Renewed while the model works, so that a page can tell when the process that asked it has died.
    heartbeat = models.DateTimeField(auto_now_add=True)
    tokens = models.PositiveBigIntegerField(default=0)
    cost = models.FloatField(null=True, blank=True)  # US dollars; None unless every call's price is known

    document = JSONTextField(default=dict)  # the whole team as proposed
    summary = models.TextField(blank=True)  # in the model's words
    error = models.TextField(blank=True)  # why there is no document
    problems = JSONTextField(default=list)  # what the checks found in the latest answer

    def __str__(self) -> str:
        return self.request
