"""Whether a team's agents can use the skills that they are given."""

from collections.abc import Iterator, Mapping

from agents_app.engine.issues import Issue, field_issue
from agents_app.engine.skills import descriptions
from agents_app.engine.skills.package import Output, Skill
from agents_app.engine.team.checks.references import delegates
from agents_app.engine.team.spec import ASK_USER, DISPATCH, RUN_SCRIPT, TRANSFER, AgentSpec, TeamSpec


def problems(spec: TeamSpec, skills: Mapping[str, Skill]) -> Iterator[Issue]:
    """`skills` holds those that were found."""
    for agent in spec.agents:
        own = {name: skills[name] for name in agent.skills if name in skills}
        for name in dict.fromkeys(name for name in agent.skills if agent.skills.count(name) > 1):
            yield field_issue(spec, agent, "skills", f"“{name}” is listed twice.")
        for skill in own.values():
            if _interviews(skill) and not _can_ask(spec, agent):
                complaint = f"“{skill.name}” interviews the person, and a single_turn agent cannot ask."
                yield field_issue(spec, agent, "skills", f"{complaint} Make it a task or chat agent.")
        for complaint in _advice(spec, agent, own):
            yield field_issue(spec, agent, "skills", complaint, "warning")


def _interviews(skill: Skill) -> bool:
    """At a checkpoint the fields are a draft for the person to approve, which any agent can write."""
    return any(phase.collect and not phase.confirm for phase in skill.rules.phases)


def _can_ask(spec: TeamSpec, agent: AgentSpec) -> bool:
    """One without a mode speaks if whatever it runs in does."""
    for _ in spec.agents:  # A draft may hold a cycle.
        parent = spec.parents.get(agent.name)
        if parent is None:
            is_called = any(agent.name in other.agent_tools for other in spec.agents)
            return not is_called and agent.mode != "single_turn"
        if agent.is_delegate:
            return agent.mode == "task"
        agent = parent
    return True


def _advice(spec: TeamSpec, agent: AgentSpec, own: Mapping[str, Skill]) -> Iterator[str]:
    callable_ = {*agent.tools, *delegates(spec, agent), RUN_SCRIPT, DISPATCH, TRANSFER}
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
        rivals = descriptions.overlapping(name, described) if name in described else ()
        for other in (other for other in rivals if other > name):
            yield f"“{name}” and “{other}” are described so alike that a model may load either."
