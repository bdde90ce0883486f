"""Excerpts of large results, so that a page reads a result in full only when the user opens it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from uuid import UUID

from pydantic import ValidationError

from agents_app.engine.log import codec
from agents_app.engine.log.content import Excerpt, as_result
from agents_app.engine.log.events import CallFinished, Entry
from agents_app.models import Event, EventExcerpt
from agents_app.runtime import database

LARGE_EVENT = 200_000  # characters


def rows(entries: Sequence[Entry], stored: Sequence[Event]) -> Iterator[EventExcerpt]:
    """The rows to store beside these entries' own."""
    for entry, row in zip(entries, stored, strict=True):
        if len(row.payload) >= LARGE_EVENT and isinstance(event := entry.event, CallFinished):
            result = [as_result(event.result), not isinstance(event.result, str)]
            if len(payload := codec.serialise(replace(event, result=result))) < len(row.payload) / 2:
                yield EventExcerpt(
                    session_id=row.session_id, seq=row.seq, time=row.time, agent=row.agent, payload=payload
                )


def read(session_id: UUID, after: int, until: int) -> Iterator[tuple[Entry, int]]:
    """The entries in a range that have an excerpt, each with an `Excerpt` as its result, and its size."""
    found = EventExcerpt.objects.filter(session=session_id, seq__gt=after, seq__lte=until)
    with database.connected():
        stored = list(found.order_by("seq"))
    for row in stored:
        try:
            event = codec.parse(CallFinished.type, row.payload)
        except ValidationError:
            continue  # The event itself is read instead.
        assert isinstance(event, CallFinished)
        excerpt = replace(event, result=Excerpt(*event.result))
        yield Entry(row.seq, row.time, row.agent, excerpt), len(row.payload)


def is_excerpt(entry: Entry) -> bool:
    return isinstance(entry.event, CallFinished) and isinstance(entry.event.result, Excerpt)
