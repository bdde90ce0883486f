"""The sessions that this process has used recently, kept in memory so that their logs are not folded again.

Commands and the runner append to a session, and use `borrow`, or `take` and `put_back`. They get a `Log`,
which is lent to one caller at a time. A runner keeps its `Log` for a whole turn, so nobody waits for one:
a caller that finds it lent out folds a second copy.

Pages, streams and the OpenTelemetry exporter get traces of the committed events, and never touch the `Log`.
`read` gives those of the whole log. `attempt` gives those of as little of it as is enough.
"""

import threading
from collections.abc import Callable, Iterator, MutableSequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import TypeVar
from uuid import UUID

from cachetools import LRUCache

from agents_app.engine import checkpoints as saved_states
from agents_app.engine.log import fold
from agents_app.engine.log.events import Entry, Forked, ModelCalled
from agents_app.engine.log.partial import Omitted, PartialList
from agents_app.engine.log.state import State
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.trace.requests import Inspection, inspect
from agents_app.engine.trace.spans import Trace
from agents_app.models import Session
from agents_app.runtime.sessions import checkpoints, excerpts
from agents_app.runtime.sessions.store import Log, Rows, read_with_excerpts, read_with_sizes

T = TypeVar("T")

MAX_BYTES = 200_000_000  # for all sessions together, as `LoadedSession.size` estimates them
# A larger session counts as this size. It takes the place of most others, but is not read again for each use.
MAX_COUNTED_BYTES = 150_000_000
BYTES_PER_SESSION = 50_000
BYTES_PER_TRACED_EVENT = 3_000
BYTES_PER_FOLDED_EVENT = 1_000
BYTES_PER_CHECKPOINT_BYTE = 4
# An overestimate, so that fewer than 100 logs are kept. A short log is quick to fold again.
BYTES_PER_LOG = 2_000_000

# Traces that have doubled, and grown by this much more, start afresh unless a reader needed the whole log.
MAX_GROWTH = 30_000_000
# A reader that is no more than this many events behind follows the session live, and reads its results whole.
MAX_LIVE_LAG = 10

MAX_EARLIER_TRACES = 3
MAX_INSPECTIONS = 4


class Reach(IntEnum):
    """How much of a log has been read for its traces."""

    LATEST_TURNS = 0  # from a checkpoint, with excerpts of large results
    ALL_TURNS = 1  # still with excerpts
    WHOLE = 2


