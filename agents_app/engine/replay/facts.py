"""The facts by which runs are compared.

The Compare page selects a run's content: what was said, sent and returned. `retinue verify` selects its
behaviour: routing, tool calls and state, which stay the same when only a prompt is reworded.
"""

import json
from collections.abc import Iterator
from functools import lru_cache, partial

from agents_app.engine import toolset
from agents_app.engine.agents import kinds
from agents_app.engine.log import events
from agents_app.engine.log.content import Call
from agents_app.engine.log.delegation import output_text
from agents_app.engine.log.events import Entry, Event
from agents_app.engine.log.state import Frame
from agents_app.engine.replay.compare import Fact, Outline, Topic, fields_text, input_text, outline
from agents_app.engine.text import canonical
from agents_app.engine.trace.spans import Span, Trace, TurnSpan

MESSAGE = Topic("Message")
STATE_GIVEN = Topic("State given")
REQUEST = Topic("Request")
STEPS = Topic("Steps")
MODEL = Topic("Model", keep="changes")
PROMPT = Topic("Prompt", keep="changes")
AVAILABLE_TOOLS = Topic("Tools offered", keep="changes")
SAID = Topic("Said")
CALLS = Topic("Calls")
TOOL_RESULTS = Topic("Tool results", keep="sorted")
GUARDS = Topic("Guards", keep="sorted", is_cause=True)
HOOKS = Topic("Hooks", keep="sorted", is_cause=True)
USER_SAID = Topic("You said")
USER_DECIDED = Topic("You decided")
RESULT = Topic("Result")
OUTCOME = Topic("Outcome")
BEHAVIOUR = Topic("Behaviour")

STOPPED = "the turn ends as stopped"
STARTED_BY = {"message": "the message", "transfer": "a transfer", "call": "a call", "step": "its workflow"}


def content_outline(trace: Trace) -> Outline:
    """A run as the Compare page sees it."""
    return outline(trace, partial(_content, trace))


def behaviour_outline(trace: Trace, same_words: bool) -> Outline:
    """A run as `retinue verify` sees it. Without `same_words`, what a model wrote freely is left out."""
    repeated = _repeated_calls(trace)

    def facts_of(entry: Entry) -> Iterator[Fact]:
        if entry.seq not in repeated:
            event = entry.event
            texts = *_routing(trace, event), *_calls(trace, entry, same_words), *_writes(event, same_words)
            yield from (Fact(BEHAVIOUR, text, entry.seq) for text in texts)

    return outline(trace, facts_of, by_path=True)


# Content


def _content(trace: Trace, entry: Entry) -> Iterator[Fact]:
    seq, event = entry.seq, entry.event
    match event:
        case events.TurnStarted():
            turn = trace.turn_at(seq)
            yield Fact(MESSAGE, trace.state.turns[turn.number - 1].prompt.text, event.message)
            yield Fact(STATE_GIVEN, fields_text(_state_given(trace, turn), "\n"), seq)
        case events.TurnEnded():
            yield Fact(OUTCOME, _with_reason(event.status, event.error), seq)
        case events.FrameStarted():
            yield from _request_and_steps(trace.agent_spans[event.frame])
    if isinstance(event, events.FrameEvent):
        for topic, text in (*_interventions(trace, event), *_agent_content(trace, event)):
            yield Fact(topic, text, seq)
        if (span := trace.spans.get(seq)) and span.kind == "wait":
            yield from _answer(trace, span)


def _state_given(trace: Trace, turn: TurnSpan) -> dict[str, object]:
    """The values that were set from outside since the previous turn started."""
    values: dict[str, object] = {}
    for entry in trace.turn_at(turn.start - 1).entries if turn.number > 1 else trace.preamble:
        values |= _values_set(entry.event)
    return values


