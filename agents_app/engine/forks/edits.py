"""The one event that a fork may change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from agents_app.engine import commands, loop
from agents_app.engine.commands import Refused
from agents_app.engine.effects import ModelReply, RemoteReply
from agents_app.engine.log import events, fold
from agents_app.engine.log.events import Entry, Event
from agents_app.engine.log.state import State
from agents_app.engine.team.resolved import Team
from agents_app.engine.text import clean

Field = Literal["text", "result"]


@dataclass(frozen=True)
class Edit:
    field: Field
    value: Any


def editable(state: State, event: Event) -> Field | None:
    """What an edit of `event` replaces, given the state just before it."""
    if isinstance(event, events.MessageReceived):
        return "text"
    if loop.finished_by(state, event) and not isinstance(event, events.HookReturned):
        return "result" if isinstance(event, events.CallFinished) else "text"
    return None


def source(log: Sequence[Entry], at: int) -> int:
    """Where a message or a reply was passed on only later, an edit of it is made where it first came."""
    event = log[at - 1].event if at <= len(log) else None
    if isinstance(event, events.MessageDelivered):
        return event.message
    if not isinstance(event, events.ReplyReleased | events.ResultShown):
        return at
    frame = fold.fold(log[: at - 1]).frames[event.frame]
    is_from_a_call = isinstance(event, events.ResultShown) and frame.calls
    return frame.round.seq if frame.round and not is_from_a_call else at


def replacement(team: Team, state: State, entry: Entry | None, edit: Edit, by: str) -> Event:
    field = entry and editable(state, entry.event)
    if not (entry and field):
        raise Refused("Only a message, a model's reply or a tool's result can be edited.", "edit")
    if edit.field != field:
        raise Refused(f"Event {entry.seq} is a {entry.event.type}, so its edit is a “{field}”.", "edit")
    event = entry.event
    if isinstance(event, events.CallFinished):
        return replace(event, result=clean(edit.value), error=None)
    text = commands.checked_text(edit.value, "edit.text")
    if isinstance(event, events.MessageReceived):
        return replace(event, text=text, by=by)
    item = loop.finished_by(state, event)
    assert item
    if isinstance(event, events.RemoteReplied):
        return loop.outcome_event(team, state, item, RemoteReply(text, event.asks))
    # The text is the whole reply: calls and signed reasoning belonged to words that are gone.
    return loop.outcome_event(team, state, item, ModelReply(text))
