"""How agents and tools refer to each other."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, pairwise

from agents_app.engine.issues import Issue, field_issue, suggestion
from agents_app.engine.policy import patterns
from agents_app.engine.skills import tools as skill_tools
from agents_app.engine.team.builtin_tools import BUILTINS
from agents_app.engine.team.spec import (
    DISPATCH,
    EXIT_LOOP,
    FINISH_TASK,
    TRANSFER,
    AgentSpec,
    BaseTool,
    Guard,
    TeamSpec,
)

RESERVED = (TRANSFER, FINISH_TASK, EXIT_LOOP, DISPATCH, *skill_tools.NAMES)


def check_references(spec: TeamSpec) -> Iterator[Issue]:
    yield from _names(spec)
    yield from _root(spec)
    yield from _parents(spec)
    yield from _cycles(spec)
    for agent in spec.agents:
        yield from _references(spec, agent)
        yield from _nesting(spec, agent)
        if agent.kind == "parallel":
            yield from _shared_output_keys(spec, agent)


def descendants(spec: TeamSpec, name: str) -> list[AgentSpec]:
    """The agent and all that it can set to work."""
    found: dict[str, AgentSpec] = {}
    queue = [name]
    while queue:
        agent = spec.agents_by_name.get(queue.pop())
        if agent and agent.name not in found:
            found[agent.name] = agent
            queue += [*agent.members, *agent.agent_tools]
    return list(found.values())


def _names(spec: TeamSpec) -> Iterator[Issue]:
    taken = dict.fromkeys(RESERVED, "a built-in tool")
    items: list[AgentSpec | BaseTool] = [*spec.tools, *spec.agents]
    for item in items:
        is_agent = isinstance(item, AgentSpec)
        if item.name in taken:
            yield field_issue(spec, item, "name", f"it is already the name of {taken[item.name]}.")
        elif is_agent and item.name == "user":
            yield field_issue(spec, item, "name", "“user” stands for the person. Choose another name.")
        taken.setdefault(item.name, "another agent" if is_agent else "a tool")


def _root(spec: TeamSpec) -> Iterator[Issue]:
    root = spec.agents_by_name.get(spec.root)
    if root is None:
        hint = suggestion(spec.root, spec.agents_by_name)
        yield Issue(("root",), f"The team, root: there is no agent named “{spec.root}”.{hint}")
    elif root.mode and not root.is_remote:
        yield field_issue(
            spec, root, "mode", "the root cannot have a mode, since it has no caller to return to."
        )
    elif parent := spec.parents.get(root.name):
        yield field_issue(spec, parent, "sub_agents", f"“{root.name}” is the root and cannot be a sub-agent.")


def _parents(spec: TeamSpec) -> Iterator[Issue]:
    first_parent: dict[str, AgentSpec] = {}
    for agent in spec.agents:
        for member in agent.members:
            if (other := first_parent.setdefault(member, agent)) is not agent:
                complaint = (
                    f"“{member}” is already a sub-agent of “{other.name}”. Share it through agent_tools."
                )
                yield field_issue(spec, agent, "sub_agents", complaint)


def _cycles(spec: TeamSpec) -> Iterator[Issue]:
    try:
        TopologicalSorter({a.name: [*a.members, *a.agent_tools] for a in spec.agents}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        for name, following in pairwise(cycle):
            agent = spec.agents_by_name[name]
            field = "agent_tools" if following in agent.agent_tools else "sub_agents"
            yield field_issue(spec, agent, field, f"it is part of a cycle: {' → '.join(cycle)}.")


def _references(spec: TeamSpec, agent: AgentSpec) -> Iterator[Issue]:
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
                yield field_issue(
                    spec, agent, field, f"there is no {noun} named “{name}”.{suggestion(name, known)}"
                )
            elif name in names[:position]:
                yield field_issue(spec, agent, field, f"“{name}” is listed twice.")
    for name in agent.agent_tools:
        if name in agent.sub_agents:
            yield field_issue(spec, agent, "agent_tools", f"“{name}” is already one of its sub-agents.")


def _nesting(spec: TeamSpec, agent: AgentSpec) -> Iterator[Issue]:
    if agent.mode == "task" and agent.members:
        complaint = "a task agent cannot have sub-agents. Let it call them through agent_tools."
        yield field_issue(spec, agent, "sub_agents", complaint)
    parent = spec.parents.get(agent.name)
    if parent and parent.kind == "llm" and parent.mode == "single_turn" and not agent.is_delegate:
        complaint = f"it cannot take over the conversation from “{parent.name}”, which answers once."
        yield field_issue(spec, agent, "mode", f"{complaint} Make it single_turn or task.")
    if agent.kind == "tool" and not (parent and parent.is_workflow):
        yield field_issue(spec, agent, "kind", "a tool step belongs in a workflow.")
    for name in agent.agent_tools:
        if (called := spec.agents_by_name.get(name)) and called.kind == "tool":
            yield field_issue(
                spec, agent, "agent_tools", f"“{name}” is a tool step. Attach its tool instead."
            )


def _shared_output_keys(spec: TeamSpec, parallel: AgentSpec) -> Iterator[Issue]:
    branches = [
        {a.output_key: a for a in descendants(spec, name) if a.output_key} for name in parallel.members
    ]
    for one, other in combinations(branches, 2):
        for key in sorted(one.keys() & other.keys()):
            complaint = (
                f"“{one[key].name}” writes “{key}” at the same time, in another branch of “{parallel.name}”."
            )
            yield field_issue(spec, other[key], "output_key", complaint)


def check_policy(spec: TeamSpec) -> Iterator[Issue]:
    names = [*(tool.name for tool in spec.tools), *BUILTINS, *spec.agents_by_name, *skill_tools.NAMES]
    for index, field, complaint in _guards(spec, spec.guards, names):
        yield Issue(("guards", index, field), f"The team, guard {index + 1}, {field}: {complaint}")
    for agent in spec.agents:
        names = [*agent.tools, *filter(None, [agent.tool]), *delegates(spec, agent)]
        names += skill_tools.NAMES if agent.skills else ()
        for index, field, complaint in _guards(spec, agent.guards, names):
            found = field_issue(spec, agent, "guards", f"guard {index + 1}, {field}: {complaint}")
            yield Issue((*found.path, index, field), found.message)
        for name, complaint in _rules(spec, agent):
            found = field_issue(spec, agent, "delegation", complaint)
            yield Issue((*found.path, "rules", name), found.message)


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
