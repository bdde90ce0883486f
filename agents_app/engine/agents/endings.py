"""The ways in which a frame ends."""

from typing import Any

from agents_app.engine.log import events
from agents_app.engine.log.events import Event
from agents_app.engine.log.state import Frame
from agents_app.engine.team.resolved import Team


def done(team: Team, frame: Frame, output: Any) -> events.FrameEnded:
    key = team.agent(frame.agent).output_key if output is not None else None
    return events.FrameEnded(frame=frame.id, ending="done", output=output, output_key=key or None)


def failed(frame: Frame, error: str) -> events.FrameEnded:
    return events.FrameEnded(frame=frame.id, ending="failed", error=error)


def like(frame: Frame, child: Frame) -> Event:
    assert child.ending
    return events.FrameEnded(frame=frame.id, ending=child.ending, output=child.output, error=child.error)


def unwind(frame: Frame) -> Event | None:
    """Close a frame from the bottom up: its children, then each open call, then itself."""
    assert frame.closing
    if frame.open_children:
        return None
    for call in frame.calls:
        if not call.finished:
            doubt = " It may have taken effect." if call.lost else ""
            error = f"Interrupted. {frame.closing.reason or 'The loop has ended.'}{doubt}"
            return events.CallFinished(frame=frame.id, call=call.id, error=error)
    return events.FrameEnded(frame=frame.id, ending=frame.closing.ending, error=frame.closing.reason)


def last_productive_step(frame: Frame) -> Frame | None:
    return next((step for step in reversed(frame.children) if step.output is not None), None)


def rejection(reason: str) -> str:
    return f"The person rejected this: {reason}" if reason else "The person rejected this."


def not_repeated(why: str, reason: str) -> str:
    """For a rejection of something that may have happened already."""
    return f"{why} The person said: {reason}" if reason else why
