"""Checks on how agents, tools, guards and delegation rules refer to each other."""

from collections.abc import Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, pairwise

from agents_app.engine.issues import Issue, field_issue, suggestion
from agents_app.engine.policy import patterns
from agents_app.engine.skills import tools as skill_tools
from agents_app.engine.team.builtin_tools import BUILTINS, RUN_CODE
from agents_app.engine.team.spec import (
    DISPATCH,
    EXIT_LOOP,
    FINISH_TASK,
    SEARCH_SKILL,
    TRANSFER,
    AgentSpec,
    BaseTool,
    Guard,
    TeamSpec,
)
from agents_app.engine.team.state_keys import enclosing_for_each

RESERVED = (TRANSFER, FINISH_TASK, EXIT_LOOP, DISPATCH, *skill_tools.NAMES)


def check_references(spec: TeamSpec) -> Iterator[Issue]:
    """Names must be unique and refer to something, and the agents must form a tree."""
    yield from _check_names(spec)
    yield from _check_root(spec)
    yield from _check_parents(spec)
    yield from _check_cycles(spec)
    for agent in spec.agents:
        yield from _check_targets(spec, agent)
        yield from _check_nesting(spec, agent)
        if agent.kind == "parallel":
            yield from _check_output_keys(spec, agent)


def check_policy(spec: TeamSpec) -> Iterator[Issue]:
    """Find guards and delegation rules that could not work, or would do nothing."""
    of_skills = (*skill_tools.NAMES, SEARCH_SKILL)
    names = [*(tool.name for tool in spec.tools), *BUILTINS, *spec.agents_by_name, *of_skills]
    for index, field, detail in _check_guards(spec, spec.guards, names):
        subject = f"The team, guard {index + 1}, {field}:"
        yield Issue("invalid_guard", ("guards", index, field), detail, subject=subject)
    for agent in spec.agents:
        names = [*agent.tools, *filter(None, [agent.tool]), *delegates(spec, agent)]
        names += of_skills if agent.skills else ()
        for index, field, detail in _check_guards(spec, agent.guards, names):
            issue = field_issue(spec, agent, "guards", detail, code="invalid_guard")
            subject = f"{issue.subject} guard {index + 1}, {field}:"
            yield replace(issue, path=(*issue.path, index, field), subject=subject)
        for name, detail in _check_rules(spec, agent):
            issue = field_issue(spec, agent, "delegation", detail, code="invalid_rule")
            yield replace(issue, path=(*issue.path, "rules", name))
        yield from _check_code(spec, agent)


def uses_builtin(spec: TeamSpec, agent: AgentSpec, name: str) -> bool:
    is_named = name in (*agent.tools, agent.tool) and not agent.is_remote
    return is_named and all(tool.name != name for tool in spec.tools)


def _check_code(spec: TeamSpec, agent: AgentSpec) -> Iterator[Issue]:
    is_redacted = any(guard.action == "redact" for guard in (*spec.guards, *agent.guards))
    if is_redacted and uses_builtin(spec, agent, RUN_CODE.name):
        detail = (
            "run_code cannot be used under a guard that redacts, because code reads whole files and can "
            "print or save their text in any form. Give it to an agent that has no such guard."
        )
        yield field_issue(spec, agent, "tool" if agent.tool else "tools", detail, code="code_under_redaction")


def descendants(spec: TeamSpec, name: str) -> list[AgentSpec]:
    """The named agent and every agent that it can run, directly or not."""
    found: dict[str, AgentSpec] = {}
    queue = [name]
    while queue:
        agent = spec.agents_by_name.get(queue.pop())
        if agent and agent.name not in found:
            found[agent.name] = agent
            queue += [*agent.members, *agent.agent_tools]
    return list(found.values())


def delegates(spec: TeamSpec, agent: AgentSpec) -> list[str]:
    """The names of the agents that `agent` can delegate to. Safe on a draft that names missing agents."""
    members = (spec.agents_by_name.get(name) for name in agent.members)
    return [*(member.name for member in members if member and member.is_delegate), *agent.agent_tools]


