"""Warnings: the team runs, but probably not as its author means it to."""

import re
from collections.abc import Iterator
from functools import cache, partial

from agents_app.engine import coercion, toolset
from agents_app.engine.agents import kinds
from agents_app.engine.issues import Issue, field_issue, suggestion
from agents_app.engine.skills import descriptions
from agents_app.engine.team import placeholders, state_keys
from agents_app.engine.team.builtin_tools import SET_STATE
from agents_app.engine.team.checks.references import descendants
from agents_app.engine.team.checks.tools import check_body
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import EXIT_LOOP, AgentSpec, BaseTool, HttpTool, TeamSpec, transfer_targets
from agents_app.engine.text import to_json

MAX_TOOLS = 128  # in one request to OpenAI
# Two to load skills and their files, and one each for scripts, phases and questions where a skill has those.
MAX_SKILL_TOOLS = 6

_KEY_IN_A_QUERY = re.compile(
    r"[?&]((?:\w+[_-])?(?:api)?(?:key|token|secret|password)|appid)=[^&{]", re.IGNORECASE
)

_Warnings = Iterator[tuple[str, str, str]]  # code, field, detail


def check_warnings(spec: TeamSpec) -> Iterator[Issue]:
    if spec.root not in spec.agents_by_name:
        return
    reachable = {agent.name for agent in descendants(spec, spec.root)}
    in_a_loop = {a.name for loop in spec.agents if loop.kind == "loop" for a in descendants(spec, loop.name)}
    known = cache(partial(state_keys.paths_inside, spec))  # Most agents know the same paths.
    for agent in spec.agents:
        for code, field, detail in (
            *_check_callers(spec, agent),
            *_check_state_keys(agent, known(tuple(state_keys.enclosing_for_each(spec, agent)))),
            *_check_writer(spec, agent),
            *_check_tool_count(spec, agent),
            *_check_position(spec, agent, reachable, in_a_loop),
        ):
            yield field_issue(spec, agent, field, detail, "warning", code=code)
    for tool in spec.tools:
        for code, field, detail in _check_bound_keys(spec, tool):
            yield field_issue(spec, tool, field, detail, "warning", code=code)
        if isinstance(tool, HttpTool):
            for code, field, detail in _check_http_tool(tool):
                yield field_issue(spec, tool, field, detail, "warning", code=code)


def _check_callers(spec: TeamSpec, agent: AgentSpec) -> _Warnings:
    """The agent's mode must suit the way it is called, and its description must let a caller choose it."""
    callers = [other for other in spec.agents if agent.name in other.agent_tools]
    if callers and agent.mode == "task":
        detail = f"“{callers[0].name}” calls it through agent_tools, where it answers once and cannot ask."
        yield "cannot_ask", "mode", detail
    parent = spec.parents.get(agent.name)
    if parent and parent.kind == "llm":
        callers.append(parent)
        if not agent.is_delegate and _is_only_called(spec, parent):
            detail = f"“{parent.name}” is only called through agent_tools, where it cannot hand over."
            yield "cannot_transfer", "mode", f"{detail} Make it single_turn or task."
    if callers and not agent.description.strip():
        yield "no_description", "description", f"without one, “{callers[0].name}” cannot tell when to use it."
    elif callers and descriptions.is_vague(agent.description, minimum=1):
        detail = f"it is too vague for “{callers[0].name}” to tell when to use it."
        yield "vague_description", "description", detail
    for caller in callers:
        choice = {*caller.members, *caller.agent_tools}
        among = {other.name: other.description for other in spec.agents if other.name in choice}
        if similar := next(descriptions.overlapping(agent.name, among), None):
            detail = f"it is so like that of “{similar}” that “{caller.name}” may choose either."
            yield "similar_description", "description", detail


def _is_only_called(spec: TeamSpec, agent: AgentSpec) -> bool:
    is_in_tree = agent.name == spec.root or agent.name in spec.parents
    return not is_in_tree and any(agent.name in other.agent_tools for other in spec.agents)


def _check_state_keys(agent: AgentSpec, known: dict[str, state_keys.KnownPath]) -> _Warnings:
    paths = [
        *(("instruction", path) for path in placeholders.required_keys(agent.instruction)),
        *(("arguments", path) for path in placeholders.required_keys(to_json(agent.arguments))),
        *kinds.get(agent.kind).reads(agent),
    ]
    for field, path in paths:
        if not state_keys.is_known(path, known):
            detail = f"no starting state or output_key sets {{{path}}}.{suggestion(path, known)}"
            yield "unknown_state_key", field, detail


