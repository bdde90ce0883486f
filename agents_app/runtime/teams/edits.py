"""Edits to a team document that keep its references consistent. Each changes the document in place."""

from copy import deepcopy
from itertools import count

from agents_app.engine.agents import kinds
from agents_app.engine.agents.kinds import Kind
from agents_app.engine.team.builtin_tools import BUILTINS
from agents_app.engine.team.checks.references import RESERVED, descendants
from agents_app.engine.team.spec import Compaction, TeamSpec, members_of
from agents_app.runtime.teams.documents import Document, same
from agents_app.runtime.teams.positions import Slot as Slot
from agents_app.runtime.teams.positions import can_take, destination, has_no_settings, mode_at
from agents_app.runtime.teams.positions import move_targets as move_targets
from agents_app.runtime.teams.positions import slots as slots

DEFAULT_ROUNDS = 3
MODE_EFFECTS = {
    "chat": "it will talk to the user, and see the conversation",
    "single_turn": "it will answer once, and cannot ask the user",
}


class Refused(Exception):
    """The edit is not possible. The message says why."""


def blank(name: str, model: str) -> Document:
    return {"name": name, "root": "lead", "model": model, "agents": [{"name": "lead"}]}


def entry(document: Document, name: str) -> Document:
    agents: list[Document] = document["agents"]
    return next(agent for agent in agents if agent["name"] == name)


def check_name(document: Document, name: str) -> str | None:
    """Why no further agent can have this name. A guard could not tell an agent from a tool of its name."""
    if any(agent["name"] == name for agent in document["agents"]):
        return f"Another agent is already named “{name}”."
    if name == "user" or name in _tool_names(document):
        return f"“{name}” is taken by {'the person' if name == 'user' else 'a tool'}. Choose another name."
    return None


def add(document: Document, agent: Document, slot: Slot, case: str | None = None) -> None:
    """Add an agent. As a switch's branch it runs in `case`, or for any other value if that is empty."""
    if not can_take(spec := TeamSpec.model_validate(document), slot):
        raise Refused(f"Nothing can be added {slot.where} “{slot.anchor}”.")
    if agent.get("kind") == "loop":
        agent.setdefault("max_iterations", DEFAULT_ROUNDS)
    if agent.get("kind") == "managed":
        agent.setdefault("environment", "remote")
    document["agents"].append(agent)
    _insert(document, spec, agent["name"], slot, case)


def rename(document: Document, old: str, new: str) -> None:
    is_also_a_tool = old in _tool_names(document)  # YAML allows the clash, and the guards are the tool's.
    for each in (document, *document["agents"]):
        _repoint(each, {old: new}, guards=not is_also_a_tool)
    entry(document, old)["name"] = new
    if document["root"] == old:
        document["root"] = new


def remove(document: Document, name: str) -> None:
    """Remove an agent with all that is nested under it."""
    gone, owner = branch(document, name), parent_or_caller(document, name)
    if document["root"] in gone or len(gone) == len(document["agents"]):
        raise Refused("A team needs its lead. Make another agent the lead first, in the team's settings.")
    document["agents"] = [agent for agent in document["agents"] if agent["name"] not in gone]
    for each in (document, *document["agents"]):
        _repoint(each, dict.fromkeys(gone))
    if owner and owner["name"] not in gone:
        _unwrap(document, owner)


def move(document: Document, name: str, slot: Slot, case: str | None = None) -> list[str]:
    """Move an agent with all that is under it, and return a sentence for each setting that it loses."""
    spec = TeamSpec.model_validate(document)
    if slot not in move_targets(spec, name, interviewers=()):
        raise Refused(f"“{name}” cannot go {slot.where} “{slot.anchor}”.")
    owner, target = parent_or_caller(document, name), destination(spec, slot)
    mode = mode_at(spec, spec.agents_by_name[name], target)
    is_same_owner = owner and target.holder and owner["name"] == target.holder.name and not target.wraps
    taken = _detach(document, name, keeps_policy=bool(is_same_owner))
    holder = _insert(document, spec, name, slot, case)
    lost = _set_mode(document, name, mode)
    if owner:
        if holder.get("kind", "llm") == "llm" and (mode or name in holder.get("agent_tools", [])):
            _give_policy(holder, name, taken)
            taken = {"cases": taken.get("cases")}
        lost += _describe_losses(owner["name"], taken)
        _unwrap(document, owner)
    return lost


