"""A preview of an agent's system prompt and tools, built by the same code that a session uses."""

import json
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from django.utils import timezone

from agents_app.engine import prompts
from agents_app.engine.effects import ToolDefinition
from agents_app.engine.policy import guards
from agents_app.engine.team import placeholders, state_keys
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import AgentSpec, TeamSpec
from agents_app.runtime.skills import pins, scripts
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.tools.toolbox import Toolbox


@dataclass(frozen=True)
class ToolPreview:
    name: str
    description: str
    signature: str
    schema: str


@dataclass(frozen=True)
class PromptPreview:
    model: str
    system: str
    tools: list[ToolPreview]
    hook: str | None  # the before_model hook, which may add to the prompt


def preview_prompt(draft: Draft, toolbox: Toolbox, name: str) -> PromptPreview | None:
    """None for an agent that has no model, and for a draft that has errors."""
    spec = draft.spec
    agent = spec.agents_by_name[name]
    if agent.kind != "llm" or draft.report.errors:
        return None
    skills = pins.load(spec)
    team = Team(spec, toolbox.tools, skills=skills, scripts=scripts.rights(skills.values(), toolbox.tools))
    system, tools = prompts.preview(team, name, _values(spec, agent))
    redact = partial(guards.redacted, spec.guards_of(name, "input"))
    shown = [_tool(replace(tool, description=redact(tool.description))) for tool in tools]
    return PromptPreview(spec.model_of(agent), redact(system), shown, agent.hooks.before_model)


def _values(spec: TeamSpec, agent: AgentSpec) -> dict[str, Any]:
    """The starting state and the time. A value that only a session has is described, in angle quotes."""
    values = {**prompts.clock(spec, timezone.now()), **spec.state}
    known = state_keys.known_paths(spec, agent)
    for path in placeholders.paths(agent.instruction):
        key = placeholders.key_of(path, known)
        is_from_session = path in placeholders.BUILT_IN and path.startswith("session.")
        if key and (is_from_session or not placeholders.key_of(path, [*spec.state, "now", "today"])):
            source = known[key].source.removesuffix(".")
            values[path] = f"‹{path}: {source[0].lower()}{source[1:]}›"
    return values


def _tool(tool: ToolDefinition) -> ToolPreview:
    required = tool.parameters.get("required", [])
    names = (name if name in required else f"{name}?" for name in tool.parameters.get("properties", {}))
    schema = json.dumps(tool.parameters, ensure_ascii=False, indent=2)
    return ToolPreview(tool.name, tool.description, ", ".join(names), schema)
