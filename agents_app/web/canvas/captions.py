"""The words on the canvas."""

from collections.abc import Iterator
from typing import NamedTuple

from django.utils.text import capfirst

from agents_app.engine.agents import kinds
from agents_app.engine.team import placeholders
from agents_app.engine.team.builtin_tools import BUILTINS
from agents_app.engine.team.spec import EXIT_LOOP, AgentSpec, TeamSpec
from agents_app.engine.text import as_text, counted, shorten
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
    tools = BUILTINS | {tool.name: tool for tool in spec.tools}
    gated_tools = {name for name, tool in tools.items() if tool.require_confirmation}
    found = {}
    for node in nodes:
        agent, marks = node.agent, list(_marks(node, gated_tools))
        if agent.is_workflow:
            found[agent.name] = _workflow_caption(node, marks)
        else:
            facts = [*_display_name(agent), *_role(spec, node), *marks, *_equipment(agent, gated_tools)]
            found[agent.name] = Caption(agent.name, note=SEPARATOR.join(facts) or _plain_step(node))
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
            title = agent.name
        case "switch":
            title, detail = "Pick one", f" by {agent.state_key or '…'}"
        case "for_each":
            detail = f" of {agent.items or '…'}, {agent.concurrency} at a time"
        case "loop":
            rounds = agent.max_iterations
            title, detail = "Repeat", f", up to {counted(rounds, 'round')}" if rounds else ""
            until = [f"until {agent.until.key} is {as_text(agent.until.equals)}"] if agent.until else []
            marks = [*until, *([f"answers with {agent.result}"] if agent.result else []), *marks]
    if not node.is_in_flow and agent.is_delegate:
        marks = [labels.MODES[str(agent.mode)].label, *marks]
    return Caption(title, detail, SEPARATOR.join(marks))


def _display_name(agent: AgentSpec) -> list[str]:
    """A card is headed by the name that forms and sessions use. A display name that says more follows it."""
    is_respelled = agent.title.casefold().replace(" ", "_") in ("", agent.name.casefold())
    return [] if is_respelled else [agent.title]


def _plain_step(node: Node) -> str:
    """The note of a step that has no setting worth a mark."""
    if description := " ".join(node.agent.description.split()):
        return shorten(description, 80)
    is_item = node.above is not None and node.above.kind == "for_each"
    return "runs for each item" if is_item else labels.STEP_MODES["chat"].label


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
    if agent.require_confirmation or (rule and rule.require_confirmation) or agent.tool in gated_tools:
        yield "needs approval"
    if agent.guards:
        yield counted(len(agent.guards), "guard")
    # A workflow within a workflow has its key drawn on the line that leaves it.
    if agent.output_key and not (agent.is_workflow and node.above and node.above.is_workflow):
        yield f"writes {agent.output_key}"


def _equipment(agent: AgentSpec, gated_tools: set[str]) -> Iterator[str]:
    tools = [name for name in agent.tools if name != EXIT_LOOP]
    gated = len(gated_tools.intersection(tools))
    if len(tools) == 1:
        yield f"{tools[0]}, with approval" if gated else tools[0]
    elif tools:
        yield counted(len(tools), "tool") + (f", {gated} with approval" if gated else "")
    if agent.skills:
        yield counted(len(agent.skills), "skill")