def _request_and_steps(agent: Span) -> Iterator[Fact]:
    frame = agent.frame
    if frame.mode != "chat" or frame.via == "call":
        yield Fact(REQUEST, input_text(frame), agent.start)
    if _runs_steps_in_order(frame):
        yield from (
            Fact(STEPS, step.frame.agent, step.start) for step in agent.children if step.kind == "agent"
        )


def _agent_content(trace: Trace, event: events.FrameEvent) -> Iterator[tuple[Topic, str]]:
    if text := _said(event):
        yield SAID, text
    match event:
        case events.ModelCalled():
            yield MODEL, event.model
            yield PROMPT, trace.state.texts[event.system]
            yield AVAILABLE_TOOLS, _tools_text(trace.state.texts[event.tools])
        case events.ModelReplied() if event.calls:
            yield CALLS, "\n".join(sorted(_call_text(_call(trace, call.id)) for call in event.calls))
        case events.CallPrepared():
            yield CALLS, _call_text(_call(trace, event.call.id))
        case events.CallFinished():
            result = canonical(event.result) if event.error is None else f"error: {event.error}"
            changes = f", and set {canonical(event.changes)}" if event.changes else ""
            yield TOOL_RESULTS, f"{_call_text(_call(trace, event.call))} → {result}{changes}"
        case events.ApprovalDecided():
            decision = "approved" if event.approved else "rejected"
            edited = "" if event.arguments is None else f" with {canonical(event.arguments)}"
            yield USER_DECIDED, _with_reason(decision + edited, event.reason)
        case events.FrameEnded() if event.ending != "done":
            yield OUTCOME, _with_reason(event.ending, event.error)
        case events.FrameEnded():
            agent = trace.agent_spans[event.frame]
            # A result that is the agent's reply, or another agent's work, is already compared as that.
            is_compared = agent.frame.children or any(_said(entry.event) for entry in agent.entries)
            if agent.frame.mode == "task" or not is_compared:
                yield RESULT, output_text(agent.frame)


def _said(event: Event) -> str:
    if isinstance(event, events.ModelReplied | events.RemoteReplied | events.QuestionAsked):
        return event.text
    return ""


def _answer(trace: Trace, wait: Span) -> Iterator[Fact]:
    """The message with which the user answered a question or rejected an approval."""
    if wait.end and isinstance(message := trace.outcome(wait), events.MessageReceived):
        settled = filter(None, [message.answers, *message.rejects])
        if any(trace.waits[pending_id] is wait for pending_id in settled):
            yield Fact(USER_SAID, message.text, wait.end)


def _interventions(trace: Trace, event: events.FrameEvent) -> Iterator[tuple[Topic, str]]:
    """What a guard or a hook did. One that let everything pass is no difference between two runs."""
    name = toolset.called_name(_call(trace, event.call_id)) if event.call_id else ""
    if action := _guard_action(event, name):
        yield GUARDS, action
    if isinstance(event, events.HookReturned) and (action := _hook_action(event)):
        yield HOOKS, f"{event.hook} at {event.point}{name and f' of {name}'} {action}"


def _guard_action(event: events.FrameEvent, name: str) -> str:
    match event:
        case events.StepBlocked(by="guard"):
            return f"blocked the {'message' if event.prompt else 'reply'}: {event.text}"
        case events.CallFinished(refused_by="guard"):
            return f"blocked the call to {name}"
        case events.ModelReplied() | events.RemoteReplied() if event.guarded:
            return "blocked the reply" if event.guarded == "block" else "redacted part of the reply"
        case events.ModelCalled() | events.RemoteCalled() | events.FrameStarted() if event.redacted:
            return "redacted part of what it was sent"
        case events.ToolStarted(redacted=True):
            return f"redacted part of the arguments of {name}"
        case events.ApprovalRequested(reasons=(events.ApprovalReason(code="guard"),)):
            return f"asked you{name and f' about {name}'}: {event.text}"
    return ""


