"""Events into state. This reads every log ever written, so it knows no team and decides nothing."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from agents_app.engine.log.events import (
    CallFinished,
    Entry,
    Event,
    FrameEnded,
    FrameEvent,
    FrameStarted,
    StateSet,
)
from agents_app.engine.log.fold import frames, policy, remote, turns  # noqa: F401  (registers handlers)
from agents_app.engine.log.fold.base import handle
from agents_app.engine.log.state import State
from agents_app.engine.team.spec import TeamSpec


def apply(state: State, entry: Entry) -> None:
    if entry.seq != state.seq + 1:
        raise ValueError(f"Event {entry.seq} cannot follow event {state.seq}.")
    state.seq = entry.seq
    # Straight from the registry: a long log pays for the dispatcher's wrapper on every event.
    handle.registry.get(type(entry.event), handle)(entry.event, state, entry.time)
    if changes := writes(entry.event):
        state.values.update(changes)
    if isinstance(entry.event, StateSet):
        for key in entry.event.removed:
            state.values.pop(key, None)


def fold(entries: Iterable[Entry]) -> State:
    state = State()
    for entry in entries:
        apply(state, entry)
    return state


def record(state: State, event: Event, time: datetime) -> Entry:
    """Give a new event its place in the log, and apply it."""
    agent = None
    if isinstance(event, FrameEvent):
        agent = event.agent if isinstance(event, FrameStarted) else state.frames[event.frame].agent
    entry = Entry(state.seq + 1, time, agent, event)
    apply(state, entry)
    return entry


def spec_at(state: State, spec: TeamSpec, seq: int) -> TeamSpec:
    """The team that event `seq` ran on, given the whole session's state: a fork may have changed it."""
    earlier = (fork.earlier_team for at, fork in state.forks.items() if at > seq and fork.earlier_team)
    return TeamSpec.model_validate(document) if (document := next(earlier, None)) else spec


def writes(event: Event) -> dict[str, Any]:
    """The state keys that an event sets."""
    if isinstance(event, (CallFinished, StateSet)):
        return event.changes
    if isinstance(event, FrameEnded) and event.output_key:
        return {event.output_key: event.output}
    return {}
