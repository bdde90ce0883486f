"""Importing skills, for the browser, the API and the command line."""

from collections.abc import Iterator
from dataclasses import dataclass

from agents_app import models
from agents_app.adapters.skills import trees
from agents_app.adapters.skills.reading import FoundSkill
from agents_app.engine.issues import Issue, Place
from agents_app.engine.skills import descriptions
from agents_app.engine.skills.package import Skill
from agents_app.models import SkillVersion
from agents_app.runtime.skills import registry

MAX_OVERLAPS_LISTED = 5


@dataclass(frozen=True)
class Imported:
    version: SkillVersion
    is_new: bool
    warnings: list[Issue]


@dataclass(frozen=True)
class Report:
    skills: list[Imported]
    issues: list[Issue]  # about the files and skills that were left out

    @property
    def has_errors(self) -> bool:
        return any(issue.severity == "error" for issue in self.issues)


def import_tree(tree: trees.Tree) -> Report:
    """Import every skill in a tree of files. Raises Refused, with nothing stored."""
    harvest = trees.find_skills(tree, registry.find)
    return Report([import_one(found) for found in harvest.skills], harvest.issues)


def import_one(found: FoundSkill) -> Imported:
    stored = registry.store(found.skill)
    return Imported(stored.version, stored.is_new, [*found.warnings, *overlaps(found.skill)])


def overlaps(skill: Skill) -> Iterator[Issue]:
    """Warn if another skill's description is so similar that a model could confuse the two."""
    if skill.rules.preload:  # A model never has to choose a preloaded skill.
        return
    current = models.Skill.objects.exclude(status=models.Skill.Status.DEPRECATED)
    among = dict(current.values_list("name", "description")) | {skill.name: skill.description}
    if similar := [f"“{name}”" for name in descriptions.overlapping(skill.name, among)]:
        names = ", ".join(similar[:MAX_OVERLAPS_LISTED])
        message = f"It is described so much like {names} that a model may load either."
        yield Issue.in_file(Place(skill.name), message, "warning")
