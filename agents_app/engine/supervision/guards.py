"""Guards on what an agent is sent, what it says and what it calls."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from agents_app.engine import events, history
from agents_app.engine.effects import AssistantMessage, Message, ModelReply, ModelRequest, RawCall
from agents_app.engine.events import Event
from agents_app.engine.spec import FINISH_TASK, Guard, TeamSpec
from agents_app.engine.state import Frame, State
from agents_app.engine.supervision import patterns
from agents_app.engine.text import from_json, shorten, to_json
from agents_app.engine.threads import CUT_NOTICE, Background, Item, Prompt

BLOCKED = {
    "input": "A guard blocked this message.",
    "output": "A guard blocked this answer.",
    "tool": "A guard blocked this call.",
}
WITHHELD = "[A guard withheld this message.]"
CUT_MARGIN = 500  # characters

_SCHEMA_NOTES = ("title", "description", "default", "examples")
_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")


def first(guards: Iterable[Guard], action: str, value: Any) -> Guard | None:
    return next((g for g in guards if g.action == action and patterns.found(g.matches, value)), None)


def redacted(guards: Iterable[Guard], value: Any) -> Any:
    return patterns.redact((guard.matches for guard in guards if guard.action == "redact"), value)


def refusal(guard: Guard) -> str:
    return guard.message or BLOCKED[guard.at]


def confirmation(
    state: State, frame: Frame, guards: Iterable[Guard], seq: int, value: Any
) -> Event | Guard | None:
    """The request to the person that is due, or the guard whose request they rejected. None if all pass."""
    for guard in guards:
        if guard.action == "confirm" and patterns.found(guard.matches, value):
            gate = _gate(guard, seq)
            if gate not in state.gates:
                what = "message" if guard.at == "input" else "answer"
                ask = guard.message or f"A guard holds this {what}. Let it through?"
                shown = shorten(" ".join(filter(None, value)) if isinstance(value, list) else value, 2000)
                return events.ApprovalRequested(frame=frame.id, gate=gate, text=f"{ask}\n\n{shown}")
            if not state.gates[gate].approved:
                return guard
    return None


def _gate(guard: Guard, seq: int) -> str:
    return f"{seq} {guard.matches}"


# Input


def admit(spec: TeamSpec, state: State, frame: Frame) -> Event | None:
    """What stands between a frame and the message or request that it is about to act on."""
    if not (guards := spec.guards_of(frame.agent, "input")):
        return None
    prompt = next(item for item in reversed(frame.thread.items) if isinstance(item, Prompt))
    context = [
        item.text
        for item in frame.thread.items
        if isinstance(item, Background) and item.source == "context" and item.seq == prompt.seq
    ]
    verdict = first(guards, "block", prompt.text) or confirmation(
        state, frame, guards, prompt.seq, [prompt.text, *context]
    )
    if not isinstance(verdict, Guard):
        return verdict
    is_from_person = frame.thread is state.conversation or frame.steps > 0
    return events.StepBlocked(
        frame=frame.id,
        by="guard",
        text=refusal(verdict) if verdict.action == "block" else BLOCKED["input"],
        prompt=prompt.seq,
        spoken=is_from_person and not prompt.blocked,
    )


def is_unconfirmed(guards: Iterable[Guard], state: State, item: Item) -> bool:
    """Whether a message still lacks leave: its turn was stopped first, or it went to another agent."""
    return isinstance(item, Prompt) and any(
        guard.action == "confirm"
        and not ((decision := state.gates.get(_gate(guard, item.seq))) and decision.approved)
        and patterns.found(guard.matches, item.text)
        for guard in guards
    )


def redacted_input(guards: list[Guard], text: str) -> str:
    """A cut may have split a match, which no pattern then finds, so what stands before a cut goes too."""
    if not any(guard.action == "redact" for guard in guards):
        return text
    *cut_short, rest = redacted(guards, text).split(CUT_NOTICE)
    return CUT_NOTICE.join([*(piece[:-CUT_MARGIN] + patterns.MARK for piece in cut_short), rest])


def screen(spec: TeamSpec, state: State, frame: Frame, request: ModelRequest) -> ModelRequest:
    """Every request passes through here last, so that no source of text gets around a redaction."""
    if not (guards := spec.guards_of(frame.agent, "input")):
        return request
    # A message that was not blocked, since another agent got it, may still not reach this one.
    prompts = {item.seq for item in frame.thread.items if isinstance(item, Prompt | Background)}
    unconfirmed = {item.seq for item in frame.thread.items if is_unconfirmed(guards, state, item)}
    messages = (
        replace(message, text=WITHHELD)
        if message.seq in unconfirmed
        else _screened(guards, message, message.seq in prompts)
        for message in request.messages
    )
    tools = (
        replace(
            tool,
            description=redacted(guards, tool.description),
            parameters=_in_schema(guards, tool.parameters),
        )
        for tool in request.tools
    )
    return replace(
        request, system=redacted(guards, request.system), messages=tuple(messages), tools=tuple(tools)
    )


def newly_hidden(spec: TeamSpec, state: State, frame: Frame, system: str) -> tuple[int, ...]:
    """The events that `screen` will change for this agent for the first time, so that the log marks them."""
    if not spec.guards_of(frame.agent, "input"):
        return ()
    messages = history.messages(spec.agents_by_name[frame.agent], frame, len(frame.thread.items))
    screened = screen(spec, state, frame, ModelRequest(frame.agent, "", system, messages, ()))
    seqs = [before.seq for before, after in zip(messages, screened.messages, strict=True) if before != after]
    seqs += [0] * (screened.system != system)
    return tuple(seq for seq in dict.fromkeys(seqs) if (frame.agent, seq) not in state.redacted)


def _screened(guards: list[Guard], message: Message, is_prompt: bool) -> Message:
    if not isinstance(message, AssistantMessage):
        is_blocked = is_prompt and first(guards, "block", message.text)
        return replace(message, text=WITHHELD if is_blocked else redacted_input(guards, message.text))
    calls = tuple(
        replace(
            call, arguments=_in_arguments(guards, call.arguments), result=redacted_input(guards, call.result)
        )
        for call in message.calls
    )
    message = replace(message, text=redacted(guards, message.text), calls=calls)
    if redacted(guards, message.reasoning) == message.reasoning:
        return message
    # Reasoning is signed, so it goes back whole or not at all.
    return replace(message, provider="", reasoning="", private={})


def _in_schema(guards: list[Guard], schema: Any, by_name: bool = False) -> Any:
    """Only its notes are redacted: with a name, a type or a bound changed, no call could fit it."""
    if isinstance(schema, list):
        return [_in_schema(guards, item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if by_name:
        return {name: _in_schema(guards, item) for name, item in schema.items()}
    return {
        key: redacted(guards, item)
        if key in _SCHEMA_NOTES
        else _in_schema(guards, item, key in _SCHEMAS_BY_NAME)
        for key, item in schema.items()
    }


def _in_arguments(guards: list[Guard], arguments: str) -> str:
    try:
        value = from_json(arguments)
    except ValueError:
        return str(redacted(guards, arguments))
    return arguments if (changed := redacted(guards, value)) == value else to_json(changed)


# Output


def said(text: str, calls: Iterable[RawCall | events.LoggedCall]) -> list[str]:
    """What counts as an agent's output: its words, and the result of its task."""
    return [text, *(call.arguments for call in calls if call.name == FINISH_TASK)]


