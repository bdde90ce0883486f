"""Input guards: whether an agent acts on a message, and what is redacted from its model's requests."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from agents_app.engine import history
from agents_app.engine.effects import AssistantMessage, Message, ModelRequest, UserMessage
from agents_app.engine.files import sharing
from agents_app.engine.log import events
from agents_app.engine.log.content import CUT_NOTICE, ContextItem, Decision, Item, Prompt, Round
from agents_app.engine.log.events import Event
from agents_app.engine.log.partial import present
from agents_app.engine.log.state import Frame, State
from agents_app.engine.policy import patterns
from agents_app.engine.policy.guards import (
    BLOCKED,
    WITHHELD,
    confirmation,
    first_match,
    gate_of,
    is_match,
    redacted,
    redacted_json,
    refusal,
    withholds,
)
from agents_app.engine.team.spec import Guard, TeamSpec

CUT_MARGIN = 500  # characters

_SCHEMA_ANNOTATIONS = ("title", "description", "default", "examples")
_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")


def check_input(spec: TeamSpec, state: State, frame: Frame) -> Event | None:
    """The event that blocks or holds the message or request which a frame is about to act on, if any."""
    if not (guards := spec.guards_of(frame.agent, "input")):
        return None
    prompts = (item for item in reversed(frame.thread.items) if isinstance(item, Prompt))
    prompt = next(item for item in prompts if not history.is_in_other_branch(frame, item))
    context = [
        item.text
        for item in (() if frame.thread is state.conversation else frame.thread.items)
        if isinstance(item, ContextItem) and item.source == "context" and item.seq == prompt.seq
    ]
    verdict = first_match(guards, "block", prompt.text, prompt.files) or confirmation(
        state, frame, guards, prompt.seq, [prompt.text, *context], prompt.files
    )
    if not isinstance(verdict, Guard):
        return verdict
    is_answer = prompt.frame == frame.id or (frame.mode == "task" and frame.steps > 0)
    if not (frame.has_caller or is_answer) and frame.request == state.turn.prompt.text:
        # A workflow's first step has a copy of the message, but the original must be blocked too.
        prompt = state.turn.prompt
    return events.StepBlocked(
        frame=frame.id,
        by="guard",
        text=refusal(verdict) if verdict.action == "block" else BLOCKED["input"],
        prompt=prompt.seq,
        spoken=(not frame.has_caller or is_answer) and not prompt.blocked,
    )


def filter_reason(spec: TeamSpec, frame: Frame, decision: Decision) -> str:
    """A rejection's reason as the model may see it. A message must not get past a guard as a reason."""
    return WITHHELD if withholds(spec.guards_of(frame.agent, "input"), decision.reason) else decision.reason


def is_unconfirmed(guards: Iterable[Guard], state: State, item: Item) -> bool:
    """Whether a message still needs approval, because its turn was stopped or it went to another agent."""
    return isinstance(item, Prompt) and any(
        guard.action == "confirm"
        and not ((decision := state.gates.get(gate_of(guard, item.seq))) and decision.approved)
        and is_match(guard, item.text, item.files)
        for guard in guards
    )


def of_frame(spec: TeamSpec, frame: Frame) -> list[Guard]:
    """A frame's input guards. What its caller's guards redact from a file stays redacted once handed over."""
    guards = spec.guards_of(frame.agent, "input")
    for callee in frame.lineage():
        if callee.call and callee.handed and callee.parent:
            caller = callee.parent.agent
            guards += [
                guard
                for guard in (*spec.guards_of(caller, "input"), *spec.guards_of(caller, "tool"))
                if guard.action == "redact"
                and guard.tool in (None, callee.agent)
                and guard not in guards
                and is_match(guard, None, callee.handed)
            ]
    return guards


def usable_files(spec: TeamSpec, state: State, frame: Frame) -> sharing.Files:
    """The files that a frame has, without those of a message that its guards withhold from it."""
    guards = spec.guards_of(frame.agent, "input") if frame.thread.shares else []
    return {
        file.name: file
        for share in sharing.shares_of(frame, spec.agents_by_name[frame.agent])
        if not (share.prompt and is_withheld(guards, state, share.prompt))
        for file in share.files
    }


def is_withheld(guards: list[Guard], state: State, prompt: Prompt) -> bool:
    is_blocked = first_match(guards, "block", prompt.text, prompt.files)
    return bool(is_blocked) or is_unconfirmed(guards, state, prompt)


