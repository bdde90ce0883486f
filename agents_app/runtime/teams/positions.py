"""The positions in a team at which an agent can be added, and to which one can be moved.

Checking the whole team for each position would take too long during a drag, so `move_targets` applies the
rules that a move can break. A property test holds it to the checks.
"""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple, get_args

from agents_app.engine.agents import kinds
from agents_app.engine.skills.checks import can_ask
from agents_app.engine.team.checks.references import descendants
from agents_app.engine.team.spec import AgentSpec, Mode, TeamSpec

MAX_AGENTS = 200

# Before and after a branch or a lane are steps within it. Beside it is another, which comes just before it.
Where = Literal["before", "after", "inside", "beside"]
WHERE: tuple[Where, ...] = get_args(Where)


class Slot(NamedTuple):
    """A position in a team, written as `after:planner`."""

    anchor: str
    where: Where

    def __str__(self) -> str:
        return f"{self.where}:{self.anchor}"

    @classmethod
    def parse(cls, text: str) -> "Slot":
        """Raises ValueError."""
        prefix, _, anchor = text.partition(":")
        for where in WHERE:
            if where == prefix and anchor:
                return cls(anchor, where)
        raise ValueError(f"“{text}” is not a position in a team.")


class Destination(NamedTuple):
    """What an agent becomes in a slot."""

    holder: AgentSpec | None  # its parent or caller; with `wraps` the anchor's parent, or None for the root
    wraps: bool = False  # it and the anchor become the steps of a new sequence
    is_called: bool = False  # it joins the holder's agent_tools

    @property
    def parent(self) -> AgentSpec | None:
        """The agent that will hold it, unless that is a new sequence."""
        return None if self.wraps else self.holder

    @property
    def caller(self) -> AgentSpec | None:
        """The LLM agent that will delegate or hand over to it. None if it will be a workflow's step."""
        return self.parent if self.parent and not self.parent.is_workflow else None

    @property
    def needs_case(self) -> bool:
        return bool(self.parent and self.parent.kind == "switch")


def destination(spec: TeamSpec, slot: Slot) -> Destination:
    anchor = spec.agents_by_name[slot.anchor]
    if slot.where == "inside":
        # A task agent may have no sub-agents, but it may call others.
        return Destination(anchor, is_called=anchor.kind == "llm" and anchor.mode == "task")
    if slot.where == "beside":
        return Destination(spec.parents[anchor.name])
    holder = None if anchor.name == spec.root else spec.callers.get(anchor.name)
    if holder and (not holder.is_workflow or holder.kind in ("sequential", "loop")):
        return Destination(holder, is_called=anchor.name not in holder.members)
    return Destination(anchor) if has_no_settings(anchor) else Destination(holder, wraps=True)


def has_no_settings(agent: AgentSpec) -> bool:
    """Whether the agent is a sequence that is nothing more than its steps, as wrapping makes them."""
    return agent.kind == "sequential" and (
        agent.model_dump(exclude_defaults=True).keys() <= {"name", "kind", "sub_agents"}
    )


def can_take(spec: TeamSpec, slot: Slot) -> bool:
    """Whether the slot exists in this team."""
    if (anchor := spec.agents_by_name.get(slot.anchor)) is None:
        return False
    if slot.where == "beside":
        parent = spec.parents.get(anchor.name)
        return parent is not None and parent.kind in ("switch", "parallel") and anchor.name != spec.root
    if slot.where != "inside":
        return anchor.name == spec.root or anchor.name in spec.callers
    return "sub_agents" in kinds.get(anchor.kind).fields and not (
        anchor.kind == "for_each" and anchor.members
    )


def slots(spec: TeamSpec) -> list[Slot]:
    """Where an agent can be added."""
    return [slot for slot, target in _all(spec) if len(spec.agents) + 1 + target.wraps <= MAX_AGENTS]