class LoadedSession:
    """What this process keeps of one session: a `Log` to lend, and decoded entries and traces for pages.

    The entries and traces stay empty until the first `read`, so running a session does not pay for them.
    """

    def __init__(self, session: Session) -> None:
        self.session = session  # only for what never changes: its id and version
        self.log: Log | None = None  # None while it is lent out
        self.read_lock = threading.Lock()  # held by the thread that is using the traces
        self._reach = Reach.LATEST_TURNS
        self._clear()

    def _clear(self) -> None:
        self.entries: MutableSequence[Entry] = []
        self.latest = Trace(self.entries)  # at the last committed event
        self._checkpoint = b""  # the one that the traces start from
        # The seq of that checkpoint or of the latest excerpt, and the entries after it.
        self._rows: tuple[int, Rows] = 0, []
        self._traced_bytes = 0
        self._first_bytes = 0  # what that was after the first read
        self._earlier_traces: list[Trace] = []  # most recently used first
        self._inspections: LRUCache[int, Inspection] = LRUCache(MAX_INSPECTIONS)
        self._inspected_bytes = 0
        self._specs: dict[int, TeamSpec] = {}  # by the number of forks before the event

    def trace_at(self, seq: int) -> Trace:
        """The trace at one event. A later call may advance the same object, so ask in ascending order."""
        if seq >= self.latest.seq:
            return self.latest
        self.latest.require(seq)
        usable = (trace for trace in self._earlier_traces if trace.seq <= seq)
        nearest = max(usable, key=lambda trace: trace.seq, default=None) or self._new_trace()
        others = (trace for trace in self._earlier_traces if trace is not nearest)
        self._earlier_traces[:] = [nearest, *others][:MAX_EARLIER_TRACES]
        return nearest.advance(seq)

    def inspection(self, seq: int) -> Inspection:
        """What the model call at `seq` was sent."""
        if seq not in self._inspections:
            self._inspections[seq] = inspect(self.spec_at(seq), self.trace_at(seq))
            self._inspected_bytes = sum(each.size for each in self._inspections.values())
        return self._inspections[seq]

    def spec_at(self, seq: int) -> TeamSpec:
        """The team that event `seq` ran on. In a fork, inherited events may have run on another version."""
        earlier_forks = sum(fork <= seq for fork in self.latest.state.forks)
        if earlier_forks not in self._specs:
            self._specs[earlier_forks] = fold.spec_at(self.latest.state, self.session.version.spec, seq)
        return self._specs[earlier_forks]

    @property
    def size(self) -> int:
        """A rough estimate of the bytes that the session takes."""
        size = BYTES_PER_SESSION + self._traced_bytes + self._inspected_bytes
        if log := self.log:
            size += BYTES_PER_LOG + BYTES_PER_FOLDED_EVENT * (log.state.seq - log.start) + log.size
        return size

    def decoded_after(self, seq: int, limit: int | None = None) -> Rows:
        """The entries after `seq` that pages have decoded, at most `limit`, or none if they lack the next.

        This needs no lock, because the list is only appended to and entries are immutable.
        """
        start, rows = self._rows
        return rows[seq - start : limit and seq - start + limit] if seq >= start else []

    def load_result(self, seq: int) -> None:
        """Put an event's whole result in the place of its excerpt, if it has one."""
        if excerpts.is_excerpt(self.entries[seq - 1]):
            for entry, size in read_with_sizes(self.session.pk, seq - 1, seq):
                self.entries[seq - 1] = entry
                self._traced_bytes += size

    def require(self, reach: Reach) -> None:
        """Read at least this much from now on. Call `catch_up` next."""
        self._reach = max(self._reach, reach)
        if (reach > Reach.LATEST_TURNS and self._checkpoint) or (reach == Reach.WHOLE and self._is_partial):
            self._clear()

    def catch_up(self, known_head: int) -> None:
        """Decode and trace the new events. Raises Session.DoesNotExist, Unreadable and Omitted.

        `known_head` is a length that the log is known to have reached. It only decides how the log is read.
        """
        known_head = max(known_head, len(self.entries))
        if self._is_cheaper_afresh(known_head):
            self._clear()
        is_first, last_call = not self.entries, None
        if is_first and self._reach == Reach.LATEST_TURNS and known_head > checkpoints.EVENTS_BEHIND:
            self._start_from_checkpoint()
        is_live = not is_first and known_head - len(self.entries) <= MAX_LIVE_LAG
        read_rows = read_with_sizes if is_live or self._reach == Reach.WHOLE else read_with_excerpts
        for entry, size in list(read_rows(self.session.pk, len(self.entries))):
            self._add(entry, size)
            if isinstance(entry.event, ModelCalled | Forked):
                last_call = entry.seq if isinstance(entry.event, ModelCalled) else None
        if is_first:
            self._first_bytes = self._traced_bytes
        if not self.entries:  # A session is stored together with its first event, so it has been deleted.
            forget(self.session.pk)
            raise Session.DoesNotExist
        try:
            if last_call:
                # A page shows the latest model call. Inspecting it on the way saves folding the log twice.
                self.latest.advance(last_call)
                self.inspection(last_call)
            self.latest.advance(len(self.entries))
        except Exception as error:
            was_partial = self._is_partial
            self._clear()  # The trace may hold half of an event.
            if was_partial:
                raise Omitted from error
            forget(self.session.pk)
            log = Log(self.session)
            log.require_whole()
            log.catch_up()  # If the log itself cannot be folded, this raises Unreadable instead.
            raise

    def _is_cheaper_afresh(self, known_head: int) -> bool:
        """Whether the traces have grown too large, or a checkpoint lies between them and the log's end."""
        has_grown = self._traced_bytes > 2 * self._first_bytes + MAX_GROWTH
        is_far_behind = known_head - len(self.entries) > checkpoints.EVENTS_APART + checkpoints.EVENTS_BEHIND
        return self._reach < Reach.WHOLE and (has_grown or (is_far_behind and self._reach < Reach.ALL_TURNS))

    def _start_from_checkpoint(self) -> None:
        if loaded := checkpoints.latest(self.session.pk, for_pages=True):
            self.entries, self._rows = PartialList(loaded.state.seq), (loaded.state.seq, [])
            self.latest, self._checkpoint = Trace(self.entries, loaded.state), loaded.data
            self._traced_bytes = BYTES_PER_CHECKPOINT_BYTE * len(loaded.data)

    def _add(self, entry: Entry, size: int) -> None:
        self.entries.append(entry)
        self._traced_bytes += BYTES_PER_TRACED_EVENT + size
        if excerpts.is_excerpt(entry):
            self._rows = entry.seq, []
        else:
            self._rows[1].append((entry, size))

    def _new_trace(self) -> Trace:
        return Trace(self.entries, saved_states.load(self._checkpoint) if self._checkpoint else None)

    @property
    def _is_partial(self) -> bool:
        return self._rows[0] > 0


