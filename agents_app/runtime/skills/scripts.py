"""Deciding which skills' scripts the operator has allowed, and running one for a model."""

from collections.abc import Container, Iterable

from django.conf import settings

from agents_app.adapters.tools import sandbox
from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.effects import ToolRequest, ToolResult
from agents_app.engine.skills.package import ScriptRights, Skill, normalize_path
from agents_app.engine.team.builtin_tools import RUN_CODE
from agents_app.engine.team.resolved import Team


def is_allowed(skill: Skill) -> bool:
    return not {"*", skill.name, f"{skill.name}@{skill.hash}"}.isdisjoint(settings.SKILL_SCRIPTS)


def rights(skills: Iterable[Skill], tools: Container[str]) -> ScriptRights:
    """What the operator allows a team with these skills and tools."""
    allowed = frozenset(skill.name for skill in skills if skill.scripts and is_allowed(skill))
    has_code = RUN_CODE.name in tools and bool(settings.CODE_PYTHON)
    return ScriptRights(allowed, sandbox.unavailable_reason() if allowed or has_code else None, has_code)


async def run(team: Team, request: ToolRequest) -> ToolResult:
    name, path = request.arguments["skill_name"], normalize_path(request.arguments["file_path"])
    arguments, sandboxed = request.arguments.get("args", []), not team.scripts.unsandboxed
    try:
        ran = await sandbox.run_script(
            team.skills[name], path, arguments, sandbox.Limits(), sandboxed=sandboxed
        )
    except ToolError as error:
        return ToolResult(error=str(error))
    return ToolResult(ran.output)
