"""Checks that a team's agents can use the skills that they are given."""

from collections.abc import Iterator, Mapping

from agents_app.engine.issues import Issue, field_issue
from agents_app.engine.skills import descriptions
from agents_app.engine.skills.package import Output, Skill
from agents_app.engine.team.checks.references import delegates
from agents_app.engine.team.spec import (
    ASK_USER,
    DISPATCH,
    RUN_SCRIPT,
    SEARCH_SKILL,
    TRANSFER,
    AgentSpec,
    TeamSpec,
)


def check_skills(spec: TeamSpec, skills: Mapping[str, Skill]) -> Iterator[Issue]:
    """Yield the issues with each agent's skills. `skills` holds only the skills that were found."""
    for agent in spec.agents:
        own = {name: skills[name] for name in agent.skills if name in skills}
        for name in dict.fromkeys(name for name in agent.skills if agent.skills.count(name) > 1):
            yield field_issue(spec, agent, "skills", f"“{name}” is listed twice.")
        for skill in own.values():
            if skill.rules.search and SEARCH_SKILL in (*spec.agents_by_name, *(t.name for t in spec.tools)):
                message = f"“{skill.name}” brings {SEARCH_SKILL}, and the team has its own of that name."
                yield field_issue(spec, agent, "skills", f"{message} Rename that one.")
            if interviews(skill) and not can_ask(spec, agent):
                message = f"“{skill.name}” interviews the user, and a single_turn agent cannot ask."
                yield field_issue(spec, agent, "skills", f"{message} Make it a task or chat agent.")
        for message in _warnings(spec, agent, own):
            yield field_issue(spec, agent, "skills", message, "warning")


def interviews(skill: Skill) -> bool:
    """Whether the skill must ask the user. A checkpoint need not: any agent can draft its fields."""
    return any(phase.collect and not phase.confirm for phase in skill.rules.phases)


def can_ask(spec: TeamSpec, agent: AgentSpec) -> bool:
    """Whether the agent can ask the user. An agent without a mode can if its parent can."""
    for _ in spec.agents:  # A draft may contain a cycle.
        parent = spec.parents.get(agent.name)
        if parent is None:
            is_called = any(agent.name in other.agent_tools for other in spec.agents)
            return not is_called and agent.mode != "single_turn"
        if agent.is_delegate:
            return agent.mode == "task"
        agent = parent
    return True


def _warnings(spec: TeamSpec, agent: AgentSpec, own: Mapping[str, Skill]) -> Iterator[str]:
    callable_ = {*agent.tools, *delegates(spec, agent), RUN_SCRIPT, SEARCH_SKILL, DISPATCH, TRANSFER}
    described = {name: skill.description for name, skill in own.items() if not skill.rules.preload}
    for name, skill in own.items():
        for phase in skill.rules.phases:
            for tool in (tool for tool in phase.tools if tool not in callable_):
                yield f"“{name}” unlocks {tool} in its phase “{phase.name}”, but the agent has no such tool."
        rules = skill.rules
        if rules.preload and len(own) > 1 and (rules.output != Output() or (rules.strict and rules.phases)):
            yield (
                f"“{name}” is preloaded, so its rules also hold when the agent works with another skill. "
                "Give it an agent of its own, or do not preload it."
            )
        if rules.strict and ASK_USER in agent.tools and not agent.is_delegate:
            yield f"“{name}” is strict and brings its own {ASK_USER}, which hides the tool of that name."
        similar = descriptions.overlapping(name, described) if name in described else ()
        for other in (other for other in similar if other > name):
            yield f"“{name}” and “{other}” are described so alike that a model may load either."
