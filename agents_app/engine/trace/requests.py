"""What a model was sent, where each part of it came from, and what it was not sent."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from agents_app.engine import history, loop, prompts
from agents_app.engine.effects import AssistantMessage, ModelRequest, UserMessage
from agents_app.engine.files import pictures, sharing
from agents_app.engine.files.references import File
from agents_app.engine.log import events
from agents_app.engine.log.content import Call, ContextItem, Item, Prompt, Round, StepResult
from agents_app.engine.log.partial import present
from agents_app.engine.log.state import Frame, InFlight, State
from agents_app.engine.policy import guards, patterns
from agents_app.engine.skills.package import estimate_tokens
from agents_app.engine.team import placeholders
from agents_app.engine.team.spec import AgentSpec, TeamSpec
from agents_app.engine.text import join_names, shorten
from agents_app.engine.trace.spans import Trace

MAX_NAMES = 8
BYTES_PER_PART = 500

Pieces = tuple[tuple[str, str], ...]  # a text in pieces, each with the state key that filled it, if any


@dataclass(frozen=True)
class Part:
    """A block of text in the inspector."""

    title: str
    text: str
    source: str = ""
    seq: int = 0  # the event that it came from
    is_code: bool = False
    pieces: Pieces = ()
    is_own: bool = False  # the model itself wrote it, in an earlier reply
    is_editable: bool = field(default=False, compare=False)  # a fork can change the event `seq`
    value: Any = field(default=None, compare=False)  # the object or list that `text` spells out, if at hand
    files: tuple[File, ...] = ()  # in a request, the pictures that were sent with the text


@dataclass(frozen=True)
class Inspection:
    """A model's request, split into parts that say where they came from."""

    request: ModelRequest
    system: list[Part]
    history: list[Part]
    withheld: list[str]  # sentences on what the model was not sent

    @cached_property
    def first_new(self) -> int:
        """The position in `history` of the first part that has come since the model's own last reply."""
        return next(
            (index + 1 for index in reversed(range(len(self.history))) if self.history[index].is_own), 0
        )

    @cached_property
    def earlier_tokens(self) -> int:
        """About how many tokens of the history are not new."""
        return sum(estimate_tokens(part.text) for part in self.history[: self.first_new])

    @cached_property
    def size(self) -> int:
        """About how many bytes it takes. The request holds each part's text a second time."""
        return sum(BYTES_PER_PART + 2 * sys.getsizeof(part.text) for part in (*self.system, *self.history))


def inspect(spec: TeamSpec, trace: Trace) -> Inspection:
    """Inspect the model call that is the trace's last event, rebuilt by the same code that sent it."""
    state = trace.state
    work = state.in_flight[trace.seq]
    request, agent = loop.build_effect(spec, state, work), spec.agents_by_name[work.frame.agent]
    assert isinstance(request, ModelRequest)
    if request.purpose == "summary":
        return _inspect_summary(request, agent, spec)
    values = prompts.variables(spec, state, work.frame)
    instruction = tuple(placeholders.pieces(agent.instruction, values))
    redact = partial(guards.redacted, spec.guards_of(agent.name, "input"))
    system = list(_system_with_note(request.system, instruction, work.frame, redact))
    items = [item for _, item in history.visible(agent, work.frame, len(work.frame.thread.items))]
    calls = {call.id: call for item in items if isinstance(item, Round) for call in item.calls}
    parts = list(_history(request, agent, items, calls, trace))
    if any(name == agent.name for name, _ in state.redacted):
        system, parts = list(map(_mark_redacted, system)), list(map(_mark_redacted, parts))
    withheld = [
        *_unseen_history(agent, work.frame, state),
        *_unseen_work(request, calls),
        *_unseen_files(agent, work, state, request),
        *_unseen_state(state, instruction),
    ]
    return Inspection(request, system, parts, withheld)


def _inspect_summary(request: ModelRequest, agent: AgentSpec, spec: TeamSpec) -> Inspection:
    system = Part("Instruction", request.system, "written by Retinue")
    piece = Part("History to summarise", request.messages[0].text, f"as {agent.name} could see it")
    withheld = [
        f"The instruction and tools of {agent.name}, and its latest messages, which stay as they are."
    ]
    if spec.guards_of(agent.name, "input"):
        withheld.append(f"Whatever a guard keeps from {agent.name}.")
    return Inspection(request, [system], [piece], withheld)


