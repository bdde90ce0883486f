"""What a model was sent, where each part of it came from, and what it was not sent."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from agents_app.engine import events, history, placeholders, prompts, work
from agents_app.engine.effects import AssistantMessage, ModelRequest, UserMessage
from agents_app.engine.moments import Moment
from agents_app.engine.spec import AgentSpec, TeamSpec
from agents_app.engine.state import Frame, State
from agents_app.engine.text import shorten
from agents_app.engine.threads import Prompt

MOST_NAMES = 8


@dataclass(frozen=True)
class Part:
    title: str
    text: str
    source: str = ""
    seq: int = 0  # the event that it came from
    is_code: bool = False
    pieces: tuple[tuple[str, str], ...] = ()  # `text` in stretches, each with the state key that filled it


@dataclass(frozen=True)
class Inspection:
    request: ModelRequest
    system: list[Part]
    history: list[Part]
    withheld: list[str]


def inspect(spec: TeamSpec, moment: Moment) -> Inspection:
    """The model call that is the moment's last event. The request is built by the code that sent it."""
    state = moment.state
    item = state.in_flight[moment.seq]
    request, agent = work.effect(spec, state, item), spec.agents_by_name[item.frame.agent]
    assert isinstance(request, ModelRequest)
    system = list(_system(agent, request.system, prompts.with_now(state.values, state.turn.now)))
    parts: list[Part] = []
    for message in request.messages:
        parts += [_told(message, item.frame, moment)] if isinstance(message, UserMessage) else _own(message)
    withheld = [
        *_unseen_history(agent, item.frame, state),
        *_unseen_work(moment, request),
        *_unseen_state(state, system),
    ]
    return Inspection(request, system, parts, withheld)


def _system(agent: AgentSpec, system: str, values: Mapping[str, Any]) -> Iterator[Part]:
    pieces = tuple(placeholders.pieces(agent.instruction, values))
    instruction = "".join(text for text, _ in pieces)
    if not instruction.strip():
        yield Part("Briefing", system, "added by Retinue")
    elif system.startswith(f"{instruction}\n\n"):
        yield Part("Instruction", instruction, "from the team", pieces=pieces)
        yield Part("Briefing", system[len(instruction) + 2 :], "added by Retinue")
    else:  # Another release wrote this prompt, in a way that can no longer be taken apart.
        yield Part("System prompt", system)


def _told(message: UserMessage, frame: Frame, moment: Moment) -> Part:
    text, seq = message.text, message.seq
    entry = moment.entry(seq) if seq else None
    if entry and isinstance(entry.event, events.MessageReceived):
        return Part("Message", text, "from you", seq)
    if entry and isinstance(entry.event, events.FrameEnded):
        return Part("Result of a step", text, f"from {entry.agent}", seq)
    if entry and entry.agent != frame.agent:
        return Part("Quoted", text, f"from {entry.agent}", seq)
    if text.startswith(history.NOTE) and not (entry and isinstance(entry.event, events.FrameStarted)):
        return Part("Note", text, "added by Retinue")
    return Part("Request", text, f"from {frame.parent.agent if frame.parent else 'you'}", seq)


def _own(message: AssistantMessage) -> Iterator[Part]:
    if message.reasoning:
        yield Part("Own reasoning", message.reasoning, "only if the provider is the same", message.seq)
    if message.text:
        yield Part("Own reply", message.text, "earlier", message.seq)
    for call in message.calls:
        yield Part("Own call", call.arguments, f"to {call.name}", message.seq, is_code=True)
    for call in message.calls:
        yield Part("Result", call.result, f"from {call.name}", is_code=True)


def _unseen_history(agent: AgentSpec, frame: Frame, state: State) -> Iterator[str]:
    if frame.thread is not state.conversation:
        within = {"task": "A task", "single_turn": "An agent that answers once"}.get(frame.mode)
        why = (
            f"{within} sees only its request and its own dialogue." if within else "It works for a delegate."
        )
        yield f"Your conversation with the team. {why}"
    items = frame.thread.items
    shown = {place for place, _ in history.visible(agent, frame, len(items))}
    hidden = [(place, item) for place, item in enumerate(items) if place not in shown]
    if agent.include_contents == "none" and frame.mode == "chat":
        yield "The conversation. It is set to see only its input."
        return
    start = frame.thread.starts.get(frame.agent, 0)
    if trimmed := sum(place < start and history.may_see(frame, item) for place, item in hidden):
        yield f"The oldest {trimmed:,} of its messages, trimmed to fit the model."
    apart = [item for _, item in hidden if not (isinstance(item, Prompt) or history.may_see(frame, item))]
    if siblings := [item.agent for item in apart if history.is_in_other_branch(frame, item)]:
        yield f"The work of {_listed(siblings)}. Parallel branches never see each other."
    if misses := [i.agent for i in apart if not history.is_in_other_branch(frame, i)]:
        yield f"Replies of {_listed(misses)} that were unfinished or did not fit their schema."


def _unseen_work(moment: Moment, request: ModelRequest) -> Iterator[str]:
    sent = [call.id for m in request.messages if isinstance(m, AssistantMessage) for call in m.calls]
    calls = {moment.calls[call_id][1]: None for call_id in sent}
    if delegates := [other.agent for other in moment.state.frames.values() if other.call in calls]:
        yield f"How {_listed(delegates)} worked. A caller gets a delegate’s result alone."
    if cut := [call.name for call in calls if call.is_cut]:
        yield f"The end of a long result from {_listed(cut)}, which was cut."


def _unseen_state(state: State, system: list[Part]) -> Iterator[str]:
    named = {key for _, key in system[0].pieces}
    if keys := [key for key in state.values if key not in named]:
        yield f"State that its instruction does not name: {_listed(keys)}."


def _listed(names: list[str]) -> str:
    distinct = [shorten(name, 64) for name in dict.fromkeys(names)]
    rest = len(distinct) - MOST_NAMES
    return ", ".join(distinct[:MOST_NAMES]) + (f" and {rest} more" if rest > 0 else "")
