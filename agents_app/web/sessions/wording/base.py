from collections.abc import Iterator
from functools import singledispatch

from agents_app.engine import toolset
from agents_app.engine.log import events
from agents_app.engine.team.spec import COMPLETE_PHASE
from agents_app.engine.trace.spans import Span, Trace
from agents_app.web.sessions.lines import Line, Tone
from agents_app.web.sessions.viewpoint import Level

Lines = Iterator[Line]
ALWAYS, USUAL, FINE = Level.CONVERSATION, Level.DELEGATIONS, Level.EVERYTHING
REFUSERS: dict[events.Refuser, str] = {
    "policy": "the delegation policy",
    "guard": "a guard",
    "hook": "a hook",
    "skill": "a skill",
    "limit": "a limit",
}


@singledispatch
def describe(event: events.Event, seq: int, trace: Trace) -> Lines:
    """The lines for the event at `seq`, as things stand at `trace`."""
    yield Line(f"{event.type.replace('_', ' ').capitalize()}.", is_sentence=True)


def sentence(text: str, level: Level = USUAL, tone: Tone = "", detail: str = "") -> Line:
    return Line(text, level, tone=tone, detail=detail, is_sentence=True)


def deed(event: events.UserEvent, text: str, detail: str = "") -> Line:
    """`text` reads on from the person's name."""
    return Line(text, ALWAYS, detail=detail, is_sentence=True, by=event.by)


def is_about_budget(wait: Span, trace: Trace) -> bool:
    return isinstance(trace.entry(wait.start).event, events.BudgetReached)


def subject_of(wait: Span, trace: Trace) -> str:
    if wait.call:
        return "the checkpoint" if wait.call.name == COMPLETE_PHASE else toolset.called_name(wait.call)
    asked = trace.entry(wait.start).event
    if isinstance(asked, events.ApprovalRequested) and asked.kind == "unknown_outcome":
        return f"the request to {wait.frame.agent}"
    is_text = isinstance(asked, events.ApprovalRequested) and asked.gate
    return "what a guard held" if is_text else f"the step {wait.frame.agent}"
