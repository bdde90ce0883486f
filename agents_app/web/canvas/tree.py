"""A team as a tree, for the canvas and the outline. Safe on a draft with cycles or missing agents."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from agents_app.engine.team.spec import AgentSpec, TeamSpec


@dataclass
class Node:
    agent: AgentSpec
    above: AgentSpec | None = None
    depth: int = 0
    children: list["Node"] = field(default_factory=list)

    @property
    def is_in_flow(self) -> bool:
        """Whether work passes through the agent, as opposed to another agent turning to it."""
        return self.above is None or self.above.is_workflow

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all below it, each before its children."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)


def forest(spec: TeamSpec) -> list[Node]:
    """The root's tree, then those of the agents that nothing leads to. Each agent appears once."""
    unplaced = dict(spec.agents_by_name)

    def grow(top: AgentSpec) -> Node:
        tree = Node(top)
        for node in tree.walk():
            # An agent that is only ever called hangs under its first caller.
            called = [name for name in node.agent.agent_tools if name not in spec.parents]
            names = [*node.agent.members, *called]
            node.children = [
                Node(unplaced.pop(name), node.agent, node.depth + 1) for name in names if name in unplaced
            ]
        return tree

    tops = sorted(spec.agents_by_name, key=lambda name: (name != spec.root, name in spec.callers))
    return [grow(unplaced.pop(name)) for name in tops if name in unplaced]
