"""What two runs must agree on: routing, tool calls and state. Order across parallel work does not count."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from agents_app.engine import loop
from agents_app.engine.log import events, fold
from agents_app.engine.log.events import Entry
from agents_app.engine.log.state import Frame, State
from agents_app.engine.text import canonical

STOPPED = "the turn ends as stopped"


@dataclass(frozen=True)
class Fact:
    turn: int
    path: str  # the agents from the turn's first down to the one that acts
    text: str
    seq: int = field(compare=False)
    detail: str = field(default="", compare=False)  # wording that a release may change


def of(log: Sequence[Entry], same_words: bool) -> list[Fact]:
    """Without `same_words`, what a model wrote freely is left out."""
    state = State()
    # A call that is asked about or started again, after a crash or a fork, is still one call.
    found: dict[Hashable, list[Fact]] = {}
    for entry in log:
        event = entry.event
        was_run = loop.finished_by(state, event) is not None
        if isinstance(event, events.Forked):  # What was in flight never ran in this session.
            for item in state.in_flight.values():
                found.pop(_identity(item.event), None)
        fold.apply(state, entry)
        frame = state.frames[event.frame] if isinstance(event, events.FrameEvent) else None
        texts = [
            *_routing(event, frame),
            *_calls(event, frame, was_run, same_words),
            *_writes(event, same_words),
        ]
        where = len(state.turns), path(frame) if frame else ""
        if facts := [Fact(*where, text, entry.seq, getattr(event, "error", None) or "") for text in texts]:
            found.setdefault(_identity(event) or entry.seq, facts)
    return [fact for facts in found.values() for fact in facts]


def path(frame: Frame) -> str:
    return " > ".join(reversed([each.agent for each in frame.lineage()]))


def place(frame: Frame) -> Hashable:
    """A frame's place in its turn, which unlike its id does not depend on the order of parallel work."""
    if frame.parent is None:
        return frame.agent
    if frame.call:
        return place(frame.parent), frame.agent, frame.parent.calls.index(frame.call)
    return place(frame.parent), frame.agent


def first_unmatched(facts: Sequence[Fact], others: Sequence[Fact]) -> Fact | None:
    available = Counter(others)
    for fact in facts:
        if not available[fact]:
            return fact
        available[fact] -= 1
    return None


def _identity(event: events.Event) -> Hashable:
    if isinstance(event, events.ToolStarted | events.ApprovalRequested) and event.call:
        return event.type, event.call
    return None


def _routing(event: events.Event, frame: Frame | None) -> Iterator[str]:
    match event:
        case events.FrameStarted(via="step") if frame and frame.parent and frame.parent.kind != "parallel":
            yield f"starts as step {len(frame.parent.children)}, in mode {event.mode}"
        case events.FrameStarted():
            how = {
                "message": "the message",
                "transfer": "a transfer",
                "call": "a call",
                "step": "its workflow",
            }
            yield f"is started by {how[event.via]}, in mode {event.mode}"
        case events.FrameEnded():
            yield f"ends as {event.ending}"
        case events.StepBlocked():
            yield f"is blocked by a {event.by}"
        case events.HookReturned():
            yield f"has the hook {event.hook} run at {event.point}"
        case events.QuestionAsked():
            yield "asks the person a question"
        case events.TurnEnded():
            yield f"the turn ends as {event.status}"


def _calls(event: events.Event, frame: Frame | None, was_run: bool, same_words: bool) -> Iterator[str]:
    match event:
        case events.ToolStarted():
            yield f"calls {event.tool}({canonical(event.arguments)})"
        case events.ApprovalRequested(kind="approval" | "repeat") if frame:
            act = f"call {frame.find_call(event.call).name}" if event.call else "start"
            yield f"waits for approval to {act}"
        case events.CallFinished(skill=events.SkillStep(kind="phase") as step):
            yield f"completes the phase “{step.phases[step.done - 1]}” of {step.skill}"
        case events.CallFinished(skill=events.SkillStep() as step):
            yield f"loads {step.path} of {step.skill}"
        case events.SkillPreloaded(skill=step):
            yield f"starts with {step.skill} loaded"
        case events.ModelReplied(rejected_by="skill") if same_words:
            yield "has its answer sent back by a skill"
        case events.CallFinished(error=str()) if frame and same_words and not (was_run or frame.closing):
            yield f"has its call to {frame.find_call(event.call).name} refused"


def _writes(event: events.Event, same_words: bool) -> Iterator[str]:
    values = event.state if isinstance(event, events.SessionStarted) else event.writes
    for key, value in values.items():
        is_answer = isinstance(event, events.FrameEnded) and not same_words
        yield f"sets state “{key}”" + ("" if is_answer else f" to {canonical(value)}")