def shift(document: Document, name: str, by: int) -> None:
    """Swap an agent with the sibling before it (-1) or after it (1)."""
    if can_shift(document, name, by):
        order = siblings(document, name)
        here = order.index(name)
        order[here], order[here + by] = order[here + by], order[here]
        _set_siblings(document, name, order)


def can_shift(document: Document, name: str, by: int) -> bool:
    """Whether the agent has a sibling on that side. A switch's default stays last."""
    default = (parent_or_caller(document, name) or {}).get("default")
    order = [sibling for sibling in siblings(document, name) if sibling != default]
    return name in order and 0 <= order.index(name) + by < len(order)


def duplicate(document: Document, name: str) -> str:
    """Copy an agent with all that is nested under it, and return the copy's name."""
    spec, owner = TeamSpec.model_validate(document), parent_or_caller(document, name)
    names: dict[str, str | None] = {}
    copies = [deepcopy(entry(document, original)) for original in branch(document, name)]
    for copy in copies:
        original = copy["name"]
        copy["name"] = names[original] = free_name(document, original)
        document["agents"].append(copy)
    for copy in copies:
        _repoint(copy, names)
    _copy_guards(document, names)
    new = str(copies[0]["name"])
    if owner is None:
        return new
    if owner.get("kind") == "for_each":  # It has room for one step only.
        _insert(document, spec, new, Slot(name, "after"), None)
        return new
    order = siblings(document, name)
    order.insert(order.index(name) + 1, new)
    _set_siblings(document, name, order)
    if owner.get("kind") == "switch":
        _set_case(owner, new, None)
    if rule := owner.get("delegation", {}).get("rules", {}).get(name):
        _give_policy(owner, new, {"rule": dict(rule)})
    _copy_guards(owner, {name: new})
    return new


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


def change_root(document: Document, name: str) -> list[str]:
    """Let another agent lead, and return a sentence for each setting that it loses.

    The former lead stays in the team, to be moved or removed.
    """
    owner = parent_or_caller(document, name)
    lost = _describe_losses(owner["name"], _detach(document, name)) if owner else []
    document["root"] = name
    return [*_set_mode(document, name, None), *lost]


def with_new_team_settings(document: Document) -> Document:
    """Add what a team that is made in the builder starts with, and a team file must ask for."""
    return {
        **document,
        "compaction": document.get("compaction") or Compaction().model_dump(exclude_defaults=True),
    }


def use_model(document: Document, model: str, replaces: str | None = None) -> None:
    """Put the whole team on one model or, given `replaces`, only the agents that now use that one."""
    if replaces in (None, document.get("model", "")):
        document["model"] = model
    summarisers = filter(None, (owner.get("compaction") for owner in (document, *document["agents"])))
    for user in (*document["agents"], *summarisers):
        if replaces is None:
            user.pop("model", None)
        elif replaces and user.get("model") == replaces:
            user["model"] = model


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
        team["root"] = free_name(document, "trial")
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


def free_name(document: Document, like: str) -> str:
    taken = {*(agent["name"] for agent in document["agents"]), *_tool_names(document)}
    if like not in taken:
        return like
    return next(name for number in count(2) if (name := f"{like[:59]}_{number}") not in taken)


def _tool_names(document: Document) -> set[str]:
    declared = (tool["name"] for tool in document.get("tools", []))
    guarded = (guard.get("tool") for guard in document.get("guards", []))
    agents = {agent["name"] for agent in document["agents"]}  # An agent may hide a built-in tool's name.
    return {*declared, *RESERVED, *((BUILTINS.keys() - agents) & {*used_tools(document), *guarded})}


def _set_siblings(document: Document, name: str, order: list[str]) -> None:
    if owner := parent_or_caller(document, name):
        owner["agent_tools" if name in owner.get("agent_tools", []) else "sub_agents"] = order


def _insert(document: Document, spec: TeamSpec, name: str, slot: Slot, case: str | None) -> Document:
    """Put an agent that has no place yet into a slot of `spec`, and return the agent that now holds it."""
    target = destination(spec, slot)
    holder = entry(document, target.holder.name) if target.holder else None
    if target.wraps or holder is None:
        _substitute(document, holder, slot.anchor, wrapper := free_name(document, "steps"))
        holder = {"name": wrapper, "kind": "sequential", "sub_agents": [slot.anchor]}
        document["agents"].append(holder)
    field = "agent_tools" if target.is_called else "sub_agents"
    present = holder.get(field, []) if target.is_called else _members(holder)
    holder[field] = order = [other for other in present if other != name]  # A branch's case still names it.
    if slot.anchor in order:
        order.insert(order.index(slot.anchor) + (slot.where == "after"), name)
    else:
        order.insert(0 if slot.where == "before" else len(order), name)
    if target.needs_case and target.parent is not spec.parents.get(name):
        _set_case(holder, name, case)
    return holder


