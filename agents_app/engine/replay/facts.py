"""The facts by which runs are compared.

The Compare page selects a run's content: what was said, sent and returned. `retinue verify` selects its
behaviour: routing, tool calls and state, which stay the same when only a prompt is reworded.
"""

import json
from collections.abc import Iterable, Iterator
from functools import cache

from agents_app.engine import prompts
from agents_app.engine.agents import kinds
from agents_app.engine.caching import cached_up_to
from agents_app.engine.files.references import File, size_text
from agents_app.engine.log import events
from agents_app.engine.log.content import Call
from agents_app.engine.log.delegation import output_text
from agents_app.engine.log.events import Entry, Event
from agents_app.engine.log.state import Frame
from agents_app.engine.replay.compare import Fact, Outline, Topic, Value, fields_text, input_text, outline
from agents_app.engine.team.builtin_tools import without_wording
from agents_app.engine.text import canonical
from agents_app.engine.trace.search import SpecAt
from agents_app.engine.trace.spans import Span, Trace, TurnSpan

MESSAGE = Topic("Message", "began with a different message")
STATE_GIVEN = Topic("State given", "was given different state")
REQUEST = Topic("Request", "got a different request", is_prose=True)
STEPS = Topic("Steps", "ran different steps")
MODEL = Topic("Model", "used a different model", keep="changes")
PROMPT = Topic("Prompt", "had a different prompt", keep="changes")
AVAILABLE_TOOLS = Topic("Tools offered", "was offered different tools", keep="changes")
SAID = Topic("Said", "said something different", is_prose=True)
SUMMARY = Topic("Summary of its history", "had its history summarised differently", is_prose=True)
CALLS = Topic("Calls", "made different calls")
TOOL_RESULTS = Topic("Tool results", "got different results from its tools", keep="sorted")
FILES_HANDED = Topic("Files given", "was given different files")
FILES = Topic("Files from results", "got different files from its calls", keep="sorted")
GUARDS = Topic("Guards", "was treated differently by a guard", keep="sorted", is_cause=True)
HOOKS = Topic("Hooks", "was treated differently by a hook", keep="sorted", is_cause=True)
USER_SAID = Topic("You said", "was told something different by the user")
USER_DECIDED = Topic("You decided", "got a different decision from a person")
RESULT = Topic("Result", "returned a different result", is_prose=True)
OUTCOME = Topic("Outcome", "ended differently")
BEHAVIOUR = Topic("Behaviour", "behaved differently")
MAY_BE_FILLED_IN = (PROMPT, REQUEST, CALLS, TOOL_RESULTS)  # the topics whose texts placeholders can reach

STOPPED = "the turn ends as stopped"
STARTED_BY = {"message": "the message", "transfer": "a transfer", "call": "a call", "step": "its workflow"}


def content_outline(trace: Trace, spec_at: SpecAt | None = None) -> Outline:
    """A run as the Compare page sees it. With the run's team, the values of the clock are no difference."""
    filled_in = cache(lambda turn: _filled_in(trace, turn, spec_at))

    def facts_of(entry: Entry) -> Iterator[Fact]:
        for fact in _content(trace, entry):
            text = fact.text
            if fact.topic in MAY_BE_FILLED_IN:
                for value, placeholder in filled_in(trace.turn_at(entry.seq)):
                    text = text.replace(value, placeholder)
            yield fact._replace(text=text)

    return outline(trace, facts_of)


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
            prompt = trace.state.turns[turn.number - 1].prompt
            yield Fact(MESSAGE, _with_files(prompt.text, prompt.files), event.message)
            given = _state_given(trace, turn)
            yield Fact(STATE_GIVEN, fields_text(given, "\n"), seq, (Value("", given),))
        case events.TurnEnded():
            yield Fact(OUTCOME, _with_reason(event.status, event.error), seq)
        case events.FrameStarted():
            yield from _request_and_steps(trace.agent_spans[event.frame])
    if isinstance(event, events.FrameEvent):
        yield from _interventions(trace, event, seq)
        yield from _agent_content(trace, event, seq)
        yield from (Fact(FILES, _with_files("", [file]), seq) for file in events.files_in([entry]))
        if (span := trace.spans.get(seq)) and span.kind == "wait":
            yield from _answer(trace, span)


