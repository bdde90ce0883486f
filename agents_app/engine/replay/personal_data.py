"""The part of a session's state that belongs to one user: `user:` keys, and delegates' `user` memory.

A colleague's changes to that data last only for their turn, and a fork by another user starts from that
user's own data. In both cases, the difference between what the session has and what its owner should have is
logged as events. In a session that has an end user, the data is that end user's.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from agents_app.engine.log import delegation, events, fold, scopes
from agents_app.engine.log.events import Entry, Event, Exchange
from agents_app.engine.log.state import State, Turn


@dataclass
class PersonalData:
    """One user's `user:` values and delegate memories."""

    values: dict[str, Any] = field(default_factory=dict)
    memories: dict[str, tuple[Exchange, ...]] = field(default_factory=dict)  # by delegate

    @classmethod
    def in_state(cls, state: State) -> Self:
        memories = {name: kept for (scope, name), kept in state.memories.items() if scope == "user"}
        return cls(scopes.personal(state.values), memories)

    @classmethod
    def in_log(cls, entries: Iterable[Entry], owner: str) -> Self:
        """The owner's data at the end of a log, without the writes of turns that a colleague steered."""
        state, data = State(), cls()
        for entry in entries:
            fold.apply(state, entry)
            match event := entry.event:
                case events.SessionStarted() | events.Forked():
                    data = cls.in_state(state)
                case events.StateSet():
                    data.values = {k: v for k, v in data.values.items() if k not in event.removed}
                    data.values |= scopes.personal(event.changes)
                case events.MemoryRecalled():
                    data.memories[event.delegate] = event.exchanges
                case events.MemoryCleared():
                    data.memories.pop(event.delegate, None)
                case _ if is_owners_turn(state, owner):
                    data.values |= scopes.personal(event.writes)
                    if isinstance(event, events.FrameEnded) and (name := _remembering_delegate(state, event)):
                        data.memories[name] = state.memories["user", name]
        return data

    def with_work(self, state: State, work: Iterable[Event]) -> "PersonalData":
        """A copy that includes the writes of `work`, which are the latest events folded into `state`."""
        data = PersonalData(dict(self.values), dict(self.memories))
        for event in work:
            if not isinstance(event, events.StateSet):
                written = scopes.personal(event.writes)
                data.values |= {key: state.values[key] for key in written if key in state.values}
            if isinstance(event, events.FrameEnded) and (name := _remembering_delegate(state, event)):
                data.memories[name] = state.memories.get(("user", name), ())
        return data


def is_owners_turn(state: State, owner: str) -> bool:
    """Whether the latest turn may change the owner's stored data, because no colleague has steered it."""
    return not state.turns or belongs_to_owner(state.turn, state, owner)


def belongs_to_owner(turn: Turn, state: State, owner: str) -> bool:
    """An end user's turns are those that they began, since it is the staff's job to decide things in them.

    In a fork, which stores nothing, the fork's owner may also speak for the end user.
    """
    if turn.prompt.sender == "end_user":
        return True
    return turn.contributors <= {owner, ""} and bool(state.forks or not state.end_user)


def since_speaker_changed(speaker: str, turn: Sequence[Event]) -> Sequence[Event]:
    """The events of a turn that `speaker` began, from the last point at which another user took over."""
    start = 0
    for index, event in enumerate(turn):
        if isinstance(event, events.UserEvent) and event.contributor != speaker and _steers_turn(event):
            speaker, start = event.contributor, index
    return turn[start:]


def value_changes(values: Mapping[str, Any], wanted: Mapping[str, Any]) -> Iterator[events.StateSet]:
    """The event, if one is needed, after which the `user:` keys among `values` are exactly `wanted`."""
    changes = scopes.differing(wanted, values)
    removed = tuple(key for key in scopes.personal(values) if key not in wanted)
    if changes or removed:
        yield events.StateSet(changes=changes, removed=removed, source="owner")


def hand_over(state: State, data: PersonalData, is_new_owner: bool) -> list[Event]:
    """The events that give a fork its owner's data in place of the data that it has copied."""
    copied = PersonalData.in_state(state).memories
    # A running delegate may have been shown memories that were cleared since. A new owner replaces those
    # even if the stored memories are equal.
    running = {f.agent for f in state.open_frames.values() if f.options.memory == "user" and f.context}
    recalled = [
        events.MemoryRecalled(delegate=name, exchanges=data.memories.get(name, ()), replaces_shown=True)
        for name in sorted({*copied, *data.memories, *running})
        if copied.get(name, ()) != data.memories.get(name, ()) or (is_new_owner and name in running)
    ]
    return [*value_changes(state.values, data.values), *recalled]


def _remembering_delegate(state: State, event: events.FrameEnded) -> str | None:
    """The delegate whose `user` memory this event adds to."""
    frame = state.frames[event.frame]
    return frame.agent if frame.options.memory == "user" and delegation.exchange(frame) else None


def _steers_turn(event: Event) -> bool:
    """Whether a user's event makes that user a contributor to the running turn."""
    match event:
        case events.MessageReceived():
            return bool(event.answers or event.rejects)  # Any other message is queued for a later turn.
        case events.ApprovalDecided():
            return bool(event.reason) or event.arguments is not None
    return isinstance(event, events.RetryRequested | events.Forked)
