"""A session's log in the database, and the state that it folds to."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import F, TextField, Value
from django.db.models.functions import Concat
from django.utils import timezone

from agents_app.engine import events, fold
from agents_app.engine.events import Entry
from agents_app.engine.state import State
from agents_app.engine.summary import shares, summarise, title
from agents_app.engine.text import to_json
from agents_app.models import Event, Session
from agents_app.runtime import broadcast, cancellations, memories, shared, turns
from agents_app.runtime.skills import registry

BATCH_SIZE = 1_000


class Conflict(Exception):
    """Someone else has appended, or has taken the lease. Nothing was stored."""


def read(session_id: UUID, after: int = 0, until: int | None = None) -> Iterator[Entry]:
    """The events whose seq is above `after` and at most `until`."""
    return (entry for entry, _ in read_with_sizes(session_id, after, until))


class Log:
    """Events are recorded, which folds them in at once, and then saved. One thread uses it at a time."""

    def __init__(self, session: Session) -> None:
        self.session = session  # only for what never changes: its id, version and source
        self.state = State()
        self.unsaved: list[Entry] = []
        self.size = 0  # characters stored

    def catch_up(self) -> None:
        """Fold in what others have appended. Unsaved events cannot be unfolded, so they cost a fresh read."""
        if self.unsaved:
            self.forget()
        rows = list(read_with_sizes(self.session.pk, self.state.seq))
        with self._folding():
            for entry, size in rows:
                fold.apply(self.state, entry)
                self.size += size

    def forget(self) -> None:
        """Back to before the first event."""
        self.state, self.unsaved, self.size = State(), [], 0

    def record(self, new_events: Iterable[events.Event]) -> None:
        for event in new_events:
            with self._folding():
                self.unsaved.append(fold.record(self.state, event, timezone.now()))

    def copy(self, entries: Iterable[Entry]) -> None:
        """Take over events from another log, with their times."""
        for entry in entries:
            fold.apply(self.state, entry)
            self.unsaved.append(entry)

    def save(self, epoch: int | None = None, **columns: Any) -> None:
        """Append inside the caller's transaction. A worker names the epoch of its lease. Raises Conflict."""
        row = Session.objects.filter(pk=self.session.pk, head=self.state.seq - len(self.unsaved))
        if epoch is not None:
            row = row.filter(lease_epoch=epoch)
        if not row.update(**self._copies(), **columns):
            raise Conflict
        if not self.unsaved:
            return
        size = 0
        # In batches, since PostgreSQL ends a transaction that is silent while a long import is encoded.
        for start in range(0, len(self.unsaved), BATCH_SIZE):
            rows = Event.objects.bulk_create(map(self._row, self.unsaved[start : start + BATCH_SIZE]))
            size += sum(len(row.payload) for row in rows)
        if any(isinstance(entry.event, events.MessageReceived) for entry in self.unsaved):
            named = title(self.session.version.spec, self.state)
            if named and named.seq >= self.unsaved[0].seq:
                Session.objects.filter(pk=self.session.pk, title="").update(title=named.text)
        shared.store(self.session, self.state, self.unsaved)
        if epoch is not None:  # What a fork or an import copies has been counted where it happened.
            registry.count_loads(self.unsaved)
        memories.store(self.session, self.state, self.unsaved)
        cancellations.store(self.session, self.state, self.unsaved)
        transaction.on_commit(lambda: self._committed(size), robust=True)

    @contextmanager
    def _folding(self) -> Iterator[None]:
        """An event that is folded in half leaves a state that no log has, and logs are cached."""
        try:
            yield
        except Exception:
            self.forget()
            raise

    def _committed(self, size: int) -> None:
        self.size += size
        routine = all(isinstance(entry.event, _ROUTINE) for entry in self.unsaved)
        committed, self.unsaved = self.unsaved, []
        broadcast.advanced(self.session.pk, self.state.seq, self.state.status)
        if not routine:
            broadcast.sessions_changed()
            turns.report(self.session, self.state, committed)

    def _copies(self) -> dict[str, Any]:
        if not self.unsaved:
            return {}
        columns = {
            "head": self.state.seq,
            "updated": timezone.now(),
            "status": self.state.status,
            # A recording cannot be answered, so it stays out of the inbox.
            "pending_count": 0 if self.session.source == Session.Source.IMPORTED else len(self.state.pending),
            "failed_turns": self.state.failed_turns,
            "shares": shares(self.state),
            "summary": summarise(self.state),
        }
        if any(fold.writes(e.event) or not isinstance(e.event, _ROUTINE) for e in self.unsaved):
            columns["state"] = self.state.values
        return columns

    def _row(self, entry: Entry) -> Event:
        return Event(
            session_id=self.session.pk,
            seq=entry.seq,
            time=entry.time,
            type=entry.event.type,
            agent=entry.agent or "",
            frame=entry.event.frame if isinstance(entry.event, events.FrameEvent) else None,
            payload=to_json(events.encode(entry.event)),
        )


# The bulk of a turn. These change neither the status nor what is pending, and drop no state key.
_ROUTINE = (
    events.ModelCalled,
    events.ModelReplied,
    events.ToolStarted,
    events.CallFinished,
    events.FrameStarted,
    events.FrameEnded,
    events.RemoteProgressed,
)


def read_with_sizes(session_id: UUID, after: int, until: int | None = None) -> Iterator[tuple[Entry, int]]:
    rows = Event.objects.filter(session=session_id, seq__gt=after).order_by("seq")
    if until is not None:
        rows = rows.filter(seq__lte=until)
    # Django's own conversion of SQLite's times takes a fifth of the time to open a long session.
    is_text = connection.vendor == "sqlite"
    stamp = Concat("time", Value("+00:00"), output_field=TextField()) if is_text else F("time")
    for seq, time, agent, type_name, payload in rows.values_list("seq", stamp, "agent", "type", "payload"):
        time = datetime.fromisoformat(time) if is_text else time
        yield Entry(seq, time, agent or None, events.parse(type_name, payload)), len(payload)