def _set_case(switch: Document, name: str, case: str | None) -> None:
    """Without a `case`, the branch's name serves as one, so that the branch can be reached."""
    if case == "":
        switch["default"] = name
        switch.pop("skip_unmatched", None)
    else:
        switch.setdefault("cases", {}).setdefault(name if case is None else case, name)


def _substitute(document: Document, parent: Document | None, old: str, new: str) -> None:
    """Give one agent's place in a workflow, or as the root, to another."""
    if parent:
        _repoint(parent, {old: new})
    else:
        document["root"] = new


def _unwrap(document: Document, workflow: Document) -> None:
    """Replace a sequence by its only step, if that changes nothing about how the team runs."""
    spec, name = TeamSpec.model_validate(document), workflow["name"]
    sequence, parent = spec.agents_by_name[name], spec.parents.get(name)
    if not has_no_settings(sequence) or len(sequence.members) != 1:
        return
    step = spec.agents_by_name.get(sequence.members[0])
    is_named_elsewhere = any(guard.tool == name for guard in spec.guards) or any(
        name in agent.agent_tools for agent in spec.agents
    )
    if step is None or step is sequence or is_named_elsewhere:
        return
    can_lead = not (step.mode or step.is_remote or step.kind == "tool" or step.require_confirmation)
    if parent.is_workflow if parent else name == spec.root and can_lead:
        _substitute(document, entry(document, parent.name) if parent else None, name, step.name)
        document["agents"].remove(workflow)


def _detach(document: Document, name: str, *, keeps_policy: bool = False) -> Document:
    """Take an agent from its owner, and return the rule, guards and cases that the owner had for it."""
    if (owner := parent_or_caller(document, name)) is None:
        return {}
    if keeps_policy:
        _set_siblings(document, name, [other for other in siblings(document, name) if other != name])
        return {}
    cases = [f"“{case}”" for case, step in owner.get("cases", {}).items() if step == name]
    taken = {
        "rule": owner.get("delegation", {}).get("rules", {}).get(name),
        "guards": [dict(guard) for guard in owner.get("guards", []) if guard.get("tool") == name],
        "cases": cases + ["any other value"] * (owner.get("default") == name),
    }
    _repoint(owner, {name: None})
    return taken


def _give_policy(caller: Document, name: str, policy: Document) -> None:
    if policy.get("rule"):
        caller.setdefault("delegation", {}).setdefault("rules", {})[name] = policy["rule"]
    if policy.get("guards"):
        caller.setdefault("guards", []).extend(policy["guards"])


def _copy_guards(owner: Document, names: dict[str, str | None]) -> None:
    """Let the guards that watch an agent watch its copy too."""
    watching = [guard for guard in owner.get("guards", []) if guard.get("tool") in names]
    if watching:
        owner["guards"] += [{**guard, "tool": names[guard["tool"]]} for guard in watching]


def _set_mode(document: Document, name: str, mode: str | None) -> list[str]:
    agent = entry(document, name)
    old, new = agent.get("mode") or "chat", mode or "chat"
    if old == new:
        return []
    agent["mode"] = mode
    return [f"Its mode changes from {old} to {new}: {MODE_EFFECTS[new]}."]


def _describe_losses(owner: str, taken: Document) -> list[str]:
    lost = []
    if rule := taken.get("rule"):
        settings = ", ".join(field if value is True else f"{field}: {value}" for field, value in rule.items())
        lost.append(f"{owner}’s rule for it is removed ({settings}).")
    lost += [
        f"{owner}’s guard on calls to it is removed (“{guard['matches']}”)."
        for guard in taken.get("guards", [])
    ]
    if cases := taken.get("cases"):
        lost.append(f"{owner} no longer has a branch for {' or '.join(cases)}.")
    return lost


def _members(agent: Document) -> list[str]:
    return members_of(agent.get("sub_agents", []), agent.get("cases", {}), agent.get("default"))


def _repoint(agent: Document, names: dict[str, str | None], *, guards: bool = True) -> None:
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
    for guard in list(agent.get("guards", []) if guards else []):
        if guard.get("tool") in names:
            guard["tool"] = names[guard["tool"]]
            if guard["tool"] is None:  # A guard with no tool would watch every call.
                agent["guards"].remove(guard)
