"""Exporting a team as a file with its skills embedded."""

from typing import Any

from agents_app.adapters.files.teams import write_team
from agents_app.adapters.files.text import MAX_BYTES
from agents_app.adapters.skills import embedded
from agents_app.engine.team.spec import SkillPin, TeamSpec
from agents_app.runtime.skills import pins


def team_file(spec: TeamSpec) -> str:
    """Return YAML that can be imported. A skill that would make it too large to import is only pinned."""
    document, left_out = _embed_what_fits(spec)
    notes = (
        f"# The skill {name} is too large for this file. Export and import it by itself.\n"
        for name in left_out
    )
    return "".join(notes) + write_team(document)


def team_document(spec: TeamSpec) -> dict[str, Any]:
    return _embed_what_fits(spec)[0]


def _embed_what_fits(spec: TeamSpec) -> tuple[dict[str, Any], list[str]]:
    """Embed skills, smallest first. Return the document and the names of those that did not fit."""
    skills = pins.resolve(spec).skills  # A draft may name one that is missing.
    if not skills:
        return spec.document(), []
    entries = {pin.name: pin for pin in spec.skills}
    entries |= {name: SkillPin(name=name, hash=skill.hash) for name, skill in skills.items()}

    def document() -> dict[str, Any]:
        return pins.with_pins(spec, [entries[name] for name in sorted(entries)]).document()

    room, left_out = MAX_BYTES - _size(document()) - 200 * len(skills), []
    for skill in sorted(skills.values(), key=lambda skill: skill.size):
        pin = embedded.embed(skill) if skill.size < room else None
        if pin and (size := _size({"skills": [pin.model_dump()]})) < room:
            entries[skill.name], room = pin, room - size
        else:
            left_out.append(skill.name)
    return document(), left_out


def _size(document: dict[str, Any]) -> int:
    return len(write_team(document).encode())
