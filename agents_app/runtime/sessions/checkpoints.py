"""Storing a session's checkpoints. They are a cache: without one that can be trusted, the log is folded."""

import logging
from pathlib import Path
from typing import NamedTuple
from uuid import UUID
from zlib import crc32

from django.db.models import F, Subquery

from agents_app import engine
from agents_app.engine import checkpoints
from agents_app.engine.log.events import Event
from agents_app.engine.log.partial import Omitted
from agents_app.engine.log.state import State
from agents_app.models import Checkpoint, Session
from agents_app.runtime import database

logger = logging.getLogger(__name__)

# A turn ends with a checkpoint once this many events, or characters of them, have come since the last one.
EVENTS_APART = 1_000
SIZE_APART = 2_000_000
# A page shows the latest events, so it starts from a checkpoint that is at least this far behind them.
EVENTS_BEHIND = 400
# Any change to the engine may change what a log folds to, and nobody has to remember to raise a version.
ENGINE_CHECKSUM = crc32(b"".join(map(Path.read_bytes, sorted(Path(engine.__file__).parent.rglob("*.py")))))


class Loaded(NamedTuple):
    state: State
    data: bytes


def take(session: Session, state: State, next_event: Event | None = None) -> list[Checkpoint]:
    """The row for a state between two turns, if it can have one. Store it together with `next_event`."""
    # An eval checks whole sessions.
    if session.policy.is_isolated or not checkpoints.is_possible(state, next_event):
        return []
    try:
        data = checkpoints.dump(state, session.version.spec if session.version_id else None)
    except Exception:
        logger.exception("Session %s goes on without a checkpoint at event %s.", session.pk, state.seq)
        return []
    checksum = _checksum(session.pk, state.seq, data)
    return [Checkpoint(session_id=session.pk, seq=state.seq, checksum=checksum, data=data)]


def write(rows: list[Checkpoint]) -> None:
    """Store one session's rows inside its append's transaction, and delete those that they supersede."""
    if not rows:
        return
    Checkpoint.objects.bulk_create(rows, batch_size=1)
    stored = Checkpoint.objects.filter(session=rows[-1].session_id)
    for_pages = stored.filter(seq__lte=rows[-1].seq - EVENTS_BEHIND).order_by("-seq").values("seq")[:1]
    stored.filter(seq__lt=Subquery(for_pages)).delete()


def latest(session_id: UUID, *, after: int = 0, for_pages: bool = False) -> Loaded | None:
    """The latest checkpoint, or the latest that pages can use. Raises Omitted if it fails to load."""
    rows = Checkpoint.objects.filter(session=session_id, seq__gt=after).order_by("-seq")
    if for_pages:
        rows = rows.filter(seq__lte=F("session__head") - EVENTS_BEHIND)
    with database.connected():
        row = rows.first()
    if row is None or row.checksum != _checksum(session_id, row.seq, data := bytes(row.data)):
        return None
    try:
        return Loaded(checkpoints.load(data), data)
    except Exception as error:
        logger.exception("The checkpoint of session %s at event %s is ignored.", session_id, row.seq)
        raise Omitted from error


def _checksum(session_id: UUID, seq: int, data: bytes) -> int:
    """It no longer matches if the row is damaged, or if another release wrote it."""
    return crc32(data, crc32(f"{session_id} {seq}".encode(), ENGINE_CHECKSUM))
