"""Skills that are embedded in a team file. A text file is written as it is, and any other as {base64: …}."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agents_app.adapters.files.issues import FoundTeam, Refused
from agents_app.adapters.skills import reading, sources, trees
from agents_app.engine.files.references import from_base64
from agents_app.engine.issues import Place
from agents_app.engine.skills.package import Skill
from agents_app.engine.team.checks import check
from agents_app.engine.team.spec import SkillPin

Content = str | dict[str, str]


def read(pin: SkillPin) -> Skill:
    """Raises Refused."""
    return reading.read(unpack(pin.files), pin.name).skill


def embed(skill: Skill) -> SkillPin:
    return SkillPin(name=skill.name, hash=skill.hash, files=pack(skill.files))


def embed_from_folder(found: FoundTeam, folder: Path) -> FoundTeam:
    """Embed each skill that the team uses without a pin, from `folder`/skills/NAME/. Raises Refused."""
    skills = folder / "skills"
    return embed_from(
        found, lambda name: sources.from_path(skills / name) if (skills / name).is_dir() else None
    )


def embed_from(found: FoundTeam, files_of: Callable[[str], trees.Tree | None]) -> FoundTeam:
    """Embed each skill that the team uses without a pin, from `files_of` its name. Raises Refused."""
    pins, notes = [], list(found.notes)
    for name in unpinned(found):
        if tree := files_of(name):
            result = trees.find_skills(tree)
            if any(issue.severity == "error" for issue in result.issues):
                raise Refused(result.issues)
            pins.append({"name": name, "files": pack(result.skills[0].skill.files)})
            notes += [*result.issues, *result.skills[0].warnings]
    if not pins:
        return found
    document = {**found.document, "skills": [*found.document.get("skills", []), *pins]}
    return replace(found, document=document, notes=notes)


def unpinned(found: FoundTeam) -> list[str]:
    """The skills that the team uses without a pin. A team that cannot be read uses none."""
    if (spec := check(found.document).spec) is None:
        return []
    return [name for name in spec.used_skills if all(pin.name != name for pin in spec.skills)]


def pack(files: Mapping[str, bytes]) -> dict[str, Content]:
    return {path: packed(data) for path, data in files.items()}


def unpack(files: Mapping[str, Content]) -> dict[str, bytes]:
    """Raises Refused."""
    return {path: _unpacked(path, content) for path, content in files.items()}


def packed(data: bytes) -> Content:
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode()
    return {"base64": b64encode(data).decode()}


def _unpacked(path: str, content: Content) -> bytes:
    if isinstance(content, str):
        return content.encode()
    try:
        return from_base64(content["base64"])
    except (KeyError, ValueError):
        raise Refused.at(Place(path), "A file is text, or {base64: …} with valid Base64.") from None
