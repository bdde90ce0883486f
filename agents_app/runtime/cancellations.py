"""Noting the remote jobs that nobody waits for any more.

Stop needs no worker and may find none. So a job is noted with the events that abandon it, and whichever
worker comes by tells its agent: see `worker/recalls.py`.
"""

from collections.abc import Iterable
from dataclasses import asdict

from agents_app.engine.log.events import Entry
from agents_app.engine.log.state import State
from agents_app.models import Cancellation, Session


def store(session: Session, state: State, entries: Iterable[Entry]) -> None:
    if session.source == Session.Source.IMPORTED:
        return
    for entry in entries:
        if job := state.abandoned.get(entry.seq):
            Cancellation.objects.create(
                session=session.pk,
                version=session.version,
                agent=entry.agent or "",
                handle=asdict(job.handle),
            )
