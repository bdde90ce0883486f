"""Indexing, in the background, the sessions that an earlier release stored."""

import logging
from functools import partial
from typing import Any

from django.db.models import F, Model, QuerySet

from agents_app.engine.log.state import State
from agents_app.models import Problem, Session
from agents_app.runtime import database
from agents_app.runtime.sessions import indexing, stream
from agents_app.runtime.sessions.store import Log, Unreadable

logger = logging.getLogger(__name__)

BATCH_SIZE = 20  # sessions in one commit


def remaining() -> QuerySet[Session]:
    return Session.objects.filter(index_version__lt=indexing.VERSION)


def problems_of(session: Session) -> list[Problem]:
    """A session's problems in the order of its log, which is read if the session is not indexed yet."""
    found = sorted(session.problems.all(), key=lambda problem: problem.pk)
    if session.index_version < indexing.VERSION and (state := _fold(session)):
        rated_down = [problem for problem in found if problem.kind == "rated_down"]
        found = [*(Problem.of(session, problem) for problem in state.problems), *rated_down]
    return sorted(found, key=lambda problem: problem.seq)


def index_batch() -> bool:
    """Index the latest sessions that still need it. Return False if there were none."""
    sessions = list(remaining().select_related("version").defer("state").order_by("-updated")[:BATCH_SIZE])
    jobs = [_prepare(session) for session in sessions]
    if jobs:
        ordered = sorted(zip(sessions, jobs, strict=True), key=lambda pair: str(pair[0].pk))  # as locks go
        database.write(lambda: [job() for _, job in ordered], is_large=True)
        stream.publish_list_change()
    return bool(jobs)


def _fold(session: Session) -> State | None:
    """None if the log cannot be read. This skips the cache, so that live sessions stay there."""
    log = Log(session)
    log.require_whole()
    try:
        log.catch_up(session.head)
    except Unreadable as error:
        logger.warning("Session %s is left out of the index. %s", session.pk, error)
        return None
    return log.state


def _prepare(session: Session) -> partial[None]:
    """Return the job that stores a session's rows."""
    if (state := _fold(session)) is None:
        return partial(_store, session, session.head, {}, indexing.rows(session, State()))
    return partial(_store, session, state.seq, indexing.columns(state), indexing.rows(session, state))


def _store(session: Session, head: int, columns: dict[str, Any], rows: list[Model]) -> None:
    columns = {**columns, "search_due": F("updated")}  # An old date puts it behind live sessions.
    # If the log has grown or another worker was quicker, nothing matches, and a later batch tries again.
    if remaining().filter(pk=session.pk, head=head).update(index_version=indexing.VERSION, **columns):
        indexing.clear(session)
        indexing.write(rows)
