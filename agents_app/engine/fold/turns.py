from datetime import datetime

from agents_app.engine import events
from agents_app.engine.fold.handlers import close, drop_temporary_values, handle
from agents_app.engine.state import Closing, State, Turn


@handle.register
def session_started(event: events.SessionStarted, state: State, time: datetime) -> None:
    state.holder, state.values = event.holder, dict(event.state)


@handle.register
def state_set(event: events.StateSet, state: State, time: datetime) -> None:
    """`apply` makes the writes of every event."""


@handle.register
def turn_started(event: events.TurnStarted, state: State, time: datetime) -> None:
    drop_temporary_values(state)
    prompt = state.queue.popleft()
    state.conversation.items.append(prompt)
    state.turns.append(Turn(prompt, now=time))


@handle.register
def turn_paused(event: events.TurnPaused, state: State, time: datetime) -> None:
    state.turn.status = "waiting"


@handle.register
def turn_ended(event: events.TurnEnded, state: State, time: datetime) -> None:
    state.turn.status, state.turn.error = event.status, event.error
    if event.status != "failed":  # A failed turn may yet be retried; the next one drops them instead.
        drop_temporary_values(state)


@handle.register
def turn_failing(event: events.LimitReached | events.TurnAborted, state: State, time: datetime) -> None:
    state.turn.closing = Closing("failed", event.reason)
    close(state, state.open_frames.values(), Closing("interrupted", event.reason))
