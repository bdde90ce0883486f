"""The teams that ship with Retinue."""

from hashlib import sha256
from pathlib import Path
from typing import Any

from django.db import transaction

from agents_app.adapters.files import evals
from agents_app.adapters.scripted import EXAMPLES
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import canonical
from agents_app.models import LoadedExample, Skill, Team
from agents_app.runtime.evals import sets
from agents_app.runtime.skills import pins, registry
from agents_app.runtime.teams import repository
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.teams.imports import read_path
from agents_app.runtime.tools import catalog

FIRST = ["travel-planner", "support-desk", "weather-desk"]  # the ones to try first
STARTERS = ["router", "pipeline", "fan-out", "review-loop", "supervisor"]

# For each example that has changed since a release: the team digests and skill hashes that were shipped.
SUPERSEDED = {
    "docs-pipeline": {"85a1247c2c2260de854c", "fea95ad18c11488d1400", "7b9892bd60e281fd4cc2"},
    "office-assistant": {"82abc7934c7c117169ad", "b29bd3d5966cc99daad3", "e8822f9cc03afd1c52f3"},
    "research-brief": {"bc01bf88753c5ebe78ff"},
    "support-desk": {"7ef20382e3fcb0ac273c"},
    "writer-and-critic": {"d30dba528b6932fcac8e"},
}


def documents() -> list[dict[str, Any]]:
    return [read_path(path).document for path in _files()]


def starters() -> dict[str, dict[str, Any]]:
    """The patterns that a new team can start from. They name no model, and are not loaded as teams."""
    return {name: read_path(EXAMPLES / "starters" / f"{name}.yaml").document for name in STARTERS}


@transaction.atomic
def load_once() -> None:
    """Add the examples that this database has not had yet, and update those that nobody has changed.

    A user's own team of the same name is left alone, and a deleted example does not come back.
    """
    for path in reversed(_files()):  # The list shows the newest team first.
        is_new = LoadedExample.objects.get_or_create(name=path.parent.name)[1]
        if is_new:
            document = read_path(path).document
            if not Team.objects.filter(name=document["name"]).exists():
                _add_evals(repository.store(document).team, path.parent)
        elif superseded := SUPERSEDED.get(path.parent.name):
            _update(read_path(path).document, superseded)
    # Earlier releases did not share a team's own tool if an example's had its name.
    for _, version in repository.with_latest(Team.objects.order_by("pk")):
        catalog.replace_examples(map(catalog.parse, version.document.get("tools", []) if version else []))


def _add_evals(team: Team, folder: Path) -> None:
    for path in folder.glob("evals.yaml"):
        file = evals.from_path(path).check()
        sets.create(team, file.name, file.cases)


def _update(document: dict[str, Any], superseded: set[str]) -> None:
    """Add a new version to each skill and team whose versions so far were all shipped by Retinue."""
    skills = pins.load(TeamSpec.model_validate(document))
    for row in Skill.objects.filter(name__in=skills):
        if set(row.history().values_list("hash", flat=True)) <= superseded:
            registry.store(skills[row.name])
    team = Team.objects.filter(name=document["name"]).first()
    if team is None or team.source or not Draft(team).equals(team.latest_version()):
        return
    # A skill that the example has gained is not stored yet. One that it had may have been deleted.
    gained = {name: skills[name] for name in skills.keys() - Draft(team).spec.used_skills}
    has_shipped_skills = all((registry.find(name) or gained.get(name)) == skills[name] for name in skills)
    if has_shipped_skills and all(_digest(version.document) in superseded for version in team.history()):
        repository.store(document)


def _digest(document: dict[str, Any]) -> str:
    return sha256(canonical(document).encode()).hexdigest()[:20]


def _files() -> list[Path]:
    first = [EXAMPLES / name / "team.yaml" for name in FIRST]
    return first + sorted(set(EXAMPLES.glob("*/team.yaml")) - set(first))