def _check_writer(spec: TeamSpec, agent: AgentSpec) -> _Warnings:
    """The one agent that sets a switch's or a for_each's key must run first, and know every case."""
    field, path = ("state_key", agent.state_key) if agent.state_key else ("items", agent.items)
    if not path or placeholders.key_of(path, spec.state):
        return
    writers = [other for other in spec.agents if placeholders.key_of(path, [other.output_key])]
    if len(writers) != 1:
        return
    [writer] = writers
    if _always_runs_later(spec, writer, agent):
        yield "read_before_set", field, f"“{writer.name}” sets “{writer.output_key}” only after this has run."
    choices = state_keys.known_paths(spec, agent).get(path, state_keys.KnownPath("")).choices
    if choices:
        missing = [case for case in agent.cases if not coercion.match_label(case, choices)]
        why = "its output fields do not allow"
    else:
        missing = [case for case in agent.cases if case.casefold() not in writer.instruction.casefold()]
        missing = missing if len(missing) < len(agent.cases) else []  # It may learn its labels elsewhere.
        why = "its instruction does not mention"
    for case in missing:
        yield "unreachable", "cases", f"“{writer.name}” chooses the branch, but {why} “{case}”."


def _always_runs_later(spec: TeamSpec, agent: AgentSpec, other: AgentSpec) -> bool:
    """Whether the two are in one sequence that no loop repeats, with `agent` after `other`."""
    is_later, seen = False, {other.name}
    while (parent := spec.parents.get(other.name)) and parent.name not in seen:  # A draft may have a cycle.
        if parent.kind == "loop":
            return False
        later = parent.members[parent.members.index(other.name) + 1 :] if parent.kind == "sequential" else []
        is_later = is_later or any(agent in descendants(spec, name) for name in later)
        seen.add((other := parent).name)
    return is_later


def _check_tool_count(spec: TeamSpec, agent: AgentSpec) -> _Warnings:
    parent = spec.parents.get(agent.name)
    related = [*agent.members, *agent.agent_tools, *(parent.members if parent else [])]
    if agent.kind != "llm" or any(name not in spec.agents_by_name for name in related):
        return  # An unknown name is reported as an error, and the tools cannot be counted without it.
    delegations = len(toolset.delegations(Team(spec, {}), agent))
    count = len(agent.tools) + (
        min(delegations, 1) if agent.delegation.style == "dispatcher" else delegations
    )
    if agent.mode == "task" or (not agent.is_delegate and transfer_targets(spec, agent)):
        count += 1  # finish_task, or the transfer
    if agent.skills:
        count += MAX_SKILL_TOOLS
    if count > MAX_TOOLS:
        detail = (
            f"its model is offered {'up to ' if agent.skills else ''}{count} tools, "
            "counting those for delegation, transfer and skills. "
            f"OpenAI refuses more than {MAX_TOOLS}: share them among sub-agents."
        )
        yield "too_many_tools", "tools", detail


def _check_position(spec: TeamSpec, agent: AgentSpec, reachable: set[str], in_a_loop: set[str]) -> _Warnings:
    if agent.name not in reachable:
        yield "unreachable", "name", f"nothing leads to it from “{spec.root}”, so it never runs."
    if agent.name == spec.root and agent.require_confirmation:
        yield "no_effect", "require_confirmation", "the root never waits before it takes up a message."
    for step in agent.sub_agents if agent.kind == "switch" else ():
        if step not in (*agent.cases.values(), agent.default):
            yield "unreachable", "cases", f"no case leads to “{step}”, so it never runs."
    if EXIT_LOOP in agent.tools and agent.name not in in_a_loop:
        yield "no_effect", "tools", f"it has {EXIT_LOOP} but is not inside a loop."


def _check_bound_keys(spec: TeamSpec, tool: BaseTool) -> _Warnings:
    """A value from state is only as trustworthy as whatever may write that key."""
    if not (paths := set(placeholders.paths(to_json(tool.bind))) - placeholders.BUILT_IN.keys()):
        return
    if writer := next((agent for agent in spec.agents if SET_STATE.name in agent.tools), None):
        detail = (
            f"“{writer.name}” has {SET_STATE.name}, so its model can choose the value of {{{min(paths)}}}."
        )
        yield "bound_to_writable_state", "bind", detail


def _check_http_tool(tool: HttpTool) -> _Warnings:
    if found := _KEY_IN_A_QUERY.search(tool.url):
        detail = f"“{found[1]}” looks like a secret, and addresses are shown and exported."
        yield "secret_in_url", "url", f"{detail} Use a secret header."
    if error := check_body(tool):
        yield "invalid_body", "headers", error
