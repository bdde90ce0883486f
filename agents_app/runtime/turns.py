"""Telling the operator that a turn has ended: a line in the server's log, and a signal."""

import logging
from collections.abc import Iterable

from django.dispatch import Signal

from agents_app.engine.log.events import Entry, TurnEnded
from agents_app.engine.log.state import State
from agents_app.engine.text import shorten
from agents_app.models import Session

logger = logging.getLogger(__name__)

ended = Signal()  # with `session_id`, and `end`: the seq of the turn's last event


def report(session: Session, state: State, committed: Iterable[Entry]) -> None:
    """What a fork or an import copies was reported where it happened."""
    if session.source == Session.Source.IMPORTED:
        return
    for entry in committed:
        if isinstance(entry.event, TurnEnded) and entry.seq > max(state.forks, default=0):
            _log(session, entry.seq, entry.event)
            ended.send(Session, session_id=session.pk, end=entry.seq)


def _log(session: Session, seq: int, event: TurnEnded) -> None:
    team = session.version.spec.name
    outcome = {
        "idle": "ended.",
        "stopped": "was stopped.",
        "failed": f"failed: {shorten(event.error or '', 500)}",
    }
    logger.log(
        logging.WARNING if event.status == "failed" else logging.INFO,
        "Session %s of “%s”: a turn %s",
        session.pk,
        team,
        outcome[event.status],
        extra={"facts": {"session": session.pk, "team": team, "seq": seq, "status": event.status}},
    )
