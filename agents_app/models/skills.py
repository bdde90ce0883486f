"""The skill registry: skills, their versions and files, and trigger tests."""

from typing import Any

from django.db import models

from agents_app.models.fields import JSONTextField
from agents_app.models.files import Blob
from agents_app.models.teams import Agent, UndeletedManager


class Skill(models.Model):
    """A named entry in the registry. The skill's content is in its versions."""

    class Status(models.TextChoices):
        DRAFT = "draft"
        APPROVED = "approved"
        DEPRECATED = "deprecated"

    name = models.CharField(max_length=64)
    owner = models.CharField(max_length=200, blank=True)
    status = models.CharField(max_length=20, choices=Status, default=Status.DRAFT)
    loads = models.PositiveBigIntegerField(default=0)

    # Copied from the latest version, so that lists need not read files.
    number = models.PositiveIntegerField(default=0)
    hash = models.CharField(max_length=64)
    description = models.TextField()

    updated = models.DateTimeField(auto_now=True)
    # The row outlives its deletion because teams and past sessions need its versions.
    deleted = models.DateTimeField(null=True, blank=True)

    objects = UndeletedManager["Skill"]()

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(deleted=None), name="one_skill_per_name"
            )
        ]

    def __str__(self) -> str:
        return self.name

    def history(self) -> models.QuerySet["SkillVersion"]:
        """Return the numbered versions, newest first."""
        return self.versions.exclude(number=None).order_by("-number")


class SkillVersion(models.Model):
    """One version of a skill's files. Teams pin it by its hash, so it never changes."""

    skill = models.ForeignKey(Skill, on_delete=models.PROTECT, related_name="versions")
    # None for a copy that came with a team or a recording, and differs from the registry's.
    number = models.PositiveIntegerField(null=True, blank=True)
    hash = models.CharField(max_length=64, db_index=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["skill", "number"], name="one_skill_version_per_number")
        ]

    def __str__(self) -> str:
        return f"{self.skill} {self.label}"

    def save(self, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError("A skill version cannot be changed.")
        super().save(**kwargs)

    @property
    def label(self) -> str:
        return f"v{self.number}" if self.number else "own copy"


class SkillFile(models.Model):
    version = models.ForeignKey(SkillVersion, on_delete=models.CASCADE, related_name="files")
    path = models.CharField(max_length=200)
    blob = models.ForeignKey(Blob, on_delete=models.PROTECT)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "path"], name="one_file_per_path")]

    def __str__(self) -> str:
        return self.path


class TriggerTest(models.Model):
    """Messages that should and should not make a model choose one skill, or one agent."""

    skill = models.OneToOneField(Skill, on_delete=models.CASCADE, null=True, blank=True)
    agent = models.OneToOneField(Agent, on_delete=models.CASCADE, null=True, blank=True)
    should = models.TextField(blank=True)  # a message on each line
    should_not = models.TextField(blank=True)
    model = models.CharField(max_length=200, blank=True)
    chooser = models.CharField(max_length=100, blank=True)  # the agent whose prompt the model gets

    # From the latest run.
    results = JSONTextField(default=list)
    description = models.TextField(blank=True)
    ran = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Trigger test of {self.skill or self.agent}"
