"""Edits to a team document that keep its references consistent. Each changes the document in place."""

from copy import deepcopy
from itertools import count

from agents_app.engine.agents import kinds
from agents_app.engine.agents.kinds import Kind
from agents_app.engine.team.checks.references import descendants
from agents_app.engine.team.spec import TeamSpec
from agents_app.runtime.teams.drafts import Document, same

DEFAULT_ROUNDS = 3


class Refused(Exception):
    """The edit is not possible. The message says why."""


def blank(name: str, model: str) -> Document:
    return {"name": name, "root": "lead", "model": model, "agents": [{"name": "lead"}]}


def entry(document: Document, name: str) -> Document:
    agents: list[Document] = document["agents"]
    return next(agent for agent in agents if agent["name"] == name)


def add(document: Document, agent: Document, parent: str) -> None:
    if agent.get("kind") == "loop":
        agent.setdefault("max_iterations", DEFAULT_ROUNDS)
    if agent.get("kind") == "managed":
        agent.setdefault("environment", "remote")
    document["agents"].append(agent)
    _attach(document, agent["name"], parent)


def rename(document: Document, old: str, new: str) -> None:
    for each in (document, *document["agents"]):
        _repoint(each, {old: new})
    entry(document, old)["name"] = new
    if document["root"] == old:
        document["root"] = new


def remove(document: Document, name: str) -> None:
    """Remove an agent with all that is nested under it."""
    gone = branch(document, name)
    if document["root"] in gone or len(gone) == len(document["agents"]):
        raise Refused("A team needs its lead. Make another agent the lead first, in the team's settings.")
    document["agents"] = [agent for agent in document["agents"] if agent["name"] not in gone]
    for each in (document, *document["agents"]):
        _repoint(each, dict.fromkeys(gone))


def move(document: Document, name: str, parent: str) -> None:
    if parent not in possible_parents(document, name):
        raise Refused(f"“{name}” cannot go under “{parent}”.")
    if name in _members(entry(document, parent)):
        return  # Detaching and attaching the agent again would drop its delegation rule.
    if owner := parent_or_caller(document, name):
        _repoint(owner, {name: None})
    _attach(document, name, parent)


def shift(document: Document, name: str, by: int) -> None:
    """Swap an agent with the sibling before it (-1) or after it (1)."""
    order = siblings(document, name)
    here = order.index(name)
    if 0 <= here + by < len(order):
        order[here], order[here + by] = order[here + by], order[here]
        _set_siblings(document, name, order)


def duplicate(document: Document, name: str) -> str:
    """Copy an agent with all that is nested under it, and return the copy's name."""
    order = siblings(document, name)
    names: dict[str, str | None] = {}
    copies = [deepcopy(entry(document, original)) for original in branch(document, name)]
    for copy in copies:
        original = copy["name"]
        copy["name"] = names[original] = _free_name(document, original)
        document["agents"].append(copy)
    for copy in copies:
        _repoint(copy, names)
    order.insert(order.index(name) + 1, copies[0]["name"])
    _set_siblings(document, name, order)
    return str(copies[0]["name"])


def change_kind(agent: Document, kind: Kind, shelved: Document) -> Document:
    """Change an agent's kind, and return the fields that the new kind does not use.

    Pass them as `shelved` next time, so that changing the kind back restores them.
    """
    fields = {**shelved, **agent, "kind": kind}
    if kind == "loop":
        fields.setdefault("max_iterations", DEFAULT_ROUNDS)
    agent.clear()
    agent.update({field: value for field, value in fields.items() if field in kinds.get(kind).fields})
    return {field: value for field, value in fields.items() if field not in agent}


def change_root(document: Document, name: str) -> None:
    """Let another agent lead. The former lead stays in the team, to be moved or removed."""
    if owner := parent_or_caller(document, name):
        _repoint(owner, {name: None})
    entry(document, name).pop("mode", None)
    document["root"] = name


def use_model(document: Document, model: str) -> None:
    """Put the whole team on one model."""
    document["model"] = model
    for agent in document["agents"]:
        agent.pop("model", None)


def declare_tools(document: Document, shared: dict[str, Document], *, formerly_used: set[str]) -> None:
    """Copy in the shared tools that agents now name, and drop the copies that they no longer do.

    An unused copy that differs from the shared tool is kept, because it exists nowhere else.
    """
    used = used_tools(document)
    unused = formerly_used - set(used)
    tools = [
        tool
        for tool in document.get("tools", [])
        if not (tool["name"] in unused and same(tool, shared.get(tool["name"])))
    ]
    declared = {tool["name"] for tool in tools}
    document["tools"] = [*tools, *(shared[name] for name in used if name in shared and name not in declared)]


