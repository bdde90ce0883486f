"""Keeping what a colleague writes in a session out of its owner's later turns."""

from collections.abc import Iterator

from agents_app.engine.log import codec, events
from agents_app.engine.log.events import Entry
from agents_app.engine.log.state import State
from agents_app.engine.replay import personal_data
from agents_app.engine.replay.personal_data import PersonalData
from agents_app.models import Event, Session
from agents_app.runtime import accounts


def has_colleague(session: Session, state: State) -> bool:
    """Whether someone other than the owner has had a say in the latest turn, or in any turn of a fork.

    A fork has only its log, where an earlier turn's writes remain if Stop came before they were undone.
    """
    turns = state.turns[-1:] if session.source == Session.Source.STARTED else state.turns
    named = {name for turn in turns for name in turn.contributors if name}
    return bool(named and named - {accounts.owner_of(session)})  # In local mode this spares a query.


def after_colleague(session: Session, state: State, stored: PersonalData) -> PersonalData:
    """What the session should go on with, when a colleague has had a say in it.

    That is the owner's own data. A turn that merely resumes, as after an approval, also keeps what it has
    written since the latest person to speak in it took over.
    """
    if session.source != Session.Source.STARTED:  # A fork stores nothing outside its log.
        stored = PersonalData.in_log(_entries(session, 0, state.seq), accounts.owner_of(session))
    if not state.in_turn:
        return stored
    prompt = state.turn.prompt
    later = [entry.event for entry in _entries(session, prompt.seq, state.seq)]
    start = max(place for place, event in enumerate(later) if isinstance(event, events.TurnStarted))
    return stored.with_work(state, personal_data.since_speaker_changed(prompt.by, later[start:]))


def _entries(session: Session, after: int, until: int) -> Iterator[Entry]:
    # Not through `runtime.log`, which imports the modules that call this one.
    for row in Event.objects.filter(session=session, seq__gt=after, seq__lte=until).order_by("seq"):
        yield Entry(row.seq, row.time, row.agent or None, codec.parse(row.type, row.payload))