def _check_names(spec: TeamSpec) -> Iterator[Issue]:
    taken = dict.fromkeys(RESERVED, "a built-in tool")
    items: list[AgentSpec | BaseTool] = [*spec.tools, *spec.agents]
    for item in items:
        is_agent = isinstance(item, AgentSpec)
        if item.name in taken:
            detail = f"it is already the name of {taken[item.name]}."
            yield field_issue(spec, item, "name", detail, code="name_taken")
        elif is_agent and item.name == "user":
            detail = "“user” stands for the person. Choose another name."
            yield field_issue(spec, item, "name", detail, code="name_taken")
        taken.setdefault(item.name, "another agent" if is_agent else "a tool")


def _check_root(spec: TeamSpec) -> Iterator[Issue]:
    root = spec.agents_by_name.get(spec.root)
    if root is None:
        detail = f"there is no agent named “{spec.root}”.{suggestion(spec.root, spec.agents_by_name)}"
        yield Issue("unknown_agent", ("root",), detail, subject="The team, root:")
    elif root.mode and not root.is_remote:
        detail = "the root cannot have a mode, since it has no caller to return to."
        yield field_issue(spec, root, "mode", detail, code="root_has_mode")
    elif parent := spec.parents.get(root.name):
        detail = f"“{root.name}” is the root and cannot be a sub-agent."
        yield field_issue(spec, parent, "sub_agents", detail, code="root_has_parent")


def _check_parents(spec: TeamSpec) -> Iterator[Issue]:
    first_parent: dict[str, AgentSpec] = {}
    for agent in spec.agents:
        for member in agent.members:
            if (other := first_parent.setdefault(member, agent)) is not agent:
                detail = f"“{member}” is already a sub-agent of “{other.name}”. Share it through agent_tools."
                yield field_issue(spec, agent, "sub_agents", detail, code="two_parents")


