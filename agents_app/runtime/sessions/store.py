"""Storing a session's log, and keeping the state that it folds to."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, takewhile
from typing import Any, TypeVar
from uuid import UUID

from django.db import connection, transaction
from django.db.models import F, Func, IntegerField, Model, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.utils import timezone
from pydantic import ValidationError

from agents_app.engine import commands
from agents_app.engine.log import codec, events, fold
from agents_app.engine.log.events import Entry
from agents_app.engine.log.partial import Omitted, present
from agents_app.engine.log.state import State
from agents_app.engine.log.summary import summarise, title
from agents_app.engine.text import shorten, to_json
from agents_app.models import Checkpoint, Event, EventExcerpt, Session
from agents_app.runtime import database, statements
from agents_app.runtime.sessions import checkpoints, excerpts, files, indexing, projections, stream
from agents_app.runtime.skills import registry

T = TypeVar("T")
Rows = list[tuple[Entry, int]]  # each entry with its stored size

BATCH_SIZE = 1_000  # rows in one statement
MAX_SEQ = 2**31 - 1  # the most that its column holds
LARGE_APPEND = 250_000  # An append of this many characters gets a transaction of its own.


class Conflict(Exception):
    """Someone else has appended, or has taken the lease. Nothing was stored."""


class Unreadable(commands.TooLate):
    """This release cannot read a stored event. The log is left unchanged for a release that can."""

    @classmethod
    def at(cls, seq: int, type_name: str) -> "Unreadable":
        if type_name not in events.TYPES:
            return cls(
                f"Event {seq} of this session is a “{shorten(type_name, 64)}”, which only a later release "
                "of Retinue can read. Nothing is lost: upgrade Retinue, and the session opens and continues."
            )
        return cls(
            f"Event {seq} of this session, a “{type_name}”, cannot be read. It is damaged, or a later "
            "release of Retinue wrote it. The log is kept as it is: upgrade Retinue, or restore a backup."
        )


@dataclass(frozen=True)
class _Encoded:
    """An append, serialised for the database."""

    rows: list[Event]
    columns: dict[str, str]  # the session's JSON columns
    index_rows: list[Model]
    checkpoints: list[Checkpoint]
    excerpts: list[EventExcerpt]

    @property
    def size(self) -> int:
        return sum(len(row.payload) for row in self.rows)


class Log:
    """A session's folded state, with the events that are not stored yet.

    `record` folds new events into the state, `encode` serialises them and `save` appends them. Only one
    thread may use a log at a time.

    The state of a long session starts from its latest checkpoint. Code that reads earlier frames, turns,
    messages or problems may then raise `Omitted`, and belongs inside `attempt`.
    """

    def __init__(self, session: Session) -> None:
        self.session = session  # Not refreshed, so use only its id, version and source.
        self._needs_whole = False
        self.forget()

    def forget(self) -> None:
        """Reset to the state before the first event."""
        self.state = State()
        self.unsaved: list[Entry] = []
        self.start = 0  # the seq of the checkpoint that the state was loaded from
        self.size = 0  # of all that was loaded or stored
        self._encoded: _Encoded | None = None
        self._stored_values: dict[str, Any] = {}  # what the session's `state` column holds
        self._checkpointed = 0, 0  # the seq and `size` at the latest checkpoint
        self._unsaved_checkpoints: list[Checkpoint] = []

    def require_whole(self) -> None:
        """Forget the state, and use no checkpoint from now on. Call `catch_up` next."""
        self._needs_whole = True
        self.forget()

    def attempt(self, job: Callable[[], T]) -> T:
        """Run a job, and once more on the whole log if it asks for what the checkpoint omitted."""
        try:
            return job()
        except Omitted:
            self.require_whole()
            self.catch_up()
            return job()

    @property
    def is_superseded(self) -> bool:
        """Whether a checkpoint has been stored that can take this state's place, in less memory."""
        return self._checkpointed[0] > self.start and not self._needs_whole

    def catch_up(self, head: int = 0, decoded_after: Callable[[int], Rows] = lambda _: []) -> None:
        """Fold in the events that others have appended, which must reach `head`. Raises Unreadable.

        Unsaved events cannot be taken out of the state again, so if there are any the log is read afresh.
        `decoded_after` gives the entries after a seq that need not be read from the database.
        """
        if self.unsaved:
            self.forget()
        try:
            # A state that only follows what other processes append would otherwise grow with its session.
            may_load = not self._needs_whole and (not self.state.seq or self._is_checkpoint_due())
            if may_load and (loaded := checkpoints.latest(self.session.pk, after=self._checkpointed[0])):
                self.state, self.size, self.start = loaded.state, len(loaded.data), loaded.state.seq
                self._checkpointed = self.start, self.size
            self._apply_stored(decoded_after(self.state.seq))
            self._apply_stored(list(read_with_sizes(self.session.pk, self.state.seq)))
        except Omitted:
            self.require_whole()
            self.catch_up(head, decoded_after)
        if self.state.seq < head and Session.objects.filter(pk=self.session.pk).exists():
            raise Unreadable(f"Event {self.state.seq + 1} of this session is missing. Restore a backup.")

    def _apply_stored(self, rows: Rows) -> None:
        with self._folding():
            for entry, size in rows:
                try:
                    fold.apply(self.state, entry)
                except Exception as error:
                    # Only the whole log can show that an event is unreadable.
                    raise Omitted if self.start else Unreadable.at(entry.seq, entry.event.type) from error
                self.size += size
        self._encoded, self._stored_values = None, dict(self.state.values)

    def record(self, new_events: Iterable[events.Event]) -> None:
        """Fold in new events, and keep them for `save`."""
        for event in new_events:
            self._encoded = None
            if self._follows_failed_turn(event) and self._is_checkpoint_due():
                self._unsaved_checkpoints = checkpoints.take(self.session, self.state, event)
            with self._folding():
                self.unsaved.append(fold.record(self.state, event, timezone.now()))

    def copy(self, entries: Iterable[Entry]) -> None:
        """Record entries from another log, keeping their times."""
        self._encoded, entries = None, list(entries)
        early = reversed(entries[checkpoints.EVENTS_APART : -checkpoints.EVENTS_BEHIND])
        for_pages = next((each for each in early if isinstance(each.event, events.TurnStarted)), None)
        for entry in entries:
            if entry is for_pages:
                self._unsaved_checkpoints = checkpoints.take(self.session, self.state, entry.event)
            fold.apply(self.state, entry)
            self.unsaved.append(entry)

    def encode(self) -> _Encoded:
        """Do the slow part of `save`. Call this before the transaction, which other sessions wait for."""
        if self._encoded is None:
            documents = {"summary": summarise(self.state)}
            if self._has_new_values():
                documents["state"] = self.state.values
            columns = {name: to_json(document) for name, document in documents.items()}
            index_rows = indexing.rows(self.session, self.state, self.state.seq - len(self.unsaved))
            rows = [self._row(entry) for entry in self.unsaved]
            ends_turn = rows and rows[-1].type == events.TurnEnded.type
            is_due = ends_turn and self._is_checkpoint_due(sum(len(row.payload) for row in rows))
            due = checkpoints.take(self.session, self.state) if is_due else []
            self._encoded = _Encoded(
                rows,
                columns,
                index_rows,
                self._unsaved_checkpoints + due,
                list(excerpts.rows(self.unsaved, rows)),
            )
        return self._encoded

    @property
    def is_encoded(self) -> bool:
        return self._encoded is not None

    @property
    def is_large(self) -> bool:
        """Whether saving now would hold up a batch of ordinary writes."""
        encoded = self.encode()
        beside = [*encoded.columns.values(), *(row.data for row in encoded.checkpoints)]
        return encoded.size + sum(map(len, beside)) >= LARGE_APPEND

    def save(self, epoch: int | None = None, **columns: Any) -> None:
        """Append inside the caller's transaction. A worker passes its lease's epoch. Raises Conflict."""
        expected: dict[str, Any] = {"pk": self.session.pk, "head": self.state.seq - len(self.unsaved)}
        if epoch is not None:
            expected["lease_epoch"] = epoch
        encoded = self.encode()
        if not statements.update(Session, expected, self._session_columns(encoded) | columns):
            raise Conflict
        if not self.unsaved:
            return
        for rows in _batches(encoded.rows):
            statements.insert(rows)
        if any(isinstance(entry.event, events.MessageReceived) for entry in self.unsaved):
            self._set_title("title", with_internal=True)
            if self.session.token_id or self.session.is_chat:
                self._set_title("user_title", with_internal=False)
        files.keep(self.session.pk, events.files_in(self.unsaved))
        indexing.write(encoded.index_rows)
        checkpoints.write(encoded.checkpoints)
        EventExcerpt.objects.bulk_create(encoded.excerpts, batch_size=10)
        projections.write(self.session, self.state, self.unsaved)
        # Only a worker counts loads. A fork or an import copies ones already counted.
        if epoch is not None and not self.session.policy.is_isolated:
            registry.count_loads(self.unsaved)
        transaction.on_commit(lambda: self._committed(encoded), robust=True)

    def _set_title(self, column: str, *, with_internal: bool) -> None:
        """A checkpoint keeps the messages that gave the titles, so what it omits would not be chosen."""
        messages = (
            each for _, each in present(self.state.transcript) if with_internal or not each.is_internal
        )
        named = title(self.session.version.spec, messages)
        if named and named.seq >= self.unsaved[0].seq:
            statements.update(Session, {"pk": self.session.pk, column: ""}, {column: named.text})

    @contextmanager
    def _folding(self) -> Iterator[None]:
        """Reset the log if a fold fails, because the half-changed state must not reach the cache."""
        try:
            yield
        except Exception:
            self.forget()
            raise

    def _committed(self, encoded: _Encoded) -> None:
        self.size += encoded.size
        if encoded.checkpoints:
            self._checkpointed, self._unsaved_checkpoints = (encoded.checkpoints[-1].seq, self.size), []
        routine = all(entry.event.is_routine for entry in self.unsaved)
        committed, self.unsaved = self.unsaved, []
        self._encoded, self._stored_values = None, dict(self.state.values)
        stream.publish_head(self.session.pk, self.state.seq, self.state.status)
        if not routine:
            if self.session.policy.is_listed:
                stream.publish_list_change()
            projections.report_ended_turns(self.session, self.state, committed)

    def _follows_failed_turn(self, event: events.Event) -> bool:
        """A turn that failed gets its checkpoint only now, when it can no longer be retried."""
        turns = self.state.turns
        return isinstance(event, events.TurnStarted) and bool(turns) and turns[-1].status == "failed"

    def _is_checkpoint_due(self, unsaved_size: int = 0) -> bool:
        seq, size = self._checkpointed
        added = self.size - size + unsaved_size
        return self.state.seq - seq >= checkpoints.EVENTS_APART or added >= checkpoints.SIZE_APART

    def _has_new_values(self) -> bool:
        """Compare by identity, which is cheap. The fold replaces a value and never changes it in place."""
        values, stored = self.state.values, self._stored_values
        return list(values) != list(stored) or any(value is not stored[key] for key, value in values.items())

    def _session_columns(self, encoded: _Encoded) -> dict[str, Any]:
        """Return the columns of the session's row that mirror the log."""
        columns = {
            "head": self.state.seq,
            "status": self.state.status,
            "is_set_aside": False,
            # A session that nobody can answer stays out of the inbox.
            "pending_count": len(self.state.pending) if self.session.policy.is_writable else 0,
            **indexing.columns(self.state),
            **encoded.columns,
        }
        if not all(entry.event.is_routine for entry in self.unsaved):
            columns["search_due"] = timezone.now()
        return {**columns, "updated": timezone.now()} if self.unsaved else columns

    def _row(self, entry: Entry) -> Event:
        return Event(
            session_id=self.session.pk,
            seq=entry.seq,
            time=entry.time,
            type=entry.event.type,
            agent=entry.agent or "",
            frame=entry.event.frame if isinstance(entry.event, events.FrameEvent) else None,
            payload=codec.serialise(entry.event),
        )