def censor(guards: list[Guard], reply: ModelReply) -> ModelReply:
    """The reply as it may be stored."""
    if guard := first(guards, "block", said(reply.text, reply.calls)):
        return ModelReply(refusal(guard), usage=reply.usage, guarded="block")
    calls = tuple(
        replace(call, arguments=_in_arguments(guards, call.arguments)) if call.name == FINISH_TASK else call
        for call in reply.calls
    )
    changed = replace(reply, text=redacted(guards, reply.text), calls=calls)
    hidden = [guard.matches for guard in guards if guard.action != "confirm"]
    if (reasoning := patterns.redact(hidden, reply.reasoning)) != reply.reasoning or changed != reply:
        # A provider's private fields may repeat the words.
        return replace(changed, reasoning=reasoning, provider="", private={}, guarded="redact")
    return reply


# Calls


def on_call(guards: list[Guard], action: str, name: str, arguments: dict[str, Any]) -> Guard | None:
    for guard in guards:
        if guard.tool in (None, name) and first([guard], action, _watched(guard, arguments)):
            return guard
    return None


def redacted_arguments(guards: list[Guard], name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    for guard in guards:
        if guard.tool in (None, name):
            arguments = {
                key: redacted([guard], value) if guard.argument in ("", key) else value
                for key, value in arguments.items()
            }
    return arguments


def _watched(guard: Guard, arguments: dict[str, Any]) -> Any:
    return arguments.get(guard.argument) if guard.argument else list(arguments.values())