def move_targets(spec: TeamSpec, name: str, interviewers: Collection[str] | None = None) -> list[Slot]:
    """Where an agent can be dropped without making the team invalid, apart from where it already is.

    `interviewers` are the agents with a skill that must ask the user. By default, any skill is taken to.
    """
    agent, owner = spec.agents_by_name[name], spec.callers.get(name)
    if name == spec.root or (owner and is_needed_by(owner, name)):
        return []
    below = descendants(spec, name)
    closed, lanes = _beside_other_writers(spec, name, {each.output_key for each in below} - {""})
    closed |= {each.name for each in below}
    must_ask = any(
        each.skills if interviewers is None else each.name in interviewers for each in _sharing(spec, agent)
    )

    def fits(slot: Slot, target: Destination) -> bool:
        is_within = slot.where in ("inside", "beside")
        anchor = target.holder.name if is_within and target.holder else slot.anchor
        if anchor in closed or (is_within and anchor in lanes):
            return False
        if target.wraps and len(spec.agents) >= MAX_AGENTS:
            return False
        if owner and target.parent is owner:
            return target.is_called == (name not in owner.members) and _reorders(owner, name, slot)
        mode = mode_at(spec, agent, target)
        if target.caller and (agent.kind == "tool" or name in target.caller.agent_tools):
            return False
        if mode == "single_turn" and agent.kind == "llm" and len(_sharing(spec, agent)) > 1:
            return False  # Its sub-agents could no longer take over.
        inherits = mode in (None, "chat") and (target.holder is None or can_ask(spec, target.holder))
        return not must_ask or (not target.is_called and (mode == "task" or inherits))

    return [slot for slot, target in _all(spec) if fits(slot, target)]


def is_needed_by(owner: AgentSpec, name: str) -> bool:
    """Whether a workflow would be left with no step, or a switch with no case."""
    return owner.is_workflow and (owner.members == [name] or set(owner.cases.values()) == {name})


def mode_at(spec: TeamSpec, agent: AgentSpec, target: Destination) -> Mode | None:
    """The agent's mode, unless that does not apply at the destination."""
    if not target.caller or target.caller is spec.callers.get(agent.name):
        return agent.mode
    if target.is_called:
        return "single_turn"
    was_only_called = agent.name in spec.callers and agent.name not in spec.parents
    if not agent.is_delegate and (was_only_called or target.caller.mode == "single_turn"):
        return "single_turn"
    return agent.mode


def _all(spec: TeamSpec) -> Iterator[tuple[Slot, Destination]]:
    for agent in spec.agents:
        for where in WHERE:
            if can_take(spec, slot := Slot(agent.name, where)):
                yield slot, destination(spec, slot)


def _reorders(owner: AgentSpec, name: str, slot: Slot) -> bool:
    """Whether a slot among an agent's own siblings is anywhere but where it is."""
    if name == owner.default:
        return False  # A switch's default is always last.
    members = [member for member in owner.members if member != owner.default]
    order = members if name in members else owner.agent_tools
    if slot.anchor in order:
        position = order.index(slot.anchor) + (slot.where == "after")
    else:
        position = 0 if slot.where == "before" else len(order)
    return position - order.index(name) not in (0, 1)


def _sharing(spec: TeamSpec, agent: AgentSpec) -> list[AgentSpec]:
    """The agent, and those under it that share its conversation."""
    found = {agent.name: agent}
    queue = [agent]
    for current in queue:
        for name in current.members:
            if name not in found and (member := spec.agents_by_name.get(name)) and not member.is_delegate:
                queue.append(found.setdefault(name, member))
    return queue


def _beside_other_writers(spec: TeamSpec, moved: str, keys: set[str]) -> tuple[set[str], set[str]]:
    """The agents that run alongside another writer of `keys`, and the parallels that have such a writer."""
    agents: set[str] = set()
    parallels: set[str] = set()
    if not keys:
        return agents, parallels
    owner = spec.callers.get(moved)

    def reach(name: str) -> set[str]:
        """The agents that `name` runs, once the moved agent has left its owner."""
        found, queue = set[str](), [name]
        while queue:
            if (each := spec.agents_by_name.get(queue.pop())) and each.name not in found:
                found.add(each.name)
                queue += [n for n in (*each.members, *each.agent_tools) if n != moved or each is not owner]
        return found

    for parallel in (agent for agent in spec.agents if agent.kind == "parallel"):
        lanes = {name: reach(name) for name in parallel.members if name != moved}
        writing = {
            name
            for name, lane in lanes.items()
            if any(spec.agents_by_name[each].output_key in keys for each in lane)
        }
        if writing:
            parallels.add(parallel.name)
            agents.update(*(lane for name, lane in lanes.items() if writing - {name}))
    return agents, parallels
