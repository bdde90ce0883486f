"""Importing skills, for the browser, the API and the command line."""

import math
import time
from collections.abc import Container, Iterator
from dataclasses import dataclass

from agents_app import models
from agents_app.adapters.skills import trees
from agents_app.adapters.skills.reading import FoundSkill
from agents_app.engine.issues import Issue, Place
from agents_app.engine.skills import descriptions
from agents_app.engine.skills.package import Skill
from agents_app.models import SkillVersion
from agents_app.runtime.skills import indexing, registry

MAX_OVERLAPS_LISTED = 5
WAIT = 20.0  # seconds that a request reads documents for, so that it can report the unreadable ones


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


def import_tree(tree: trees.Tree, wait: float = WAIT) -> Report:
    """Import every skill in a tree of files. Raises Refused, with nothing stored."""
    harvest = trees.find_skills(tree, registry.find)
    deadline = time.monotonic() + wait
    return Report([import_one(each, deadline - time.monotonic()) for each in harvest.skills], harvest.issues)


def import_beside_team(tree: trees.Tree, team_skills: Container[str]) -> Report:
    """Import the skills in a team's folder, apart from those that come with the team. Raises Refused."""
    harvest = trees.find_skills(tree, registry.find)
    others = [import_one(each, math.inf) for each in harvest.skills if each.skill.name not in team_skills]
    # The notes would call the team's own files left out.
    return Report(others, [issue for issue in harvest.issues if issue.severity != "note"])


def import_one(found: FoundSkill, wait: float = WAIT) -> Imported:
    """Store a skill, and index its documents for up to `wait` seconds. A worker indexes the rest."""
    stored = registry.store(found.skill)
    warnings = [*found.warnings, *overlaps(found.skill), *check_documents(found.skill, wait)]
    return Imported(stored.version, stored.is_new, warnings)


def check_documents(skill: Skill, wait: float) -> Iterator[Issue]:
    """Index the skill's documents for up to `wait` seconds, and name those that cannot be read."""
    if not skill.documents:
        return
    index = indexing.finish(skill, wait)
    for problem in index.problems:
        yield Issue.in_file(Place(problem["path"]), problem["message"], "warning")
    if not index.finished:
        message = "Its documents are still being indexed. Its page will name any that cannot be read."
        yield Issue.in_file(Place(skill.name), message, "note")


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
