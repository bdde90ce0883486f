from collections.abc import Iterator

from agents_app.engine import events
from agents_app.engine.decisions import endings
from agents_app.engine.events import Event
from agents_app.engine.state import Frame, State
from agents_app.engine.team import Team

# Loops of tool steps call no model, so no limit of the team's would ever stop them.
MAX_EVENTS = 20_000
EVENTS_PER_MODEL_CALL = 20


def start(state: State) -> Event | None:
    return events.TurnStarted(message=state.queue[0].seq) if state.queue else None


def first_frame(team: Team, state: State) -> Event:
    holder = team.agent(state.holder)
    return events.FrameStarted(frame=state.next_frame_id, agent=holder.name, kind=holder.kind, via="message")


def overrun(team: Team, state: State) -> Event | None:
    limit = max(MAX_EVENTS, EVENTS_PER_MODEL_CALL * team.spec.limits.model_calls)
    if state.seq - state.turn.counted_from < limit:
        return None
    return events.LimitReached(
        reason=f"The turn reached its limit of {limit:,} events. Does a loop never end?"
    )


def rest(team: Team, state: State) -> Event | None:
    """Nothing is in flight and no frame can move: the person is needed, or the model calls are used up."""
    waiting = {pending.frame for pending in state.pending.values()}
    stuck = (frame not in waiting and not frame.open_children for frame in state.open_frames.values())
    if any(stuck) and not state.awaits_budget:
        limit = team.spec.limits.model_calls
        assert state.turn.model_calls >= limit, "a frame can neither move nor wait"
        return events.LimitReached(reason=f"The turn reached its limit of {limit} model calls.")
    # Only a question takes a queued message. An approval would be rejected before the person had seen it.
    if state.queue and state.questions:
        queued, question = state.queue[0], state.questions[0]
        return events.MessageDelivered(
            message=queued.seq, text=queued.text, by=queued.by, answers=question.id
        )
    return events.TurnPaused() if state.turn.status == "running" else None


def end(state: State) -> Event:
    closing, root = state.turn.closing, state.turn.root
    if closing:
        failed = closing.ending == "failed"
        return (
            events.TurnEnded(status="failed", error=closing.reason)
            if failed
            else events.TurnEnded(status="stopped")
        )
    assert root
    if root.ending == "failed":
        return events.TurnEnded(status="failed", error=root.error)
    for frame in _silent_sources(root):
        if not frame.shown:
            return events.ResultShown(frame=frame.id)
    return events.TurnEnded(status="idle")


def _silent_sources(frame: Frame) -> Iterator[Frame]:
    """The frames that made this one's output without saying it to the person."""
    if frame.ending != "done" or frame.output is None:
        return
    if frame.mode != "chat":
        yield frame
    elif frame.kind == "parallel":
        for branch in frame.children:
            yield from _silent_sources(branch)
    elif source := (frame.successor if frame.kind == "llm" else endings.last_productive_step(frame)):
        yield from _silent_sources(source)