def _mark_redacted(part: Part) -> Part:
    is_changed = patterns.MARK in part.text or part.text == guards.WITHHELD
    return replace(part, title=f"{part.title}, redacted") if is_changed else part


def _system_with_note(
    system: str, pieces: Pieces, frame: Frame, redact: Callable[[str], str]
) -> Iterator[Part]:
    returned = frame.hook_results.get("before_model")
    note = redact(returned.value) if returned and returned.value else ""
    rest = system.removesuffix(f"\n\n{note}") if note else system
    yield from _system(rest, tuple((redact(text), key) for text, key in pieces))
    if returned and rest != system:
        yield Part("Note", note, f"from the hook {returned.hook}")


def _system(system: str, pieces: Pieces) -> Iterator[Part]:
    instruction = "".join(text for text, _ in pieces)
    if not instruction.strip():
        yield Part("Briefing", system, "added by Retinue")
    elif system.startswith(f"{instruction}\n\n"):
        yield Part("Instruction", instruction, "from the team", pieces=pieces)
        yield Part("Briefing", system[len(instruction) + 2 :], "added by Retinue")
    else:  # A redaction crosses from one part into the other, or another release wrote the prompt.
        yield Part("System prompt", system)


def _history(
    request: ModelRequest, agent: AgentSpec, items: list[Item], calls: dict[str, Call], trace: Trace
) -> Iterator[Part]:
    """The parts are described from the thread's items, since a trace may not reach back to their events."""
    frame, by_seq = trace.state.in_flight[trace.seq].frame, {item.seq: item for item in items}
    # The context that a caller's policy adds makes up the first messages.
    background = [item.source for item in items if isinstance(item, ContextItem)]
    messages, called = request.messages, trace.entry(trace.seq).event
    assert isinstance(called, events.ModelCalled)
    if summary := history.own_summary(agent, frame, history.latest_window(frame).summary):
        yield Part("Summary", messages[0].text, "of its earlier messages", summary.seq, is_editable=True)
    elif called.preface:
        yield Part("Note", messages[0].text, "added by Retinue")
    for index, message in enumerate(messages[1:] if summary or called.preface else messages):
        if isinstance(message, AssistantMessage):
            yield from _assistant_parts(message, calls)
        elif index < len(background):
            yield Part(background[index].capitalize(), message.text, "by its caller’s policy", message.seq)
        else:
            yield replace(_user_part(message, by_seq.get(message.seq), frame, trace), files=message.pictures)


def _user_part(message: UserMessage, item: Item | None, frame: Frame, trace: Trace) -> Part:
    text, seq = message.text, message.seq
    is_answer = isinstance(item, Round) and bool(item.request or not item.calls)  # and not a tool step's call
    match item:
        case Prompt(source="message"):
            sender = events.WITHOUT_ACCOUNT.get(item.sender, "you")
            return Part("Message", text, f"from {sender}", seq, is_editable=True)
        case Prompt(source="history") | Round(frame=0):
            return Part("Earlier message", text, "from the caller’s history", seq)
        case StepResult():
            return Part("Result of a step", text, f"from {item.agent}", seq)
        case Round() if item.agent != frame.agent:
            return Part("Quoted", text, f"from {item.agent}", seq, is_editable=is_answer)
    request = trace.entry(seq) if seq and not isinstance(item, Round) else None
    if request and request.agent != frame.agent:
        return Part("Quoted", text, f"from {request.agent}", seq)
    if text.startswith(history.NOTE) and not request:
        return Part("Note", text, "added by Retinue")
    caller = frame.parent.agent if frame.parent else "you"
    return Part("Request", text, f"from {caller}", seq, is_editable=is_answer)