_sessions: LRUCache[UUID, LoadedSession] = LRUCache(MAX_BYTES, lambda each: min(each.size, MAX_COUNTED_BYTES))
_lock = threading.Lock()  # guards `_sessions` and each `LoadedSession.log`; never held during I/O or a fold


def attempt(session: Session, job: Callable[[LoadedSession], T], head: int | None = None) -> T:
    """Run a job on the session's latest turns, and again on more of the log each time it raises Omitted.

    The job must `require` the earliest event whose spans it looks up, and `load_result` before it shows one.
    """
    for reach in (Reach.LATEST_TURNS, Reach.ALL_TURNS):
        with suppress(Omitted), read(session, head, reach) as loaded:
            return job(loaded)
    with read(session, head) as loaded:
        return job(loaded)


def with_state(session_id: UUID, job: Callable[[State], T]) -> T:
    """Run a job that only reads the state. One that looks far back does not make later turns hold it all."""
    with borrow(session_id) as log, suppress(Omitted):
        return job(log.state)
    return attempt(log.session, lambda loaded: job(loaded.latest.state))


@contextmanager
def read(session: Session, head: int | None = None, reach: Reach = Reach.WHOLE) -> Iterator[LoadedSession]:
    """The session up to its last committed event, for this thread alone. Raises as `catch_up` does.

    A caller that needs only the events up to `head` causes no query if another has already read those.
    """
    with _lock:
        loaded = _sessions.setdefault(session.pk, LoadedSession(session))
    with loaded.read_lock:
        loaded.require(reach)
        if head is None or loaded.latest.seq < head:
            loaded.catch_up(max(session.head, head or 0))
            with _lock:
                if _sessions.get(session.pk) is loaded:  # unless it was deleted or evicted meanwhile
                    _store(loaded)
        yield loaded


@contextmanager
def borrow(session_id: UUID) -> Iterator[Log]:
    """`take` the session's log, and `put_back` afterwards."""
    log = take(session_id)
    try:
        yield log
    finally:
        put_back(log)


def take(session_id: UUID) -> Log:
    """The session's log, up to date, for the caller alone. Raises Session.DoesNotExist and Unreadable."""
    log = None
    with _lock:
        if loaded := _sessions.get(session_id):
            log, loaded.log = loaded.log, None
            _store(loaded)
    log = log or Log(Session.objects.select_related("version").defer("state").get(pk=session_id))
    log.catch_up(decoded_after=loaded.decoded_after if loaded else lambda _: [])
    return log


def put_back(log: Log) -> None:
    """Keep a log for the next caller, unless its state includes events that were never committed.

    A log that has stored a checkpoint is dropped too, so that its state does not grow with its session.
    """
    if log.unsaved or log.is_superseded:
        return
    with _lock:
        loaded = _sessions.get(log.session.pk) or LoadedSession(log.session)
        loaded.log = log
        _store(loaded)


def forget(session_id: UUID) -> None:
    """Drop everything about a session that was deleted, or whose stored log was replaced."""
    with _lock:
        _sessions.pop(session_id, None)


def _store(loaded: LoadedSession) -> None:
    """Insert the session afresh, because the cache measures a value only then. The caller holds `_lock`."""
    _sessions.pop(loaded.session.pk, None)
    _sessions[loaded.session.pk] = loaded
