"""Which skills' scripts the operator has allowed, and running one for a model."""

from collections.abc import Iterable, Mapping

from django.conf import settings

from agents_app.adapters.skills import sandbox
from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.effects import ToolRequest, ToolResult
from agents_app.engine.skills.package import ScriptRights, Skill, tidy_path


def is_allowed(skill: Skill) -> bool:
    return not {"*", skill.name, f"{skill.name}@{skill.hash}"}.isdisjoint(settings.SKILL_SCRIPTS)


def rights(skills: Iterable[Skill]) -> ScriptRights:
    allowed = frozenset(skill.name for skill in skills if skill.scripts and is_allowed(skill))
    return ScriptRights(allowed, sandbox.fault() if allowed else None)


async def run(skills: Mapping[str, Skill], granted: ScriptRights, request: ToolRequest) -> ToolResult:
    given = request.arguments
    skill, path = skills[given["skill_name"]], tidy_path(given["file_path"])
    try:
        return ToolResult(
            await sandbox.run(
                skill, path, given.get("args", []), sandbox.Limits(), sandboxed=not granted.unsandboxed
            )
        )
    except ToolError as error:
        return ToolResult(error=str(error))
