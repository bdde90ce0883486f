from django.db import models

from agents_app.models.fields import JSONTextField
from agents_app.models.teams import Team


class Agent(models.Model):
    """One agent of a team's draft."""

    class Kind(models.TextChoices):
        LLM = "llm"
        SEQUENTIAL = "sequential"
        PARALLEL = "parallel"
        LOOP = "loop"
        SWITCH = "switch"
        TOOL = "tool"
        MANAGED = "managed"
        A2A = "a2a"

    class Mode(models.TextChoices):
        CHAT = "chat"
        TASK = "task"
        SINGLE_TURN = "single_turn"

    team = models.ForeignKey(Team, on_delete=models.CASCADE, related_name="agents")
    position = models.PositiveIntegerField()
    name = models.CharField(max_length=64)
    title = models.CharField(max_length=200, blank=True)
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.LLM)
    mode = models.CharField(max_length=20, choices=Mode, blank=True)
    description = models.TextField(blank=True)
    model = models.CharField(max_length=200, blank=True)
    instruction = models.TextField(blank=True)
    # Its other fields in a team file. They name agents and tools, since a draft may name a missing one.
    settings = JSONTextField(default=dict)

    # Fields that its present kind has no use for. They come back if the kind does.
    shelved = JSONTextField(default=dict)
    # By field, what was typed there but does not fit it, and why.
    unapplied = JSONTextField(default=dict)

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["team", "name"], name="one_agent_per_name")]

    def __str__(self) -> str:
        return self.name
