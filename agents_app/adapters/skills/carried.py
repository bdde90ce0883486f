"""The skills that a team file brings along: written into it, or in skills/NAME/ beside it."""

from dataclasses import replace
from pathlib import Path

from agents_app.adapters.files.findings import FoundTeam, Refused
from agents_app.adapters.skills import inline, reading, sources, trees
from agents_app.engine.skills.package import Skill
from agents_app.engine.team.checks import check
from agents_app.engine.team.spec import SkillPin


def read(pin: SkillPin) -> Skill:
    """Raises Refused."""
    return reading.read(inline.unpack(pin.files), pin.name).skill


def carrying(skill: Skill) -> SkillPin:
    return SkillPin(name=skill.name, hash=skill.hash, files=inline.pack(skill.files))


def with_those_beside(found: FoundTeam, folder: Path) -> FoundTeam:
    """Writes in each skill that the team neither pins nor carries, if `folder` has it. Raises Refused."""
    if (spec := check(found.document).spec) is None:
        return found
    pins, notes = [], list(found.notes)
    for name in spec.used_skills:
        if all(pin.name != name for pin in spec.skills) and (path := folder / "skills" / name).is_dir():
            harvest = trees.harvest(sources.from_path(path))
            if any(finding.severity == "error" for finding in harvest.issues):
                raise Refused(harvest.issues)
            pins.append({"name": name, "files": inline.pack(harvest.skills[0].skill.files)})
            notes += [*harvest.issues, *harvest.skills[0].warnings]
    if not pins:
        return found
    document = {**found.document, "skills": [*found.document.get("skills", []), *pins]}
    return replace(found, document=document, notes=notes)
