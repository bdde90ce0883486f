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
from agents_app.engine.threads import Background, Prompt

BLOCKED = {
    "input": "A guard blocked this message.",
    "output": "A guard blocked this answer.",
    "tool": "A guard blocked this call.",
}
WITHHELD = "[A guard withheld this message.]"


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
            gate = f"{seq} {guard.matches}"
            if gate not in state.gates:
                what = "message" if guard.at == "input" else "answer"
                ask = guard.message or f"A guard holds this {what}. Let it through?"
                shown = shorten(" ".join(filter(None, value)) if isinstance(value, list) else value, 2000)
                return events.ApprovalRequested(frame=frame.id, gate=gate, text=f"{ask}\n\n{shown}")
            if not state.gates[gate].approved:
                return guard
    return None


# Input


def admit(spec: TeamSpec, state: State, frame: Frame) -> Event | None:
    """What stands between a frame and the message or request that it is about to act on."""
    if not (guards := spec.guards_of(frame.agent, "input")):
        return None
    prompt = next(item for item in reversed(frame.thread.items) if isinstance(item, Prompt))
    verdict = first(guards, "block", prompt.text) or confirmation(
        state, frame, guards, prompt.seq, prompt.text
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


def screen(spec: TeamSpec, frame: Frame, request: ModelRequest) -> ModelRequest:
    """Every request passes through here last, so that no source of text gets around a redaction."""
    if not (guards := spec.guards_of(frame.agent, "input")):
        return request
    # A message that was not blocked, since another agent got it, may still not reach this one.
    prompts = {item.seq for item in frame.thread.items if isinstance(item, Prompt | Background)}
    return replace(
        request,
        system=redacted(guards, request.system),
        messages=tuple(_screened(guards, message, message.seq in prompts) for message in request.messages),
        tools=tuple(replace(tool, description=redacted(guards, tool.description)) for tool in request.tools),
    )


def newly_hidden(spec: TeamSpec, state: State, frame: Frame, system: str) -> tuple[int, ...]:
    """The events that `screen` will change for this agent for the first time, so that the log marks them."""
    if not spec.guards_of(frame.agent, "input"):
        return ()
    messages = history.messages(spec.agents_by_name[frame.agent], frame, len(frame.thread.items))
    screened = screen(spec, frame, ModelRequest(frame.agent, "", system, messages, ()))
    seqs = [before.seq for before, after in zip(messages, screened.messages, strict=True) if before != after]
    seqs += [0] * (screened.system != system)
    return tuple(seq for seq in dict.fromkeys(seqs) if (frame.agent, seq) not in state.redacted)


def _screened(guards: list[Guard], message: Message, is_prompt: bool) -> Message:
    if not isinstance(message, AssistantMessage):
        is_blocked = is_prompt and first(guards, "block", message.text)
        return replace(message, text=WITHHELD if is_blocked else redacted(guards, message.text))
    calls = tuple(
        replace(call, arguments=_in_arguments(guards, call.arguments), result=redacted(guards, call.result))
        for call in message.calls
    )
    message = replace(message, text=redacted(guards, message.text), calls=calls)
    if redacted(guards, message.reasoning) == message.reasoning:
        return message
    # Reasoning is signed, so it goes back whole or not at all.
    return replace(message, provider="", reasoning="", private={})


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
