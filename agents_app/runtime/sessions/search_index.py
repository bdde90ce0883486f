"""Keeping the search index up to date with the logs.

An append only marks its session as due. Workers then index it in the background, so that no turn waits for
the index and no large result is split into terms inside a transaction.

A session's text is stored in segments. A full segment is closed and never changes. The open ones at the end,
which also hold the title and the ratings' notes, are replaced each time.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from itertools import islice, starmap
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from agents_app.engine import search
from agents_app.engine.log import codec, events
from agents_app.engine.log.events import Entry
from agents_app.engine.team.spec import FINISH_TASK
from agents_app.engine.text import as_text, json_or_text
from agents_app.models import Event, Rating, SearchSegment, Session
from agents_app.runtime import database
from agents_app.runtime.sessions import store, stream

logger = logging.getLogger(__name__)

PASSAGE_LENGTH = 2_000
SEGMENT_LENGTH = 40_000  # characters of text, which bounds what each turn indexes again
SEGMENT_TERM_BYTES = 200_000  # PostgreSQL refuses a tsvector of 1 MB.
BATCH_SIZE = 100  # sessions in one round
EVENTS_PER_READ = 200
OVERDUE, RECENT = timedelta(seconds=1), timedelta(minutes=1)


class Passage(NamedTuple):
    seq: int  # 0 for the title
    author: str  # an agent's name; empty for the user
    text: str
    is_note: bool = False


class _Step(NamedTuple):
    """Segments to store for one session. The last step of a session has its open ones."""

    session_id: UUID
    due: datetime | None  # as it was when the log was read
    follows: int | None  # the id of the segment that it goes on from
    segments: list[SearchSegment]

    @property
    def is_last(self) -> bool:
        return not self.segments[-1].is_closed


class Indexer:
    """Indexes the sessions that are due, a step of each in turn, so that a huge one holds up no other."""

    def __init__(self, among: QuerySet[Session] | None = None) -> None:
        self._among = Session.objects.all() if among is None else among
        self._under_way: dict[UUID, Iterator[_Step]] = {}

    def run_round(self) -> bool:
        """Take one step for each session that is due, the latest first. Return whether more is left."""
        # If this round fails, its sessions are still due, and start again from what has been stored.
        under_way, self._under_way = self._under_way, {}
        under_way = _start_due(self._among.exclude(pk__in=list(under_way))) | under_way
        batch: list[_Step] = []
        for position, steps in enumerate(under_way.values(), 1):
            batch.append(next(steps))
            size = sum(len(segment.terms) for step in batch for segment in step.segments)
            if size >= SEGMENT_TERM_BYTES or position == len(under_way):
                stored = database.write(partial(_store, batch), is_large=True)
                unfinished = [step.session_id for step in stored if not step.is_last]
                self._under_way |= {session_id: under_way[session_id] for session_id in unfinished}
                if len(unfinished) < len(stored):
                    stream.publish_list_change()
                batch = []
        return bool(self._under_way) or len(under_way) >= BATCH_SIZE


def catch_up() -> None:
    """Before a search, index the recent turns that busy workers have not got to. Usually there are none.

    Long sessions and those of an earlier release are left to the workers, since the user is waiting.
    """
    now = timezone.now()
    overdue = Session.objects.filter(search_due__range=(now - RECENT, now - OVERDUE))
    Indexer(overdue.exclude(segments__is_closed=True)).run_round()


def _start_due(among: QuerySet[Session]) -> dict[UUID, Iterator[_Step]]:
    due = among.filter(search_due__isnull=False).order_by("-search_due")
    if not (sessions := list(due.only("title", "head", "search_due")[:BATCH_SIZE])):
        return {}
    notes = defaultdict(list)
    for rating in Rating.objects.filter(session__in=sessions).exclude(note="").order_by("pk"):
        notes[rating.session_id].append(Passage(rating.seq, "", rating.note, is_note=True))
    latest_ids = _latest_segments([session.pk for session in sessions]).values("latest")
    latest = {each.session_id: each for each in SearchSegment.objects.filter(pk__in=latest_ids)}
    return {each.pk: _steps(each, latest.get(each.pk), notes[each.pk]) for each in sessions}


def _latest_segments(session_ids: list[UUID]) -> QuerySet[Any]:
    """For each session, the id of the segment that has got furthest in its log."""
    segments = SearchSegment.objects.filter(session__in=session_ids, next_seq__gt=0)
    return segments.values_list("session").annotate(latest=Max("pk"))


def _store(steps: list[_Step]) -> list[_Step]:
    """Store the steps and return them, but for those of sessions that were deleted or indexed meanwhile."""
    ids = [step.session_id for step in steps]
    rows = Session.objects.select_for_update().filter(pk__in=ids).order_by("pk")
    due = dict(rows.values_list("pk", "search_due"))
    latest = dict(_latest_segments(ids))
    steps = [
        step for step in steps if due.get(step.session_id) and latest.get(step.session_id) == step.follows
    ]
    finished = [step for step in steps if step.is_last]
    SearchSegment.objects.filter(session__in=[step.session_id for step in finished], is_closed=False).delete()
    SearchSegment.objects.bulk_create(segment for step in steps for segment in step.segments)
    unchanged = [step.session_id for step in finished if step.due == due[step.session_id]]
    Session.objects.filter(pk__in=unchanged).update(search_due=None)
    return steps


# Packing passages into segments


@dataclass
class SegmentDraft:
    """A segment that is being filled."""

    passages: list[Passage] = field(default_factory=list)
    terms: set[str] = field(default_factory=set)
    length: int = 0
    term_bytes: int = 0

    @property
    def is_full(self) -> bool:
        return self.length >= SEGMENT_LENGTH or self.term_bytes >= SEGMENT_TERM_BYTES

    def add(self, passage: Passage) -> None:
        new_terms = set(search.terms(passage.text)) - self.terms
        self.passages.append(passage)
        self.terms |= new_terms
        self.length += len(passage.text)
        self.term_bytes += len(" ".join(new_terms).encode())

    def segment(self, session: Session, is_only: bool = False, **columns: Any) -> SearchSegment:
        terms = [SearchSegment.ONLY if is_only else SearchSegment.ONE_OF_SEVERAL, *sorted(self.terms), ""]
        return SearchSegment(session_id=session.pk, terms=" ".join(terms), passages=self.passages, **columns)


def _steps(session: Session, latest: SearchSegment | None, notes: list[Passage]) -> Iterator[_Step]:
    """Go on from the latest segment. Each step must be stored before the next is asked for."""
    first_seq, skipped = (latest.next_seq, latest.next_passage) if latest else (1, 0)
    is_only = not latest or latest.terms.startswith(SearchSegment.ONLY)
    draft = SegmentDraft()
    if latest and not latest.is_closed:
        for passage in starmap(Passage, latest.passages):
            if passage.seq and not passage.is_note:
                draft.add(passage)

    def close(next_seq: int, next_passage: int) -> _Step:
        nonlocal draft, latest, is_only
        segment = draft.segment(session, is_closed=True, next_seq=next_seq, next_passage=next_passage)
        step = _Step(session.pk, session.search_due, latest.pk if latest else None, [segment])
        draft, latest, is_only = SegmentDraft(), segment, False
        return step

    next_seq = first_seq
    for entry in _read(session, first_seq):
        count = skipped if entry.seq == first_seq else 0
        for passage in islice(_passages(session, entry), count, None):
            draft.add(passage)
            count += 1
            if draft.is_full:
                yield close(entry.seq, count)
        next_seq = entry.seq + 1

    drafts = [draft]
    for passage in [*notes, Passage(0, "", session.title)]:
        if drafts[-1].is_full:
            drafts.append(SegmentDraft())
        drafts[-1].add(passage)
    segments = [each.segment(session, is_only and len(drafts) == 1) for each in drafts]
    segments[0].next_seq, segments[0].next_passage = next_seq, skipped if next_seq == first_seq else 0
    yield _Step(session.pk, session.search_due, latest.pk if latest else None, segments)


# The text of a log


def _read(session: Session, first_seq: int) -> Iterator[Entry]:
    try:
        for after in range(first_seq - 1, session.head, EVENTS_PER_READ):
            yield from store.read(session.pk, after, min(after + EVENTS_PER_READ, session.head))
    except store.Unreadable as error:
        logger.warning("Search covers only the start of session %s. %s", session.pk, error)


def _passages(session: Session, entry: Entry) -> Iterator[Passage]:
    author = "" if isinstance(entry.event, events.UserEvent) else entry.agent or ""
    text = ""
    for content in _contents(session, entry):
        text += " "
        for words in _as_words(content):  # A piece at a time, because other sessions wait for each step.
            text += words
            if len(text) > PASSAGE_LENGTH:
                *pieces, text = search.split(text, PASSAGE_LENGTH)
                yield from (Passage(entry.seq, author, piece.strip()) for piece in pieces)
    if text.strip():
        yield Passage(entry.seq, author, text.strip())


def _contents(session: Session, entry: Entry) -> list[Any]:
    """A reply that a guard or a hook holds is indexed only once it is released, and as it is released."""
    match entry.event:
        case events.ModelReplied(held=True) | events.RemoteReplied(held=True):
            return []
        case events.ModelReplied(purpose="summary"):
            return []  # It only repeats what is indexed already.
        case events.ModelReplied() as reply:
            return [reply.text, *_task_results(reply)]
        case events.ReplyReleased(frame=frame, text=changed):
            replies = Q(type__in=[events.ModelReplied.type, events.RemoteReplied.type], frame=frame)
            row = Event.objects.filter(replies, session=session, seq__lt=entry.seq).latest("seq")
            held = codec.parse(row.type, row.payload)
            assert isinstance(held, events.ModelReplied | events.RemoteReplied)
            return [held.text if changed is None else changed, *_task_results(held)]
        case events.FrameStarted(via="call", agent=delegate, input=request):
            return [delegate, request]
    files = [text for file in events.files_in([entry]) for text in (file.name, file.excerpt)]
    return [*(getattr(entry.event, name) for name in entry.event.searched_fields), *files]


def _task_results(reply: events.ModelReplied | events.RemoteReplied) -> list[Any]:
    """Other calls are indexed when they start, by when the guards have redacted their arguments."""
    calls = reply.calls if isinstance(reply, events.ModelReplied) else ()
    return [json_or_text(call.arguments) for call in calls if call.name == FINISH_TASK]


def _as_words(value: Any, parses: int = 2) -> Iterator[str]:
    """A value without JSON's escapes, which would join the `n` of a line break to the next word."""
    # A text may hold JSON, such as a response's body. Without a bound, such nesting could exhaust the stack.
    if parses and isinstance(value, str) and value.startswith(("{", "[")):
        value, parses = json_or_text(value), parses - 1
    if isinstance(value, dict):
        for position, (key, item) in enumerate(value.items()):
            yield f"{', ' if position else ''}{key}: "
            yield from _as_words(item, parses)
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield ", " if position else ""
            yield from _as_words(item, parses)
    elif value is not None:
        yield as_text(value)
