"""What an agent is sent in its place in a team, worked out from the team file alone.

This follows how the engine starts a frame. The tests hold it against what simulated runs really send.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from django.utils.text import capfirst, get_text_list

from agents_app.engine.agents.workflows import routes_request
from agents_app.engine.output_schemas import for_input
from agents_app.engine.team import placeholders
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import AgentSpec, Mode, Rule, TeamSpec

NO_RULE = Rule()
MEMORIES = {"session": "in this session", "user": "in all of this user’s sessions"}


@dataclass(frozen=True)
class Input:
    """A value that an agent starts on."""

    source: Literal["message", "request", "item", "answer"]
    agent: str = ""  # the caller, the for_each, or the step that answered
    delegate: str = ""  # for a request, the agent that was called
    rule: Rule = NO_RULE  # the context, memory and added text that come with a request
    classifier: str = ""  # an agent whose answer follows the value, because it holds more than a label
    when: str = ""  # the condition under which this takes the place of the usual input


@dataclass(frozen=True)
class Place:
    """One way in which an agent comes to run."""

    mode: Mode
    inputs: tuple[Input, ...]
    opening: tuple[Input, ...]  # what its thread begins with; nothing if the thread is the conversation
    earlier: tuple[str, ...] = ()  # the steps that have answered in that thread
    loop: str = ""  # the outermost loop whose earlier rounds are in that thread
    parallels: tuple[str, ...] = ()  # the workflows whose other lanes are hidden from it
    caller: str = ""  # the agent whose delegation led here


def places(spec: TeamSpec, agent: AgentSpec) -> list[Place]:
    """Each place in which the agent runs. The team must have no cycle, and name no missing agent."""
    found = [Place("chat", (Input("message"),), ())] if agent.name == spec.root else []
    callers = [other for other in spec.agents if agent.name in other.agent_tools]
    parent = spec.parents.get(agent.name)
    if parent and parent.is_workflow:
        found += [_as_step(spec, agent, parent, place) for place in places(spec, parent)]
    elif parent and agent.is_delegate:
        callers.insert(0, parent)
    elif parent:
        shared = [place for place in places(spec, parent) if place.mode == "chat"]
        found += [replace(place, inputs=_without_context(spec, place.inputs)) for place in shared]
    for caller in callers:
        if not (rule := caller.delegation.rule(agent.name)).deny:
            mode: Mode = "task" if caller is parent and agent.mode == "task" else "single_turn"
            request = (Input("request", caller.name, agent.name, rule),)
            found.append(Place(mode, request, request, caller=caller.name))
    if agent.include_contents == "none":
        return [_input_only(spec, place) for place in found]
    return found


def describe(spec: TeamSpec, agent: AgentSpec) -> list[str]:
    """A paragraph for each of the agent's places, and one for the state that it is shown."""
    if agent.kind == "tool":
        return ["Only the arguments above. It has no model."]
    if not (found := places(spec, agent)):
        return ["Nothing, because no agent starts it."]
    paragraphs = []
    for place in sorted(found, key=lambda place: not place.caller):
        way = f"When {place.caller} delegates: " if place.caller else "Otherwise: "
        text = " ".join(_sentences(spec, agent, place))
        paragraphs.append(way + text[0].lower() + text[1:] if len(found) > 1 else text)
    if paths := placeholders.paths(agent.instruction):
        paragraphs.append(f"Its instruction also shows it {_and([f'{{{path}}}' for path in paths])}.")
    return paragraphs


# Places


def _as_step(spec: TeamSpec, step: AgentSpec, workflow: AgentSpec, outer: Place) -> Place:
    mode, place = step.mode or "chat", outer
    match workflow.kind:
        case "for_each":
            mode = "task" if mode == "task" else "single_turn"
            place = replace(outer, inputs=(Input("item", workflow.name),))
        case "parallel":
            place = replace(outer, parallels=(*outer.parallels, workflow.name))
        case "sequential" | "loop":
            before = workflow.members[: workflow.members.index(step.name)]
            inputs = _inputs_after(spec, before, step, outer.inputs)
            repeats = (workflow.max_iterations or 1) > 1
            if repeats and not before:
                later = _inputs_after(spec, workflow.members, step, outer.inputs)
                inputs += _only(f"in later rounds of {workflow.name}", later)
            loop = outer.loop or (workflow.name if repeats else "")
            place = replace(outer, inputs=inputs, earlier=(*outer.earlier, *before), loop=loop)
    if mode == "chat":
        return replace(place, mode=mode)
    return Place(mode, place.inputs, place.inputs, caller=place.caller)


