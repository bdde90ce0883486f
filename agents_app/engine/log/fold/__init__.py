"""Folding events into state.

The fold must read every log ever written, so it knows no team and decides nothing. Each event has a handler
in one of this package's modules.
"""

from collections.abc import Iterable
from datetime import datetime

from agents_app.engine.log import problems
from agents_app.engine.log.events import Entry, Event, Forked, FrameEvent, FrameStarted
from agents_app.engine.log.fold import frames, policy, remote, turns  # noqa: F401  (registers handlers)
from agents_app.engine.log.fold.base import handle
from agents_app.engine.log.state import State
from agents_app.engine.team.spec import TeamSpec


def apply(state: State, entry: Entry) -> None:
    if entry.seq != state.seq + 1:
        raise ValueError(f"Event {entry.seq} cannot follow event {state.seq}.")
    if found := problems.found_by(entry, state):
        state.problems.extend(found)
    if state.status == "running":
        state.running_seconds += seconds_before(entry, state)
    state.seq, state.time, event = entry.seq, entry.time, entry.event
    # The registry is asked directly, because singledispatch's wrapper would slow down opening a long log.
    handle.registry.get(type(event), handle)(event, state, entry.time)
    if changes := event.writes:
        state.values.update(changes)
        state.written.update(dict.fromkeys(changes, entry.seq))


def seconds_before(entry: Entry, state: State) -> float:
    """The time from the state's latest event to this one. The time until a fork was made does not count."""
    # Machines' clocks differ, so an event may seem to come before the one that it follows.
    if state.time is None or entry.time < state.time or isinstance(entry.event, Forked):
        return 0
    return (entry.time - state.time).total_seconds()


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
    """The team that event `seq` ran on, which a later fork may have changed. `state` is the whole log's."""
    earlier = (fork.earlier_team for at, fork in state.forks.items() if at > seq and fork.earlier_team)
    return TeamSpec.model_validate(document) if (document := next(earlier, None)) else spec