def _filled_in(trace: Trace, turn: TurnSpan, spec_at: SpecAt | None) -> list[tuple[str, str]]:
    """The values in a turn that differ between any two sessions, each with the placeholder that it fills."""
    first = trace.entry(1).event
    ids = [fork.session for fork in trace.state.forks.values()]
    ids += [first.session] if isinstance(first, events.SessionStarted) else []
    found = dict.fromkeys(filter(None, ids), "{session.id}")
    if spec_at:
        spec = spec_at(turn.start)
        written = str([(agent.instruction, agent.arguments, agent.delegation) for agent in spec.agents])
        # The clock is read when the turn starts, and again at each answer and retry.
        clocks = [prompts.clock(spec, entry.time) for entry in turn.entries]
        for name in ("now", "today"):  # in this order, since the date is part of the time
            if f"{{{name}" in written:
                found |= {clock[name]: f"{{{name}}}" for clock in clocks}
    return list(found.items())


def _state_given(trace: Trace, turn: TurnSpan) -> dict[str, object]:
    """The values that were set from outside since the previous turn started."""
    values: dict[str, object] = {}
    for entry in trace.turn_at(turn.start - 1).entries if turn.number > 1 else trace.preamble:
        values |= _values_set(entry.event)
    return values


def _request_and_steps(agent: Span) -> Iterator[Fact]:
    frame = agent.frame
    if frame.mode != "chat" or frame.via == "call":
        yield Fact(REQUEST, input_text(frame), agent.start, _request_values(frame))
        if frame.handed:
            yield Fact(FILES_HANDED, _with_files("", frame.handed), agent.start)
    if _runs_steps_in_order(frame):
        yield from (
            Fact(STEPS, step.frame.agent, step.start) for step in agent.children if step.kind == "agent"
        )


def _request_values(frame: Frame) -> tuple[Value, ...]:
    is_text = isinstance(frame.input, str) or (
        isinstance(frame.input, dict) and frame.input.keys() == {"request"}
    )
    return () if is_text else (Value("", frame.input),)


def _agent_content(trace: Trace, event: events.FrameEvent, seq: int) -> Iterator[Fact]:
    if text := _said(event):
        yield Fact(SUMMARY if event.is_summary else SAID, text, seq)
    match event:
        case events.ModelCalled(purpose="reply"):
            yield Fact(MODEL, event.model, seq)
            yield Fact(PROMPT, trace.state.texts[event.system], seq)
            text, tools = _tools(trace.state.texts[event.tools])
            yield Fact(AVAILABLE_TOOLS, text, seq, tools)
        case events.ModelReplied() if event.calls:
            yield _calls_fact([_call(trace, call.id) for call in event.calls], seq)
        case events.CallPrepared():
            yield _calls_fact([_call(trace, event.call.id)], seq)
        case events.CallFinished():
            yield _result_fact(_call(trace, event.call), event, seq)
        case events.ApprovalDecided():
            yield _decision_fact(event, seq)
        case events.FrameEnded() if event.ending != "done":
            yield Fact(OUTCOME, _with_reason(event.ending, event.error), seq)
        case events.FrameEnded():
            agent = trace.agent_spans[event.frame]
            # A result that is the agent's reply, or another agent's work, is already compared as that.
            is_compared = agent.frame.children or any(
                _said(entry.event) and not entry.event.is_summary for entry in agent.entries
            )
            if agent.frame.mode == "task" or not is_compared:
                yield Fact(RESULT, output_text(agent.frame), seq)


def _decision_fact(event: events.ApprovalDecided, seq: int) -> Fact:
    if event.arguments is None:
        return Fact(
            USER_DECIDED, _with_reason("approved" if event.approved else "rejected", event.reason), seq
        )
    text = _with_reason(f"approved with {canonical(event.arguments)}", event.reason)
    shown = Value(_with_reason("approved with other arguments", event.reason), event.arguments)
    return Fact(USER_DECIDED, text, seq, (shown,))


