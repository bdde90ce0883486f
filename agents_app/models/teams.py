from functools import cached_property
from typing import Any

from django.db import models

from agents_app.engine.spec import TeamSpec
from agents_app.models.fields import JSONTextField


class Team(models.Model):
    name = models.CharField(max_length=200)
    created = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    def latest_version(self) -> "TeamVersion | None":
        return self.versions.order_by("-number").first()


class TeamVersion(models.Model):
    """A frozen team. Sessions run on one of these, so it never changes."""

    team = models.ForeignKey(Team, on_delete=models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    document = JSONTextField()
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "number"], name="one_version_per_number")]

    def __str__(self) -> str:
        return f"{self.document['name']} v{self.number}"

    def save(self, **kwargs: Any) -> None:  # type: ignore[override]
        if not self._state.adding:
            raise TypeError("A team version cannot be changed.")
        super().save(**kwargs)

    @cached_property
    def spec(self) -> TeamSpec:
        return TeamSpec.model_validate(self.document)