def read(session_id: UUID, after: int = 0, until: int | None = None) -> Iterator[Entry]:
    """Yield the entries whose seq is above `after` and at most `until`. Raises Unreadable."""
    return (entry for entry, _ in read_with_sizes(session_id, after, until))


def read_page(session_id: UUID, after: int, max_events: int, max_bytes: int) -> Iterator[Entry]:
    """Yield as many entries above `after` as both limits allow, but at least one. Raises Unreadable."""
    rows = Event.objects.filter(session=session_id, seq__range=(after + 1, after + max_events))
    is_sqlite = connection.vendor == "sqlite"
    size = "LENGTH(CAST(%(expressions)s AS BLOB))" if is_sqlite else "OCTET_LENGTH(%(expressions)s)"
    sizes = rows.order_by("seq").values_list(
        Func("payload", template=size, output_field=IntegerField()), flat=True
    )
    # SQLite reads a whole payload to measure it, so it is asked for no more sizes than are needed.
    totals = accumulate(sizes.iterator(chunk_size=1) if is_sqlite else sizes)
    count = sum(1 for _ in takewhile(lambda total: total <= max_bytes, totals))
    return read(session_id, after, after + max(count, 1))


def read_all(session_id: UUID) -> list[Entry]:
    """The whole log. Raises Unreadable, or Session.DoesNotExist if the session has just been deleted."""
    if not (entries := list(read(session_id))):
        raise Session.DoesNotExist  # A session is stored together with its first event.
    return entries


