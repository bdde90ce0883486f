"""Taking skills in: from the browser, the API and the command line alike."""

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
    issues: list[Issue]  # on what was not taken

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.issues)


def import_tree(tree: trees.Tree) -> Report:
    """Raises Refused, and then stores nothing."""
    harvest = trees.find_skills(tree, registry.find)
    return Report([import_one(found) for found in harvest.skills], harvest.issues)


def import_one(found: FoundSkill) -> Imported:
    stored = registry.store(found.skill)
    return Imported(stored.version, stored.is_new, [*found.warnings, *overlaps(found.skill)])


def overlaps(skill: Skill) -> Iterator[Issue]:
    if skill.rules.preload:  # No model chooses it.
        return
    current = models.Skill.objects.exclude(status=models.Skill.Status.DEPRECATED)
    among = dict(current.values_list("name", "description")) | {skill.name: skill.description}
    if rivals := [f"“{name}”" for name in descriptions.overlapping(skill.name, among)]:
        message = f"It is described so much like {', '.join(rivals[:MAX_OVERLAPS_LISTED])} that a model may load either."
        yield Issue.in_file(Place(skill.name), message, "warning")
