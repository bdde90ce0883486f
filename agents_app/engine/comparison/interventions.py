"""What guards and hooks did to a run. One that let everything pass changed nothing, and is no difference."""

from collections.abc import Iterator

from agents_app.engine import toolset
from agents_app.engine.log import events
from agents_app.engine.text import canonical
from agents_app.engine.trace.spans import Trace

GUARDS, HOOKS = TOPICS = "Guards", "Hooks"


def interventions(event: events.FrameEvent, trace: Trace) -> Iterator[tuple[str, str]]:
    """Each with its topic."""
    call = trace.calls[call_id][1] if isinstance(call_id := getattr(event, "call", None), str) else None
    name = toolset.called_name(call) if call else ""
    if deed := _of_a_guard(event, name):
        yield GUARDS, deed
    if isinstance(event, events.HookReturned) and (deed := _of_a_hook(event)):
        yield HOOKS, f"{event.hook} at {event.point}{name and f' of {name}'} {deed}"


def _of_a_guard(event: events.FrameEvent, name: str) -> str:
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


def _of_a_hook(event: events.HookReturned) -> str:
    if event.error is not None:
        return f"{'refused' if event.refused else 'failed'}: {event.error}"
    return "" if event.value is None else f"gave {canonical(event.value)}"