def _inputs_after(
    spec: TeamSpec,
    before: Sequence[str],
    step: AgentSpec,
    first: tuple[Input, ...],
    switch: AgentSpec | None = None,
) -> tuple[Input, ...]:
    """What `step` starts on after the steps `before`, of which the first started on `first`.

    `switch` stands between them and `step`, and has run nothing.
    """
    if not before:
        return first
    previous = spec.agents_by_name[before[-1]]
    if routes_request(spec, previous, switch or step):
        says_more = len((previous.output_schema or {}).get("properties", ())) > 1
        asked = _inputs_after(spec, before[:-1], previous, first)
        return tuple(replace(each, classifier=previous.name) for each in asked) if says_more else asked
    instead: tuple[Input, ...] = ()
    if previous.skip_unmatched:
        skipped = None if for_input(Team(spec, {}), step) else switch or previous
        instead = _inputs_after(spec, before[:-1], step, first, skipped)
    return (Input("answer", previous.name), *_only(f"if {previous.name} runs nothing", instead))


def _only(when: str, inputs: tuple[Input, ...]) -> tuple[Input, ...]:
    return tuple(replace(each, when=each.when or when) for each in inputs)


def _input_only(spec: TeamSpec, place: Place) -> Place:
    if place.mode != "chat":
        return place
    inputs = _without_context(spec, place.inputs)
    return Place("chat", inputs, inputs, caller=place.caller)


def _without_context(spec: TeamSpec, inputs: tuple[Input, ...]) -> tuple[Input, ...]:
    """The values alone. A rule's added text is part of a request in plain text, and so it stays."""

    def added(each: Input) -> str:
        has_fields = each.delegate and spec.agents_by_name[each.delegate].input_schema
        return "" if has_fields and not each.classifier else each.rule.append

    return tuple(replace(each, rule=Rule(append=added(each))) for each in inputs)


# Words


def _sentences(spec: TeamSpec, agent: AgentSpec, place: Place) -> Iterator[str]:
    if agent.is_workflow:
        usual, *others = place.inputs
        yield f"It has no model. Its input is {_name(usual, agent)}."
        yield from (f"{capfirst(each.when)}, it is {_name(each, agent)}." for each in others)
        return
    seen = [_name(place.opening[0], agent) if place.opening else "the conversation so far"]
    if place.earlier:
        seen.append(f"what {_and(place.earlier)} answered")
    if place.mode == "task" and agent.kind != "managed":
        seen.append("the user’s answers to its questions")
    yield capfirst(", and ".join(seen)) + "."
    for each in place.opening[1:]:
        yield f"{capfirst(each.when)}, it gets {_name(each, agent)} instead."
    for request in (each for each in place.opening[:1] if each.delegate):
        yield from _about_request(spec, agent, request)
    if place.loop:
        yield f"It also sees the earlier rounds of {place.loop}."
    if place.parallels:
        yield f"Not the other lanes of {_and(place.parallels)}."
    if place.opening:
        has_part = any(each.source == "message" or each.rule.context for each in place.opening)
        yield "Not the rest of the conversation." if has_part else "Not the conversation."


def _name(given: Input, agent: AgentSpec) -> str:
    to = "" if given.delegate == agent.name else f" to {given.delegate}"
    name = {
        "message": "the user’s message",
        "request": f"the request from {given.agent}{to}",
        "item": f"one item of {given.agent}",
        "answer": f"the answer of {given.agent}",
    }[given.source]
    return f"{name}, followed by the answer of {given.classifier}" if given.classifier else name


def _about_request(spec: TeamSpec, agent: AgentSpec, request: Input) -> Iterator[str]:
    rule, hooks, added = request.rule, spec.agents_by_name[request.agent].hooks, []
    if rule.append.strip():
        added.append("a text of its own")
    if rule.context:
        added.append(f"up to {rule.context} of {request.agent}’s last messages")
    if rule.memory != "none":
        who = "it" if request.delegate == agent.name else request.delegate
        added.append(f"what {who} was asked and answered before {MEMORIES[rule.memory]}")
    if added:
        yield f"The rule of {request.agent} adds {_and(added)}."
    for hook in filter(None, [hooks.delegation_start, hooks.message_filter]):
        yield f"The hook {hook} may change this."


def _and(names: Sequence[str]) -> str:
    return str(get_text_list(list(names), "and"))