def _calls_fact(calls: list[Call], seq: int) -> Fact:
    by_text = sorted(
        ((_call_text(call.name, call.arguments), call) for call in calls), key=lambda pair: pair[0]
    )
    values = tuple(Value(call.name, call.arguments or None) for _, call in by_text)
    return Fact(CALLS, "\n".join(text for text, _ in by_text), seq, values)


def _result_fact(call: Call, event: events.CallFinished, seq: int) -> Fact:
    """A result goes with the arguments that produced it, which a user, a hook or a guard may have changed."""
    arguments = next(
        each for each in (call.started_with, call.edited_arguments, call.arguments) if isinstance(each, dict)
    )
    values = [Value(call.name, arguments or None)]
    if event.error is None:
        text = canonical(event.result)
        values.append(Value("returned", "null" if event.result is None else event.result))
    else:
        text = f"error: {event.error}"
        values.append(Value("failed", event.error))
    if event.changes:
        text += f", and set {canonical(event.changes)}"
        values.append(Value("set state", event.changes))
    return Fact(TOOL_RESULTS, f"{_call_text(call.name, arguments)} → {text}", seq, tuple(values))


def _said(event: Event) -> str:
    if isinstance(event, events.ModelReplied | events.RemoteReplied | events.QuestionAsked):
        return event.text
    return ""


def _answer(trace: Trace, wait: Span) -> Iterator[Fact]:
    """The message with which the user answered a question or rejected an approval."""
    if wait.end and isinstance(message := trace.outcome(wait), events.MessageReceived):
        settled = filter(None, [message.answers, *message.rejects])
        if any(trace.waits[pending_id] is wait for pending_id in settled):
            yield Fact(USER_SAID, _with_files(message.text, message.files), wait.end)


def _interventions(trace: Trace, event: events.FrameEvent, seq: int) -> Iterator[Fact]:
    """What a guard or a hook did. One that let everything pass is no difference between two runs."""
    name = _call(trace, event.call_id).target if event.call_id else ""
    if action := _guard_action(event, name):
        yield Fact(GUARDS, action, seq)
    if isinstance(event, events.HookReturned) and (action := _hook_action(event)):
        hook = f"{event.hook} at {event.point}{name and f' of {name}'}"
        values = (Value(f"{hook} gave", event.value),) if event.error is None else ()
        yield Fact(HOOKS, f"{hook} {action}", seq, values)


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


def _with_files(text: str, files: Iterable[File]) -> str:
    """The start of a hash tells two contents apart."""
    lines = (f"{file.name} ({size_text(file.size)}, {file.hash[:8]})" for file in files)
    return "\n".join(filter(None, [text, *lines]))


def _with_reason(text: str, reason: str | None) -> str:
    return f"{text}: {reason}" if reason else text


def _call_text(name: str, arguments: dict[str, object]) -> str:
    return f"{name}({fields_text(arguments)})"


@cached_up_to(5_000_000)
def _tools(definitions: str) -> tuple[str, tuple[Value, ...]]:
    tools = json.loads(definitions)
    text = "\n".join(f"{t['name']}: {t['description']} {canonical(t['parameters'])}" for t in tools)
    return text, tuple(Value(tool.pop("name"), tool) for tool in tools)


# Behaviour


def _routing(trace: Trace, event: Event) -> Iterator[str]:
    match event:
        case events.FrameStarted():
            frame = trace.state.frames[event.frame]
            if event.via == "step" and frame.parent and _runs_steps_in_order(frame.parent):
                yield f"starts as step {frame.parent.children.index(frame) + 1}, in mode {event.mode}"
            else:
                yield f"is started by {STARTED_BY[event.via]}, in mode {event.mode}"
            yield from (f"is handed the file “{name}”" for name in event.handed)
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
            arguments = event.arguments if same_words else without_wording(event.tool, event.arguments)
            yield f"calls {event.tool}({canonical(arguments)})"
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