def _hook_action(event: events.HookReturned) -> str:
    if event.error is not None:
        return f"{'refused' if event.refused else 'failed'}: {event.error}"
    return "" if event.value is None else f"gave {canonical(event.value)}"


def _with_reason(text: str, reason: str | None) -> str:
    return f"{text}: {reason}" if reason else text


def _call_text(call: Call) -> str:
    return f"{call.name}({fields_text(call.arguments)})"


@lru_cache(256)
def _tools_text(definitions: str) -> str:
    tools = json.loads(definitions)
    return "\n".join(f"{t['name']}: {t['description']} {canonical(t['parameters'])}" for t in tools)


# Behaviour


def _routing(trace: Trace, event: Event) -> Iterator[str]:
    match event:
        case events.FrameStarted():
            frame = trace.state.frames[event.frame]
            if event.via == "step" and frame.parent and _runs_steps_in_order(frame.parent):
                yield f"starts as step {frame.parent.children.index(frame) + 1}, in mode {event.mode}"
            else:
                yield f"is started by {STARTED_BY[event.via]}, in mode {event.mode}"
        case events.FrameEnded():
            yield f"ends as {event.ending}"
        case events.StepBlocked():
            yield f"is blocked by a {event.by}"
        case events.HookReturned():
            yield f"has the hook {event.hook} run at {event.point}"
        case events.QuestionAsked():
            yield "asks the user a question"
        case events.TurnEnded():
            yield f"the turn ends as {event.status}"


def _calls(trace: Trace, entry: Entry, same_words: bool) -> Iterator[str]:
    match event := entry.event:
        case events.ToolStarted():
            yield f"calls {event.tool}({canonical(event.arguments)})"
        case events.ApprovalRequested() if _is_approval(event):
            action = f"call {_call(trace, event.call).name}" if event.call else "start"
            yield f"waits for approval to {action}"
        case events.CallFinished(skill=events.SkillStep(kind="phase") as step):
            yield f"completes the phase “{step.phases[step.done - 1]}” of {step.skill}"
        case events.CallFinished(skill=events.SkillStep() as step):
            yield f"loads {step.path} of {step.skill}"
        case events.SkillPreloaded(skill=step):
            yield f"starts with {step.skill} loaded"
        case events.ModelReplied(rejected_by="skill") if same_words:
            yield "has its answer sent back by a skill"
        case events.CallFinished(error=str()) if same_words:
            if entry.seq not in trace.ended_by and entry.seq not in trace.while_closing:
                yield f"has its call to {_call(trace, event.call).name} refused"


def _writes(event: Event, same_words: bool) -> Iterator[str]:
    is_models_wording = isinstance(event, events.FrameEnded) and not same_words
    for key, value in _values_set(event).items():
        yield f"sets state “{key}”" + ("" if is_models_wording else f" to {canonical(value)}")


def _repeated_calls(trace: Trace) -> set[int]:
    """The seqs at which a call is started or asked about again, after a crash or a fork.

    Such a call counts once. A run that was in flight at a fork does not count, since the fork never ran it.
    """
    starts, counted = set[int](), dict[tuple[str, Call], int]()
    for seq, span in trace.spans.items():
        if span.call and (span.kind == "tool" or _is_approval(trace.entry(seq).event)):
            starts.add(seq)
            if isinstance(trace.outcome(span), events.Forked):
                counted.pop((span.kind, span.call), None)
            else:
                counted.setdefault((span.kind, span.call), seq)
    return starts.difference(counted.values())


def _is_approval(event: Event) -> bool:
    return isinstance(event, events.ApprovalRequested) and event.kind in ("approval", "repeat")


# Shared by both


def _call(trace: Trace, call_id: str) -> Call:
    return trace.calls[call_id][1]


def _runs_steps_in_order(frame: Frame) -> bool:
    return kinds.get(frame.kind).is_workflow and frame.kind != "parallel"


def _values_set(event: Event) -> dict[str, object]:
    return event.state if isinstance(event, events.SessionStarted) else event.writes
