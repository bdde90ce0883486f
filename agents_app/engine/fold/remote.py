from datetime import datetime

from agents_app.engine import events
from agents_app.engine.fold.handlers import handle
from agents_app.engine.state import ANSWER, Abandoned, Errand, Frame, State, Told, Work
from agents_app.engine.threads import Round


@handle.register
def remote_called(event: events.RemoteCalled, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    frame.busy, frame.round = True, None
    state.in_flight[state.seq] = Work(frame, event, started=time)
    errand = state.errands.setdefault(frame.id, Errand())
    errand.awaited = errand.latest = state.seq
    errand.is_accepted, errand.reply = event.resumes, None


@handle.register
def remote_progressed(event: events.RemoteProgressed, state: State, time: datetime) -> None:
    if event.uncancelled:
        return
    errand = state.errands[event.frame]
    errand.progress, errand.latest = event.text or errand.progress, state.seq
    if event.handle:
        errand.handle, errand.is_accepted, errand.is_open = event.handle, True, True


@handle.register
def remote_replied(event: events.RemoteReplied, state: State, time: datetime) -> None:
    frame, errand = state.frames[event.frame], state.errands[event.frame]
    effort = state.efforts[frame.agent]
    effort.tool_seconds += state.in_flight.pop(errand.awaited).seconds_until(time)
    if event.usage:
        for totals in (state.usage, frame.usage, effort):
            totals.add(event.usage)
    frame.busy = False
    errand.awaited, errand.reply, errand.progress = 0, event, ""
    errand.handle, errand.is_open = event.handle or errand.handle, event.is_open
    if event.error is not None:
        return
    said = events.ModelReplied(frame=frame.id, text=event.text, miss=event.miss, guarded=event.guarded)
    frame.round = Round(state.seq, frame.id, frame.agent, frame.branches, said, [], event.held)
    frame.thread.items.append(frame.round)
    frame.steps += 1
    errand.told = len(frame.thread.items)
    if event.spoken:
        state.told.append(Told(state.seq, frame.agent, event.text))
    if event.miss:
        frame.misses.setdefault(ANSWER, set()).add(state.seq)


def end_errand(state: State, frame: Frame) -> None:
    """As its frame ends, work that is still open is left to be cancelled."""
    if (errand := state.errands.pop(frame.id, None)) is None:
        return
    if errand.handle and errand.is_open:
        state.abandoned[state.seq] = Abandoned(frame.id, errand.handle)
    if frame.terms.memory == "session":
        # After any other ending the remote history may be spoilt or gone, so ours is sent in its place.
        state.remote_memories.pop(frame.agent, None)
        if errand.handle and frame.ending == "done":
            state.remote_memories[frame.agent] = errand.handle


def start_afresh(state: State) -> None:
    """A fork neither continues nor cancels the remote work of its origin."""
    state.errands = {frame: Errand(reply=errand.reply) for frame, errand in state.errands.items()}
    state.remote_memories.clear()
    state.abandoned.clear()
