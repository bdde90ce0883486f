"""The part of a session's state that belongs to one person: `user:` keys, and delegates' `user` memory.

A colleague's turn changes that part only for a while, and a fork by someone else starts from their own.
Both come down to logging the difference between what the session has and what its owner should have.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from agents_app.engine.log import delegation, events, fold, scopes
from agents_app.engine.log.events import Entry, Event, Exchange
from agents_app.engine.log.state import State


@dataclass
class PersonalData:
    values: dict[str, Any] = field(default_factory=dict)
    memories: dict[str, tuple[Exchange, ...]] = field(default_factory=dict)  # by delegate

    @classmethod
    def in_state(cls, state: State) -> Self:
        memories = {name: kept for (scope, name), kept in state.memories.items() if scope == "user"}
        return cls(scopes.personal(state.values), memories)

    @classmethod
    def in_log(cls, entries: Iterable[Entry], owner: str) -> Self:
        """What the log leaves to its owner: all but what was written in turns where a colleague had a say."""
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
        """A copy that also has what these events, the log's latest, have written."""
        data = PersonalData(dict(self.values), dict(self.memories))
        for event in work:
            if not isinstance(event, events.StateSet):
                written = scopes.personal(event.writes)
                data.values |= {key: state.values[key] for key in written if key in state.values}
            if isinstance(event, events.FrameEnded) and (name := _remembering_delegate(state, event)):
                data.memories[name] = state.memories.get(("user", name), ())
        return data


def is_owners_turn(state: State, owner: str) -> bool:
    """Whether the latest turn may change what is kept for the owner: no colleague has had a say in it."""
    return not state.turns or state.turn.contributors <= {owner, ""}


def since_speaker_changed(speaker: str, turn: Sequence[Event]) -> Sequence[Event]:
    """The events of a turn that `speaker` began, from the last time that another person had a say."""
    start = 0
    for place, event in enumerate(turn):
        if isinstance(event, events.UserEvent) and event.by != speaker and _steers_turn(event):
            speaker, start = event.by, place
    return turn[start:]


def value_changes(values: Mapping[str, Any], wanted: Mapping[str, Any]) -> Iterator[events.StateSet]:
    """The event, if one is needed, after which the `user:` keys among `values` are exactly `wanted`."""
    changes = scopes.differing(wanted, values)
    removed = tuple(key for key in scopes.personal(values) if key not in wanted)
    if changes or removed:
        yield events.StateSet(changes=changes, removed=removed, source="owner")


def hand_over(state: State, data: PersonalData, is_new_owner: bool) -> list[Event]:
    """The events that give a fork its owner's data in place of what it has copied."""
    had = PersonalData.in_state(state).memories
    # A delegate at work may have been shown what has since been cleared, so the memories can be equal.
    at_work = {f.agent for f in state.open_frames.values() if f.options.memory == "user" and f.context}
    recalled = [
        events.MemoryRecalled(delegate=name, exchanges=data.memories.get(name, ()), replaces_shown=True)
        for name in sorted({*had, *data.memories, *at_work})
        if had.get(name, ()) != data.memories.get(name, ()) or (is_new_owner and name in at_work)
    ]
    return [*value_changes(state.values, data.values), *recalled]


def _remembering_delegate(state: State, event: events.FrameEnded) -> str | None:
    """The delegate whose `user` memory this event adds to."""
    frame = state.frames[event.frame]
    return frame.agent if frame.options.memory == "user" and delegation.exchange(frame) else None


def _steers_turn(event: Event) -> bool:
    match event:
        case events.MessageReceived():
            return bool(event.answers or event.rejects)  # Any other message is queued for a later turn.
        case events.ApprovalDecided():
            return bool(event.reason) or event.arguments is not None
    return isinstance(event, events.RetryRequested | events.Forked)
