"""The logs that people are looking at, kept decoded so that any event of them is quick to reach."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

from cachetools import LRUCache

from agents_app.engine.log import fold
from agents_app.engine.log.events import Entry, Forked, ModelCalled
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.trace.requests import Inspection, inspect
from agents_app.engine.trace.spans import Trace
from agents_app.models import Session, TeamVersion
from agents_app.runtime.sessions import cache, store

BUDGET = 150_000_000  # bytes, roughly
BYTES_PER_SESSION = 50_000
BYTES_PER_EVENT = 3_000
MOST_BOOKMARKS = 3
MOST_INSPECTIONS = 4


class Reel:
    def __init__(self, session_id: UUID, version: TeamVersion) -> None:
        self.session_id = session_id
        self.version = version
        self.entries: list[Entry] = []
        self.latest = Trace(self.entries)
        self.weight = BYTES_PER_SESSION
        self.lock = threading.Lock()
        self._bookmarks: list[Trace] = []
        self._inspections: LRUCache[int, Inspection] = LRUCache(MOST_INSPECTIONS)
        self._specs: dict[int, TeamSpec] = {}  # by how many forks lie before

    def catch_up(self) -> None:
        call = None
        for entry, size in store.read_with_sizes(self.session_id, len(self.entries)):
            self.entries.append(entry)
            self.weight += BYTES_PER_EVENT + size
            if isinstance(entry.event, ModelCalled | Forked):
                call = entry.seq if isinstance(entry.event, ModelCalled) else None
        try:
            if call:
                # A page shows the latest call, and inspecting it on the way past saves folding the log twice.
                self.latest.advance(call)
                self.inspection(call)
            self.latest.advance(len(self.entries))
        except Exception:
            with _lock:
                _reels.pop(self.session_id, None)  # Its state may be folded in half.
            cache.take(
                self.session_id
            )  # This raises Unreadable if the fault is the log's, and not the page's.
            raise

    def trace_at(self, seq: int) -> Trace:
        """The session at one event. Asking for a later one may move it there, so ask in order."""
        if seq >= self.latest.seq:
            return self.latest
        earlier = (trace for trace in self._bookmarks if trace.seq <= seq)
        nearest = max(earlier, key=lambda trace: trace.seq, default=None) or Trace(self.entries)
        self._bookmarks = [nearest, *(m for m in self._bookmarks if m is not nearest)][:MOST_BOOKMARKS]
        return nearest.advance(seq)

    def inspection(self, seq: int) -> Inspection:
        if seq not in self._inspections:
            self._inspections[seq] = inspect(self.spec_at(seq), self.trace_at(seq))
        return self._inspections[seq]

    def spec_at(self, seq: int) -> TeamSpec:
        """A fork may have moved to another version, and what it inherited ran on the earlier one."""
        era = sum(fork <= seq for fork in self.latest.state.forks)
        if era not in self._specs:
            self._specs[era] = fold.spec_at(self.latest.state, self.version.spec, seq)
        return self._specs[era]


_reels: LRUCache[UUID, Reel] = LRUCache(BUDGET, getsizeof=lambda reel: reel.weight)
_lock = threading.Lock()


@contextmanager
def hold(session: Session) -> Iterator[Reel]:
    """The session's reel, up to date, for this thread alone. Raises Unreadable."""
    with _lock:
        reel = _reels.get(session.pk)
    reel = reel or Reel(session.pk, session.version)
    with reel.lock:
        reel.catch_up()
        with _lock, suppress(ValueError):  # raised for a log that is larger than the whole budget
            _reels[session.pk] = reel
        yield reel