def _check_cycles(spec: TeamSpec) -> Iterator[Issue]:
    try:
        TopologicalSorter({a.name: [*a.members, *a.agent_tools] for a in spec.agents}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        for name, following in pairwise(cycle):
            agent = spec.agents_by_name[name]
            field = "agent_tools" if following in agent.agent_tools else "sub_agents"
            yield field_issue(
                spec, agent, field, f"it is part of a cycle: {' → '.join(cycle)}.", code="cycle"
            )


def _check_targets(spec: TeamSpec, agent: AgentSpec) -> Iterator[Issue]:
    """Each agent or tool that `agent` names must exist, and be named only once."""
    agents = list(spec.agents_by_name)
    tools = [*(tool.name for tool in spec.tools), *(name for name in BUILTINS if name not in agents)]
    for field, names, noun, known in (
        ("sub_agents", agent.sub_agents, "agent", agents),
        ("agent_tools", agent.agent_tools, "agent", agents),
        ("cases", list(dict.fromkeys(agent.cases.values())), "agent", agents),
        ("default", [agent.default] if agent.default else [], "agent", agents),
        ("tools", [] if agent.is_remote else agent.tools, "tool", [*tools, EXIT_LOOP]),
        ("tool", [agent.tool] if agent.tool else [], "tool", [*tools, EXIT_LOOP]),
    ):
        for position, name in enumerate(names):
            if name not in known:
                detail = f"there is no {noun} named “{name}”.{suggestion(name, known)}"
                yield field_issue(spec, agent, field, detail, code=f"unknown_{noun}")
            elif name in names[:position]:
                yield field_issue(spec, agent, field, f"“{name}” is listed twice.", code="duplicate")
    for name in agent.agent_tools:
        if name in agent.sub_agents:
            detail = f"“{name}” is already one of its sub-agents."
            yield field_issue(spec, agent, "agent_tools", detail, code="duplicate")


def _check_nesting(spec: TeamSpec, agent: AgentSpec) -> Iterator[Issue]:
    if agent.mode == "task" and agent.members:
        detail = "a task agent cannot have sub-agents. Let it call them through agent_tools."
        yield field_issue(spec, agent, "sub_agents", detail, code="task_has_sub_agents")
    parent = spec.parents.get(agent.name)
    if parent and parent.kind == "llm" and parent.mode == "single_turn" and not agent.is_delegate:
        detail = (
            f"it cannot take over the conversation from “{parent.name}”, which answers once. "
            "Make it single_turn or task."
        )
        yield field_issue(spec, agent, "mode", detail, code="cannot_transfer")
    if agent.kind == "tool" and not (parent and parent.is_workflow):
        detail = "a tool step belongs in a workflow."
        yield field_issue(spec, agent, "kind", detail, code="misplaced_tool_step")
    for name in agent.agent_tools:
        if (called := spec.agents_by_name.get(name)) and called.kind == "tool":
            detail = f"“{name}” is a tool step. Attach its tool instead."
            yield field_issue(spec, agent, "agent_tools", detail, code="misplaced_tool_step")


def _check_output_keys(spec: TeamSpec, parallel: AgentSpec) -> Iterator[Issue]:
    """Two branches of a parallel workflow may not write the same state key, unless it is an item's own."""
    scope = enclosing_for_each(spec, parallel)
    branches = [
        {
            a.output_key: a
            for a in descendants(spec, name)
            if a.output_key and enclosing_for_each(spec, a) == scope
        }
        for name in parallel.members
    ]
    for one, other in combinations(branches, 2):
        for key in sorted(one.keys() & other.keys()):
            detail = (
                f"“{one[key].name}” writes “{key}” at the same time, in another branch of “{parallel.name}”."
            )
            yield field_issue(spec, other[key], "output_key", detail, code="shared_output_key")


def _check_rules(spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
    """Yield (delegate's name, detail) for each delegation rule that is wrong."""
    names = delegates(spec, agent)
    for name, rule in agent.delegation.rules.items():
        if name not in names:
            hint = " Make it single_turn or task." if name in agent.members else suggestion(name, names)
            yield name, f"there is a rule for “{name}”, which is not one of its delegates.{hint}"
        elif rule.required and rule.deny:
            yield name, f"“{name}” cannot be both required and denied."
        elif rule.max_steps and (delegate := spec.agents_by_name.get(name)) and delegate.kind != "llm":
            yield name, f"max_steps counts an agent's own model calls, and “{name}” makes none."


def _check_guards(spec: TeamSpec, guards: list[Guard], names: list[str]) -> Iterator[tuple[int, str, str]]:
    """Yield (guard's index, field, detail). `names` are the tools and delegates that a guard may watch."""
    for index, guard in enumerate(guards):
        if error := patterns.check_pattern(guard.matches):
            yield index, "matches", error
        if guard.at != "tool":
            for field in ("tool", "argument"):
                if getattr(guard, field):
                    yield index, field, "only a guard with `at: tool` has this."
        elif guard.tool and guard.tool not in names:
            yield index, "tool", f"there is no “{guard.tool}” to guard.{suggestion(guard.tool, names)}"
        elif (known := _argument_names(spec, guard)) and guard.argument not in ("", *known):
            yield index, "argument", f"“{guard.tool}” has no “{guard.argument}”. It has: {', '.join(known)}."


def _argument_names(spec: TeamSpec, guard: Guard) -> list[str]:
    """The arguments of the guarded tool or delegate. Empty if only the server knows them."""
    if delegate := spec.agents_by_name.get(guard.tool or ""):
        known = delegate.input_schema.get("properties") if delegate.input_schema else {"request": {}}
    else:
        tool = {**BUILTINS, **{each.name: each for each in spec.tools}}.get(guard.tool or "")
        known = tool and tool.parameters.get("properties")
    return list(known) if isinstance(known, dict) else []
