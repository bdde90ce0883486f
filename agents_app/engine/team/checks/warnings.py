"""Warnings: the team runs, but probably not as its author means it to."""

import re
from collections.abc import Iterator

from agents_app.engine import toolset
from agents_app.engine.issues import Issue, field_issue, suggestion
from agents_app.engine.skills import descriptions
from agents_app.engine.team import placeholders
from agents_app.engine.team.checks.references import descendants
from agents_app.engine.team.checks.tools import check_body
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import EXIT_LOOP, AgentSpec, HttpTool, TeamSpec, transfer_targets
from agents_app.engine.text import to_json

MAX_TOOLS = 128  # in one request to OpenAI
# Two to load skills and their files, and one each for scripts, phases and questions where a skill has those.
MAX_SKILL_TOOLS = 5

_KEY_IN_A_QUERY = re.compile(
    r"[?&]((?:\w+[_-])?(?:api)?(?:key|token|secret|password)|appid)=[^&{]", re.IGNORECASE
)


def check_warnings(spec: TeamSpec) -> Iterator[Issue]:
    if spec.root not in spec.agents_by_name:
        return
    reachable = {agent.name for agent in descendants(spec, spec.root)}
    in_a_loop = {a.name for loop in spec.agents if loop.kind == "loop" for a in descendants(spec, loop.name)}
    for agent in spec.agents:
        complaints = [*_on_callers(spec, agent), *_on_state(spec, agent), *_on_tool_count(spec, agent)]
        if agent.name not in reachable:
            complaints.append(("name", f"nothing leads to it from “{spec.root}”, so it never runs."))
        if agent.name == spec.root and agent.require_confirmation:
            complaints.append(("require_confirmation", "the root never waits before it takes up a message."))
        if EXIT_LOOP in agent.tools and agent.name not in in_a_loop:
            complaints.append(("tools", f"it has {EXIT_LOOP} but is not inside a loop."))
        for field, complaint in complaints:
            yield field_issue(spec, agent, field, complaint, "warning")
    for tool in spec.tools:
        if isinstance(tool, HttpTool) and (found := _KEY_IN_A_QUERY.search(tool.url)):
            complaint = f"“{found[1]}” looks like a secret, and addresses are shown and exported."
            yield field_issue(spec, tool, "url", f"{complaint} Use a secret header.", "warning")
        if isinstance(tool, HttpTool) and (fault := check_body(tool)):
            yield field_issue(spec, tool, "headers", fault, "warning")


def known_keys(spec: TeamSpec) -> list[str]:
    """The state keys that the team itself sets."""
    written = (agent.output_key for agent in spec.agents if agent.output_key)
    return list(dict.fromkeys([*spec.state, *written, "now"]))


def _on_callers(spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
    callers = [other for other in spec.agents if agent.name in other.agent_tools]
    if callers and agent.mode == "task":
        yield (
            "mode",
            f"“{callers[0].name}” calls it through agent_tools, where it answers once and cannot ask.",
        )
    parent = spec.parents.get(agent.name)
    if parent and parent.kind == "llm":
        callers.append(parent)
        if not agent.is_delegate and _is_only_called(spec, parent):
            complaint = f"“{parent.name}” is only called through agent_tools, where it cannot hand over."
            yield "mode", f"{complaint} Make it single_turn or task."
    if callers and not agent.description.strip():
        yield "description", f"without one, “{callers[0].name}” cannot tell when to use it."
    elif callers and descriptions.is_vague(agent.description, minimum=1):
        yield "description", f"it is too vague for “{callers[0].name}” to tell when to use it."
    for caller in callers:
        choice = {*caller.members, *caller.agent_tools}
        among = {other.name: other.description for other in spec.agents if other.name in choice}
        if rival := next(descriptions.overlapping(agent.name, among), None):
            yield "description", f"it is so like that of “{rival}” that “{caller.name}” may choose either."


def _is_only_called(spec: TeamSpec, agent: AgentSpec) -> bool:
    is_placed = agent.name == spec.root or agent.name in spec.parents
    return not is_placed and any(agent.name in other.agent_tools for other in spec.agents)


def _on_tool_count(spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
    parent = spec.parents.get(agent.name)
    related = [*agent.members, *agent.agent_tools, *(parent.members if parent else [])]
    if agent.kind != "llm" or any(name not in spec.agents_by_name for name in related):
        return  # A name that leads nowhere is an error of its own.
    delegations = len(toolset.delegations(Team(spec, {}), agent))
    count = len(agent.tools) + (
        min(delegations, 1) if agent.delegation.style == "dispatcher" else delegations
    )
    if agent.mode == "task" or (not agent.is_delegate and transfer_targets(spec, agent)):
        count += 1  # finish_task, or the transfer
    if agent.skills:
        count += MAX_SKILL_TOOLS
    if count > MAX_TOOLS:
        offered = f"{'up to ' if agent.skills else ''}{count} tools"
        complaint = f"its model is offered {offered}, counting those for delegation, transfer and skills."
        yield "tools", f"{complaint} OpenAI refuses more than {MAX_TOOLS}: share them among sub-agents."


def _on_state(spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
    known = known_keys(spec)
    for field, keys in (
        ("instruction", placeholders.required_keys(agent.instruction)),
        ("arguments", placeholders.required_keys(to_json(agent.arguments))),
        ("state_key", [agent.state_key] if agent.state_key else []),
    ):
        for key in keys:
            if key not in known:
                yield field, f"no starting state or output_key sets {{{key}}}.{suggestion(key, known)}"
