"""Resolving the skill names in a team to versions of those skills."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agents_app import models
from agents_app.adapters.files.issues import Refused
from agents_app.adapters.skills import embedded, trees
from agents_app.engine.issues import InvalidTeam, Issue, field_issue, suggestion
from agents_app.engine.skills import checks as skill_checks
from agents_app.engine.skills.package import Skill
from agents_app.engine.team import checks
from agents_app.engine.team.checks import Report
from agents_app.engine.team.spec import SkillPin, TeamSpec
from agents_app.runtime.skills import registry


@dataclass
class Resolved:
    skills: dict[str, Skill] = field(default_factory=dict)
    issues: list[Issue] = field(default_factory=list)


def resolve(spec: TeamSpec) -> Resolved:
    """Find each skill: the team's embedded copy, else its pinned version, else the registry's latest."""
    resolved, pinned = Resolved(), set()
    if not (spec.skills or spec.used_skills):
        return resolved
    stored = _stored(spec.skills)
    for index, pin in enumerate(spec.skills):
        if pin.name in pinned:
            resolved.issues.append(
                Issue("duplicate", ("skills", index), f"Skill “{pin.name}” is pinned twice.")
            )
        elif pin.name in spec.used_skills and (pin.files or pin.hash):
            pinned.add(pin.name)
            resolved.issues += _resolve_pin(pin, index, stored, resolved.skills)
        elif pin.files:
            message = f"Skill “{pin.name}” is left out, since no agent has it."
            resolved.issues.append(Issue("unused_skill", ("skills", index), message, "warning"))
    unpinned = [name for name in spec.used_skills if name not in pinned]
    resolved.skills |= {
        row.name: registry.latest(row) for row in models.Skill.objects.filter(name__in=unpinned)
    }
    for agent in spec.agents:
        for name in (name for name in agent.skills if name in unpinned and name not in resolved.skills):
            hint = (
                suggestion(name, models.Skill.objects.values_list("name", flat=True)) or " Import it first."
            )
            resolved.issues.append(
                field_issue(
                    spec, agent, "skills", f"there is no skill named “{name}”.{hint}", code="unknown_skill"
                )
            )
    return resolved


def find(pin: SkillPin) -> Skill | None:
    """The version that a pin names or holds, if it can be read here."""
    found: dict[str, Skill] = {}
    return None if list(_resolve_pin(pin, 0, _stored([pin]), found)) else found[pin.name]


def check(document: Any) -> Report:
    """Run the engine's checks of a team, and those that need its skills."""
    report = checks.check(document)
    if report.spec is None:
        return report
    resolved = resolve(report.spec)
    found = [
        *resolved.issues,
        *_check_own_copies(report.spec, resolved.skills),
        *skill_checks.check_skills(report.spec, resolved.skills),
    ]
    return Report(report.spec, [*report.issues, *found])


def load(spec: TeamSpec) -> dict[str, Skill]:
    """Return the team's skills by name. Raises InvalidTeam."""
    resolved = resolve(spec)
    if any(issue.is_error for issue in resolved.issues):
        raise InvalidTeam(resolved.issues)
    return resolved.skills


def pin_all(spec: TeamSpec) -> TeamSpec:
    """Return the team with each skill pinned by hash, storing embedded ones. Raises InvalidTeam."""
    skills = load(spec)
    for pin in spec.skills:
        if pin.files and pin.name in skills:
            registry.adopt(skills[pin.name])
    return with_pins(spec, [SkillPin(name=name, hash=skills[name].hash) for name in sorted(skills)])


def store_embedded(spec: TeamSpec) -> TeamSpec:
    """Like `pin_all`, for a draft with errors: only the embedded skills that can be read are stored."""
    stored = []
    for pin in spec.skills:
        if pin.files and (skill := find(pin)):
            registry.adopt(skill)
            stored.append(SkillPin(name=pin.name, hash=skill.hash))
        else:
            stored.append(pin)
    return with_pins(spec, stored)


def embed_skills(spec: TeamSpec) -> TeamSpec:
    """Return the team with its skills written into it, or pinned if large and stored. Raises InvalidTeam."""
    skills = load(spec)
    large = _stored(
        [SkillPin(name=name, hash=skill.hash) for name, skill in skills.items() if skill.is_large]
    )
    entries = [
        SkillPin(name=name, hash=skill.hash) if (name, skill.hash) in large else embedded.embed(skill)
        for name, skill in sorted(skills.items())
    ]
    return with_pins(spec, entries)


def borrow_missing(spec: TeamSpec, lender: TeamSpec) -> TeamSpec:
    """Return the team with the lender's copy of each skill that cannot be found otherwise."""
    found = resolve(spec).skills
    wanted = {pin.name: pin.hash for pin in spec.skills}
    lent = {
        pin.name: pin
        for pin in lender.skills
        if pin.name not in found and wanted.get(pin.name, pin.hash) == pin.hash
    }
    return with_pins(spec, [*(pin for pin in spec.skills if pin.name not in lent), *lent.values()])


def with_pins(spec: TeamSpec, pins: list[SkillPin]) -> TeamSpec:
    return spec.model_copy(update={"skills": pins})


def _check_own_copies(spec: TeamSpec, skills: dict[str, Skill]) -> Iterator[Issue]:
    """Warn if a team's own copy of a skill, which replaces the registry's, lacks some of what that has."""
    for index, pin in enumerate(spec.skills):
        own, stored = skills.get(pin.name), registry.find(pin.name)
        if not (own and stored and (lost := trees.describe_losses(stored, own))):
            continue
        numbered = models.SkillVersion.objects.filter(hash=own.hash, number__isnull=False)
        if pin.files or not numbered.exists():  # The builder offers an update for an older version.
            message = (
                f"Skill “{pin.name}”: the team's own copy lacks {lost}. "
                "To use the one on the Skills page, take its update in the builder."
            )
            yield Issue("weaker_skill_copy", ("skills", index), message, "warning")


def _stored(pins: list[SkillPin]) -> set[tuple[str, str]]:
    """The name and hash of each of these versions that this server has."""
    versions = models.SkillVersion.objects.filter(hash__in=[pin.hash for pin in pins if pin.hash])
    return set(versions.values_list("skill__name", "hash"))


def _resolve_pin(
    pin: SkillPin, index: int, stored: set[tuple[str, str]], skills: dict[str, Skill]
) -> Iterator[Issue]:
    if pin.files:
        yield from _read_embedded(pin, index, skills)
    elif (pin.name, pin.hash) in stored:
        skills[pin.name] = registry.content(pin.name, pin.hash)
    else:
        message = (
            f"this server does not have that version, {pin.hash}. Export it from the skill's Versions tab on "
            "the server that has it, and import that zip first. Or remove the hash, to take the latest."
        )
        yield Issue(
            "unknown_skill_version", ("skills", index, "hash"), f"Skill “{pin.name}”, hash: {message}"
        )


def _read_embedded(pin: SkillPin, index: int, skills: dict[str, Skill]) -> Iterator[Issue]:
    try:
        skill = embedded.read(pin)
    except Refused as refusal:
        for issue in refusal.issues:
            path = ("skills", index, "files", issue.place.file)
            yield Issue("invalid_skill", path, f"Skill “{pin.name}”, {issue.place}: {issue.message}")
        return
    if skill.name != pin.name:
        yield Issue(
            "invalid_skill",
            ("skills", index, "name"),
            f"Skill “{pin.name}”: its SKILL.md names it “{skill.name}”.",
        )
    else:
        skills[pin.name] = skill