def read_with_sizes(session_id: UUID, after: int, until: int | None = None) -> Iterator[tuple[Entry, int]]:
    """Like `read`, with the stored size of each entry. Raises Unreadable."""
    is_text = connection.vendor == "sqlite"
    with database.connected():  # Release the connection before decoding, which can take seconds.
        stored = _stored_rows(session_id, after, MAX_SEQ if until is None else until)
    for seq, time, agent, type_name, payload in stored:
        try:
            event = codec.parse(type_name, payload)
        except (KeyError, ValidationError) as error:
            raise Unreadable.at(seq, type_name) from error
        yield (
            Entry(seq, datetime.fromisoformat(time) if is_text else time, agent or None, event),
            len(payload),
        )


def read_with_excerpts(session_id: UUID, after: int, until: int = MAX_SEQ) -> Iterator[tuple[Entry, int]]:
    """Like `read_with_sizes`, but a large result is an `Excerpt`. No `Log` can use these entries."""
    for entry, size in excerpts.read(session_id, after, until):
        yield from read_with_sizes(session_id, after, entry.seq - 1)
        yield entry, size
        after = entry.seq
    yield from read_with_sizes(session_id, after, until)


@statements.compiled
def _stored_rows(session_id: UUID, after: int, until: int) -> QuerySet[Event, Any]:
    rows = Event.objects.filter(session=session_id, seq__gt=after, seq__lte=until).order_by("seq")
    # Django's own conversion of SQLite's times takes a fifth of the time to open a long session.
    is_text = connection.vendor == "sqlite"
    timestamp = Concat("time", Value("+00:00"), output_field=TextField()) if is_text else F("time")
    return rows.values_list("seq", timestamp, "agent", "type", "payload")


def _batches(rows: list[Event]) -> Iterator[list[Event]]:
    """Split rows into small inserts. PostgreSQL ends a transaction that idles while a huge one is built."""
    batch: list[Event] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row.payload)
        if len(batch) == BATCH_SIZE or size >= LARGE_APPEND:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
