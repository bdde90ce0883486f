"""The words on the canvas."""

from collections.abc import Iterator, Sized
from typing import NamedTuple

from django.template.defaultfilters import pluralize
from django.utils.text import capfirst

from agents_app.engine.agents import kinds
from agents_app.engine.team import placeholders
from agents_app.engine.team.spec import EXIT_LOOP, AgentSpec, TeamSpec
from agents_app.engine.text import as_text
from agents_app.web import labels
from agents_app.web.canvas.tree import Node

OTHERWISE = "anything else"
SEPARATOR = " · "


class Caption(NamedTuple):
    title: str
    detail: str = ""  # continues a workflow's title, as in “Repeat, up to 3 rounds”
    note: str = ""  # a line of its own

    def beside(self, role: str) -> str:
        """What there is to add where the agent's name and its role are already shown."""
        facts = [self.title + self.detail if self.detail else "", *self.note.split(SEPARATOR)]
        return SEPARATOR.join(fact for fact in facts if fact and fact != role)


def captions(spec: TeamSpec, nodes: list[Node]) -> dict[str, Caption]:
    gated_tools = {tool.name for tool in spec.tools if tool.require_confirmation}
    found = {}
    for node in nodes:
        agent, marks = node.agent, list(_marks(node, gated_tools))
        if agent.is_workflow:
            found[agent.name] = _workflow_caption(node, marks)
        else:
            facts = [*_role(spec, node), *marks, *_equipment(agent)]
            note = SEPARATOR.join(facts) or spec.model_of(agent) or "step"
            found[agent.name] = Caption(agent.title or agent.name, note=note)
    return found


def cases(switch: AgentSpec, step: str) -> str:
    """The values that lead a switch to one of its steps."""
    values = [case for case, name in switch.cases.items() if name == step]
    return ", ".join([*values, *([OTHERWISE] if switch.default == step else [])])


def add_label(anchor: AgentSpec, where: str) -> str:
    """The name of the control that adds an agent before, after or inside another."""
    if where != "inside":
        return f"Add {where} {anchor.name}"
    nouns = {"switch": "branch", "parallel": "lane"}
    return f"Add a {nouns.get(anchor.kind, 'step') if anchor.is_workflow else 'delegate'} to {anchor.name}"


def _workflow_caption(node: Node, marks: list[str]) -> Caption:
    agent = node.agent
    title, detail = capfirst(kinds.get(agent.kind).label), ""
    match agent.kind:
        case "sequential":
            title = agent.title or agent.name
        case "switch":
            title, detail = "Pick one", f" by {agent.state_key or '…'}"
        case "for_each":
            detail = f" of {agent.items or '…'}, {agent.concurrency} at a time"
        case "loop":
            rounds = agent.max_iterations
            title, detail = "Repeat", f", up to {rounds} round{pluralize(rounds)}" if rounds else ""
            until = [f"until {agent.until.key} is {as_text(agent.until.equals)}"] if agent.until else []
            marks = [*until, *([f"answers with {agent.result}"] if agent.result else []), *marks]
    if not node.is_in_flow and agent.is_delegate:
        marks = [labels.MODES[str(agent.mode)].label, *marks]
    return Caption(title, detail, SEPARATOR.join(marks))


def _role(spec: TeamSpec, node: Node) -> Iterator[str]:
    agent = node.agent
    if agent.kind != "llm":
        yield f"runs {agent.tool}" if agent.tool else kinds.get(agent.kind).label
    elif not (node.above and node.above.is_workflow) or agent.is_delegate:
        yield labels.role(spec, agent)
    elif node.children:
        yield "leads"
    if agent.output_key and node.above and _has_switch_on(spec, node.above, agent.output_key):
        yield "picks a branch"
    if EXIT_LOOP in agent.tools:
        yield "may end the loop"


def _has_switch_on(spec: TeamSpec, workflow: AgentSpec, key: str) -> bool:
    steps = (spec.agents_by_name.get(name) for name in workflow.members)
    return any(step and step.state_key and placeholders.key_of(step.state_key, [key]) for step in steps)


def _marks(node: Node, gated_tools: set[str]) -> Iterator[str]:
    agent = node.agent
    rule = node.above.delegation.rules.get(agent.name) if node.above else None
    if rule and rule.deny:
        yield "denied"
    if rule and rule.required:
        yield "required"
    has_gated_tool = not gated_tools.isdisjoint([*agent.tools, agent.tool])
    if agent.require_confirmation or (rule and rule.require_confirmation) or has_gated_tool:
        yield "needs approval"
    if agent.guards:
        yield _count(agent.guards, "guard")
    # The key of a workflow's step is drawn on the line that leaves it.
    if agent.output_key and not (node.above and node.above.is_workflow):
        yield f"writes {agent.output_key}"


def _equipment(agent: AgentSpec) -> Iterator[str]:
    if tools := [name for name in agent.tools if name != EXIT_LOOP]:
        yield tools[0] if len(tools) == 1 else _count(tools, "tool")
    if agent.skills:
        yield _count(agent.skills, "skill")


def _count(items: Sized, noun: str) -> str:
    return f"{len(items)} {noun}{pluralize(len(items))}"