def _assistant_parts(message: AssistantMessage, calls: dict[str, Call]) -> Iterator[Part]:
    own = partial(Part, seq=message.seq, is_own=True)
    if message.reasoning:
        yield own("Reasoning", message.reasoning, "sent only to the provider that wrote it")
    if message.text:
        yield own("Reply", message.text, "from this agent")
    for call in message.calls:
        yield own("Tool call", call.arguments, f"to {call.name}", is_code=True)
    for call in message.calls:
        seq = calls[call.id].reported_at
        result = Part("Result", call.result, f"from {call.name}", seq, is_code=True, files=call.pictures)
        yield replace(result, is_editable=bool(seq))


def _unseen_history(agent: AgentSpec, frame: Frame, state: State) -> Iterator[str]:
    if frame.thread is not state.conversation:
        if any(isinstance(item, ContextItem) for item in frame.thread.items):
            yield "The rest of your conversation. It sees only its request and what its caller adds."
        else:
            yield "Your conversation with the team. A delegate sees only its request and its own dialogue."
    if any(name == frame.agent for name, _ in state.redacted):
        yield "What a guard redacted."
    if agent.include_contents == "none" and frame.mode == "chat":
        yield "The conversation. This agent is set to see only its input."
    else:
        yield from _unseen_items(agent, frame)


def _unseen_items(agent: AgentSpec, frame: Frame) -> Iterator[str]:
    length = len(frame.thread.items)
    # A checkpoint keeps an example of every kind of item that an agent may not see.
    hidden = (item for _, item in present(frame.thread.items) if not history.may_see(frame, item))
    excluded = [item for item in hidden if not (isinstance(item, Round) and item.is_empty)]
    unshown = history.count_visible(agent, frame, 0, length) - len(history.visible(agent, frame, length))
    trimmed = history.left_out(agent, frame, history.latest_window(frame))
    if summarised := unshown - trimmed:
        yield f"The exact words of the oldest {summarised:,} of its messages. It has a summary of them."
    if trimmed:
        which = "next" if summarised else "oldest"
        yield f"The {which} {trimmed:,} of its messages, trimmed to fit the model."
    if cuts := history.latest_window(frame).cuts:
        yield f"The ends of long texts in {len(cuts):,} of its messages, cut to fit the model."
    if any(isinstance(item, Prompt) and item.blocked for item in excluded):
        yield "What a guard blocked."
    replies = [item for item in excluded if isinstance(item, Round | StepResult)]
    if siblings := [item.agent for item in replies if history.is_in_other_branch(frame, item)]:
        yield f"The work of {_name_list(siblings)}. Parallel branches never see each other."
    if others := [item.agent for item in replies if not history.is_in_other_branch(frame, item)]:
        yield f"Replies of {_name_list(others)} that were unfinished, held or sent back."


def _unseen_work(request: ModelRequest, by_id: dict[str, Call]) -> Iterator[str]:
    calls = [by_id[call.id] for m in request.messages if isinstance(m, AssistantMessage) for call in m.calls]
    if delegates := [call.delegate for call in sorted(calls, key=lambda call: call.ran_at) if call.delegate]:
        yield f"How {_name_list(delegates)} worked. A caller gets a delegate’s result alone."
    if cut := [call.name for call in calls if call.is_cut]:
        yield f"The end of a long result from {_name_list(cut)}, which was cut."


def _unseen_files(agent: AgentSpec, work: InFlight, state: State, request: ModelRequest) -> Iterator[str]:
    own, sent = sharing.files_of(work.frame, agent), set(pictures.in_messages(request.messages))
    if others := [name for name in state.files if name not in own]:
        yield f"Files that it was not handed: {_name_list(others)}."
    unsent = [file for file in own.values() if file.is_picture and file not in sent]
    if refused := [file.name for file in unsent if file.hash in work.withheld_pictures]:
        yield f"Pictures that its model does not take: {_name_list(refused)}."


def _unseen_state(state: State, instruction: Pieces) -> Iterator[str]:
    named = {placeholders.key_of(path, state.values) for _, path in instruction}
    if keys := [key for key in state.values if key not in named]:
        yield f"State that its instruction does not name: {_name_list(keys)}."


def _name_list(names: list[str]) -> str:
    return join_names([shorten(name, 64) for name in dict.fromkeys(names)], MAX_NAMES)
