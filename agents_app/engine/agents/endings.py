"""The events with which a frame ends, for every kind of agent."""

from typing import Any

from agents_app.engine.log import events
from agents_app.engine.log.events import Event, FrameEnded
from agents_app.engine.log.state import Frame
from agents_app.engine.team.resolved import Team


def done(team: Team, frame: Frame, output: Any) -> FrameEnded:
    key = team.agent(frame.agent).output_key if output is not None else None
    is_local = bool(key) and frame.scope.is_item
    return FrameEnded(frame=frame.id, ending="done", output=output, output_key=key or None, is_local=is_local)


def failed(frame: Frame, error: str, code: events.FrameErrorCode | None = None) -> FrameEnded:
    return FrameEnded(frame=frame.id, ending="failed", error=error, error_code=code)


def declined(frame: Frame, error: str | None) -> FrameEnded:
    return FrameEnded(frame=frame.id, ending="declined", error=error)


def same_as(frame: Frame, child: Frame) -> FrameEnded:
    assert child.ending
    return FrameEnded(frame=frame.id, ending=child.ending, output=child.output, error=child.error)


def unwind(frame: Frame) -> Event | None:
    """The next event that closes a frame. It waits for its children, ends each open call, then ends."""
    assert frame.closing
    if frame.open_children:
        return None
    for call in frame.calls:
        if not call.finished:
            doubt = " It may have taken effect." if call.lost else ""
            error = f"Interrupted. {frame.closing.reason or 'The loop has ended.'}{doubt}"
            return events.CallFinished(frame=frame.id, call=call.id, error=error, error_code="interrupted")
    return FrameEnded(frame=frame.id, ending=frame.closing.ending, error=frame.closing.reason)
