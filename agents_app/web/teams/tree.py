"""A team as a tree, for the outline and the map. Safe on a draft with cycles or missing agents."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from agents_app.engine.team.spec import AgentSpec, TeamSpec

Link = Literal["transfer", "delegation", "step"]


@dataclass
class Node:
    agent: AgentSpec
    link: Link | None = None  # how the node above reaches it
    children: list["Node"] = field(default_factory=list)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def forest(spec: TeamSpec) -> list[Node]:
    """The root's tree, then those of the agents that nothing leads to. Each agent appears once."""
    unplaced = dict(spec.agents_by_name)

    def grow(agent: AgentSpec, link: Link | None = None) -> Node:
        # An agent that is only ever called hangs under its first caller.
        called = [name for name in agent.agent_tools if name not in spec.parents]
        below = [unplaced.pop(name) for name in [*agent.members, *called] if name in unplaced]
        return Node(agent, link, [grow(child, _link(agent, child)) for child in below])

    held = {name for agent in spec.agents for name in [*agent.members, *agent.agent_tools]}
    tops = sorted(spec.agents_by_name, key=lambda name: (name != spec.root, name in held))
    return [grow(unplaced.pop(name)) for name in tops if name in unplaced]


def _link(above: AgentSpec, agent: AgentSpec) -> Link:
    if above.is_workflow:
        return "step"
    return "delegation" if agent.is_delegate or agent.name not in above.members else "transfer"