def turn_message(spec: TeamSpec, state: State, frame: Frame) -> str:
    """The message that began the turn, as `{session.message}` may show it to this frame's agent."""
    prompt, guards = state.turn.prompt, spec.guards_of(frame.agent, "input")
    if prompt.blocked or first_match(guards, "block", prompt.text, prompt.files):
        return WITHHELD
    if not is_unconfirmed(guards, state, prompt):
        return prompt.text
    # A workflow's step has a copy of the message, and it is that copy which the user lets through.
    copies = (item for item in frame.thread.items if isinstance(item, Prompt) and prompt.text in item.text)
    return WITHHELD if all(is_unconfirmed(guards, state, copy) for copy in copies) else prompt.text


def redacted_input(guards: list[Guard], text: str) -> str:
    """Redact a text, and also the end of any part that was cut short: the cut may have split a match."""
    if not any(guard.action == "redact" for guard in guards):
        return text
    *cut_short, rest = redacted(guards, text).split(CUT_NOTICE)
    return CUT_NOTICE.join([*(piece[:-CUT_MARGIN] + patterns.MARK for piece in cut_short), rest])


def filter_request(spec: TeamSpec, state: State, frame: Frame, request: ModelRequest) -> ModelRequest:
    """Apply input guards to a whole request. This is the last step, so that no source of text escapes it."""
    if not (guards := of_frame(spec, frame)):
        return request
    seqs = {message.seq for message in request.messages}
    sent = [item for _, item in present(frame.thread.items) if item.seq in seqs]
    # A message that went to another agent was never blocked, but this agent's guards still withhold it.
    prompts = {item.seq for item in sent if isinstance(item, Prompt | ContextItem)}
    unconfirmed = {item.seq for item in sent if is_unconfirmed(guards, state, item)}
    # A guard's match may be in the part of a message that trimming cut off, so the originals are searched.
    cut_items = (frame.thread.items[place] for place in history.latest_window(frame).cuts)
    blocked = {
        item.seq for item in cut_items if isinstance(item, Prompt) and first_match(guards, "block", item.text)
    }
    # Or it may be on a later page of a file.
    with_files = (share.prompt for share in frame.thread.shares if share.prompt)
    blocked |= {prompt.seq for prompt in with_files if is_withheld(guards, state, prompt)}
    # A caller can write anything in the replies of the history that it brings.
    imported = (item for item in sent if isinstance(item, Round) and not item.frame)
    blocked |= {item.seq for item in imported if withholds(guards, item.reply.text)}
    messages = (
        UserMessage(WITHHELD, message.seq)
        if message.seq in unconfirmed or message.seq in blocked
        else _filter_message(guards, message, message.seq in prompts)
        for message in request.messages
    )
    tools = (
        replace(
            tool,
            description=redacted(guards, tool.description),
            parameters=_redact_schema(guards, tool.parameters),
        )
        for tool in request.tools
    )
    return replace(
        request, system=redacted(guards, request.system), messages=tuple(messages), tools=tuple(tools)
    )


def newly_redacted(spec: TeamSpec, state: State, frame: Frame, model: str, system: str) -> tuple[int, ...]:
    """The seqs of the events that `filter_request` will redact for this agent for the first time."""
    if not of_frame(spec, frame):
        return ()
    agent = spec.agents_by_name[frame.agent]
    messages = history.messages(agent, frame, len(frame.thread.items), window=frame.window_for(model))
    filtered = filter_request(spec, state, frame, ModelRequest(frame.agent, "", system, messages, ()))
    seqs = [before.seq for before, after in zip(messages, filtered.messages, strict=True) if before != after]
    seqs += [0] * (filtered.system != system)
    return tuple(seq for seq in dict.fromkeys(seqs) if (frame.agent, seq) not in state.redacted)


def _filter_message(guards: list[Guard], message: Message, is_prompt: bool) -> Message:
    if not isinstance(message, AssistantMessage):
        if is_prompt and first_match(guards, "block", message.text):
            return UserMessage(WITHHELD, message.seq)
        return replace(message, text=redacted_input(guards, message.text))
    calls = tuple(
        replace(
            call, arguments=redacted_json(guards, call.arguments), result=redacted_input(guards, call.result)
        )
        for call in message.calls
    )
    message = replace(message, text=redacted(guards, message.text), calls=calls)
    if redacted(guards, message.reasoning) == message.reasoning:
        return message
    # Providers sign reasoning, so it is sent back either whole or not at all.
    return replace(message, provider="", reasoning="", private={})


def _redact_schema(guards: list[Guard], schema: Any, by_name: bool = False) -> Any:
    """Redact only a schema's annotations. If a name, a type or a bound changed, no call could fit it."""
    if isinstance(schema, list):
        return [_redact_schema(guards, item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if by_name:
        return {name: _redact_schema(guards, item) for name, item in schema.items()}
    return {
        key: redacted(guards, item)
        if key in _SCHEMA_ANNOTATIONS
        else _redact_schema(guards, item, key in _SCHEMAS_BY_NAME)
        for key, item in schema.items()
    }
