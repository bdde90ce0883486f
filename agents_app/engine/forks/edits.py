"""The one event that a fork may change."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from agents_app.engine import events, people, work
from agents_app.engine.effects import ModelReply, RemoteReply
from agents_app.engine.events import Entry, Event
from agents_app.engine.people import Refused
from agents_app.engine.state import State
from agents_app.engine.team import Team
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
    if work.reported_by(state, event) and not isinstance(event, events.HookReturned):
        return "result" if isinstance(event, events.CallFinished) else "text"
    return None


def replacement(team: Team, state: State, entry: Entry | None, edit: Edit, by: str) -> Event:
    field = entry and editable(state, entry.event)
    if not (entry and field):
        raise Refused("Only a message, a model's reply or a tool's result can be edited.", "edit")
    if edit.field != field:
        raise Refused(f"Event {entry.seq} is a {entry.event.type}, so its edit is a “{field}”.", "edit")
    event = entry.event
    if isinstance(event, events.CallFinished):
        return replace(event, result=clean(edit.value), error=None)
    text = people.checked_text(edit.value, "edit.text")
    if isinstance(event, events.MessageReceived):
        return replace(event, text=text, by=by)
    item = work.reported_by(state, event)
    assert item
    if isinstance(event, events.RemoteReplied):
        return work.report(team, state, item, RemoteReply(text, event.asks))
    # The text is the whole reply: calls and signed reasoning belonged to words that are gone.
    return work.report(team, state, item, ModelReply(text))