def used_tools(document: Document) -> list[str]:
    named = (name for agent in document["agents"] for name in [*agent.get("tools", []), agent.get("tool")])
    return list(dict.fromkeys(filter(None, named)))


def alone(document: Document, name: str) -> Document:
    """A team of one agent and its descendants, for trying the agent without its callers."""
    needed = {agent.name for agent in descendants(TeamSpec.model_validate(document), name)}
    team = {**document, "root": name, "agents": [a for a in document["agents"] if a["name"] in needed]}
    agent = entry(team, name)
    agent.pop("input_schema", None)  # The user types the request as plain text.
    if agent.get("mode") in ("task", "single_turn") or agent.get("kind") == "tool":
        # The root can have no mode, but the only step of a workflow behaves as it would for a caller.
        team["root"] = _free_name(document, "trial")
        team["agents"].append({"name": team["root"], "kind": "sequential", "sub_agents": [name]})
    else:
        agent.pop("mode", None)
    team["tools"] = [tool for tool in team.get("tools", []) if tool["name"] in used_tools(team)]
    present = (None, *needed, *used_tools(team))
    team["guards"] = [guard for guard in team.get("guards", []) if guard.get("tool") in present]
    return team


def branch(document: Document, name: str) -> list[str]:
    """The agent's name, followed by the names of all agents nested under it."""
    agents = {agent["name"]: agent for agent in document["agents"]}
    found = [name]
    for current in found:
        found += [member for member in _members(agents[current]) if member in agents and member not in found]
    return found


def parent_or_caller(document: Document, name: str) -> Document | None:
    """An agent's parent or, failing that, the first agent that calls it."""
    parents = [agent for agent in document["agents"] if name in _members(agent)]
    callers = [agent for agent in document["agents"] if name in agent.get("agent_tools", [])]
    return next(iter(parents + callers), None)


def siblings(document: Document, name: str) -> list[str]:
    """The names in the list that holds this agent, in order and including its own."""
    owner = parent_or_caller(document, name)
    if owner is None:
        return [name]
    return list(owner["agent_tools"]) if name in owner.get("agent_tools", []) else _members(owner)


def possible_parents(document: Document, name: str) -> list[str]:
    if name == document["root"]:
        return []
    below = {agent.name for agent in descendants(TeamSpec.model_validate(document), name)}
    is_tool_step = entry(document, name).get("kind") == "tool"
    parent_kinds = [
        each
        for each, kind in kinds.by_name().items()
        if (kind.is_workflow if is_tool_step else "sub_agents" in kind.fields)
    ]
    return [
        a["name"]
        for a in document["agents"]
        if a["name"] not in below and a.get("kind", "llm") in parent_kinds
    ]


def _set_siblings(document: Document, name: str, order: list[str]) -> None:
    if owner := parent_or_caller(document, name):
        owner["agent_tools" if name in owner.get("agent_tools", []) else "sub_agents"] = order


def _attach(document: Document, name: str, parent: str) -> None:
    owner = entry(document, parent)
    field = "sub_agents"
    if owner.get("mode") == "task" and owner.get("kind", "llm") == "llm":
        field = "agent_tools"  # A task agent may have no sub-agents, but it may call others.
        entry(document, name).pop("mode", None)
    owner[field] = list(dict.fromkeys([*owner.get(field, []), name]))


def _members(agent: Document) -> list[str]:
    named = [*agent.get("sub_agents", []), *agent.get("cases", {}).values(), agent.get("default")]
    return list(dict.fromkeys(filter(None, named)))


def _repoint(agent: Document, names: dict[str, str | None]) -> None:
    """Make the references of an agent or the team follow `names`, where None drops the reference."""
    for field in ("sub_agents", "agent_tools"):
        if field in agent:
            agent[field] = [new for old in agent[field] if (new := names.get(old, old))]
    if "cases" in agent:
        agent["cases"] = {case: new for case, old in agent["cases"].items() if (new := names.get(old, old))}
    if agent.get("default"):
        agent["default"] = names.get(agent["default"], agent["default"])
    if rules := agent.get("delegation", {}).get("rules"):
        agent["delegation"]["rules"] = {
            new: rule for old, rule in rules.items() if (new := names.get(old, old))
        }
    for guard in list(agent.get("guards", [])):
        if guard.get("tool") in names:
            guard["tool"] = names[guard["tool"]]
            if guard["tool"] is None:  # A guard with no tool would watch every call.
                agent["guards"].remove(guard)


def _free_name(document: Document, like: str) -> str:
    taken = {item["name"] for item in [*document["agents"], *document.get("tools", [])]}
    if like not in taken:
        return like
    return next(name for number in count(2) if (name := f"{like[:59]}_{number}") not in taken)
