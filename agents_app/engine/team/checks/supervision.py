"""Policy and guards that could not work, or would do nothing."""

from collections.abc import Iterator

from agents_app.engine.issues import Problem, suggestion
from agents_app.engine.policy import patterns
from agents_app.engine.skills import tools as skill_tools
from agents_app.engine.team.builtin_tools import BUILTINS
from agents_app.engine.team.checks.blame import blame
from agents_app.engine.team.spec import AgentSpec, Guard, TeamSpec


def problems(spec: TeamSpec) -> Iterator[Problem]:
    names = [*(tool.name for tool in spec.tools), *BUILTINS, *spec.agents_by_name, *skill_tools.NAMES]
    for index, field, complaint in _guards(spec, spec.guards, names):
        yield Problem(("guards", index, field), f"The team, guard {index + 1}, {field}: {complaint}")
    for agent in spec.agents:
        names = [*agent.tools, *filter(None, [agent.tool]), *delegates(spec, agent)]
        names += skill_tools.NAMES if agent.skills else ()
        for index, field, complaint in _guards(spec, agent.guards, names):
            found = blame(spec, agent, "guards", f"guard {index + 1}, {field}: {complaint}")
            yield Problem((*found.path, index, field), found.message)
        for name, complaint in _rules(spec, agent):
            found = blame(spec, agent, "delegation", complaint)
            yield Problem((*found.path, "rules", name), found.message)


def delegates(spec: TeamSpec, agent: AgentSpec) -> list[str]:
    members = (spec.agents_by_name.get(name) for name in agent.members)
    return [*(member.name for member in members if member and member.is_delegate), *agent.agent_tools]


def _rules(spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
    names = delegates(spec, agent)
    for name, rule in agent.delegation.rules.items():
        if name not in names:
            hint = " Make it single_turn or task." if name in agent.members else suggestion(name, names)
            yield name, f"there is a rule for “{name}”, which is not one of its delegates.{hint}"
        elif rule.required and rule.deny:
            yield name, f"“{name}” cannot be both required and denied."
        elif rule.max_steps and (delegate := spec.agents_by_name.get(name)) and delegate.kind != "llm":
            yield name, f"max_steps counts an agent's own model calls, and “{name}” makes none."


def _guards(spec: TeamSpec, guards: list[Guard], names: list[str]) -> Iterator[tuple[int, str, str]]:
    for index, guard in enumerate(guards):
        if fault := patterns.check_pattern(guard.matches):
            yield index, "matches", fault
        if guard.at != "tool":
            for field in ("tool", "argument"):
                if getattr(guard, field):
                    yield index, field, "only a guard with `at: tool` has this."
        elif guard.tool and guard.tool not in names:
            yield index, "tool", f"there is no “{guard.tool}” to guard.{suggestion(guard.tool, names)}"
        elif (known := _arguments(spec, guard)) and guard.argument not in ("", *known):
            yield index, "argument", f"“{guard.tool}” has no “{guard.argument}”. It has: {', '.join(known)}."


def _arguments(spec: TeamSpec, guard: Guard) -> list[str]:
    """Empty where only the server knows them."""
    if delegate := spec.agents_by_name.get(guard.tool or ""):
        known = delegate.input_schema.get("properties") if delegate.input_schema else {"request": {}}
    else:
        tool = {**BUILTINS, **{each.name: each for each in spec.tools}}.get(guard.tool or "")
        known = tool and tool.parameters.get("properties")
    return list(known) if isinstance(known, dict) else []
