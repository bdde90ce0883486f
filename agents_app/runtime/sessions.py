"""What people do to sessions. Pages, the API and the command line all come here.

Each command is checked and appended under the session's row lock, without the lease, so it needs no worker.
`by` is who does it, and None in local mode.
They raise `people.Refused` with nothing stored, and `Session.DoesNotExist`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db import transaction

from agents_app.engine import people
from agents_app.engine.events import Act, Event
from agents_app.engine.text import clean_text, shorten
from agents_app.models import Person, Session, TeamVersion
from agents_app.runtime import accounts, broadcast, database, recent, shared, wakeups
from agents_app.runtime.accounts import permits
from agents_app.runtime.log import Log


def start(version: TeamVersion, state: Mapping[str, Any] | None = None, by: Person | None = None) -> Session:
    log = Log(Session(version=version, owner=by))
    log.record(people.start(version.spec, shared.load(log.session), state or {}))
    return create(log)


def create(log: Log) -> Session:
    """Store a new session with the events that its log has recorded."""
    session = log.session

    def insert() -> Session:
        if session.origin_id:
            _lock(session.origin_id)  # A missing one would fail at the commit, which other sessions share.
        session.save(force_insert=True)
        _save(log)
        return Session.objects.get(pk=session.pk)  # as it is before any worker has had it

    stored = database.write(insert, session.pk)
    recent.put_back(log)
    return stored


def send(session_id: UUID, text: str, answers: str | None = None, by: Person | None = None) -> None:
    _act(session_id, by, lambda log: people.send(log.state, text, answers))


def decide(
    session_id: UUID,
    pending: str,
    approve: bool,
    reason: str = "",
    arguments: dict[str, Any] | None = None,
    by: Person | None = None,
) -> None:
    def action(log: Log) -> Iterable[Event]:
        if approve:
            permits.check_approver(by, log.session.version.spec, people.find_pending(log.state, pending))
        return people.decide(log.state, pending, approve, reason, arguments)

    _act(session_id, by, action)


def stop(session_id: UUID, by: Person | None = None) -> None:
    _act(session_id, by, lambda log: people.stop(log.state))


def retry(session_id: UUID, by: Person | None = None) -> None:
    _act(session_id, by, lambda log: people.retry(log.state))


def cancel_task(session_id: UUID, frame: int, by: Person | None = None) -> None:
    _act(session_id, by, lambda log: people.cancel_task(log.state, frame))


def choose_holder(session_id: UUID, agent: str, by: Person | None = None) -> None:
    _act(session_id, by, lambda log: people.choose_holder(log.state, log.session.version.spec, agent))


def clear_memory(session_id: UUID, delegate: str, by: Person | None = None) -> None:
    """The delegate forgets this session and, if it remembers those, the person's others."""

    def action(log: Log) -> Iterable[Event]:
        if by and (owner := accounts.owner_of(log.session)) not in ("", by.username):
            raise people.Forbidden(f"This memory belongs to {owner}, and nobody else can clear it.")
        return people.clear_memory(log.session.version.spec, delegate)

    _act(session_id, by, action)


def rename(session_id: UUID, title: str) -> None:
    title = shorten(clean_text(title), 200)
    if not title:
        raise people.Refused("A session needs a title.", "title")
    if not database.write(lambda: Session.objects.filter(pk=session_id).update(title=title), session_id):
        raise Session.DoesNotExist
    broadcast.renamed(session_id)


def delete(session_id: UUID) -> None:
    """A worker that runs it finds its lease gone, and drops the work in flight."""
    under_way = Session.objects.filter(pk=session_id, status__in=("running", "waiting"))
    session = under_way.exclude(source=Session.Source.IMPORTED).first()
    if session and any(agent.is_remote for agent in session.version.spec.agents):
        stop(session_id)  # Remote work would go on, unless it is cancelled.

    def remove() -> None:
        _lock(session_id)
        Session.objects.filter(pk=session_id).delete()

    database.write(remove, session_id)
    recent.forget(session_id)
    broadcast.sessions_changed()


def _act(session_id: UUID, by: Person | None, action: Callable[[Log], Iterable[Event]]) -> None:
    # A long log is folded here, so that the writer, which everyone waits for, reads only what is new.
    with recent.borrow(session_id) as log:
        if log.session.source == Session.Source.IMPORTED:
            raise people.TooLate("This session is a recording. Fork it to go on from any point.")

        def append() -> None:
            if _lock(session_id) != log.state.seq:
                log.catch_up()
            was_running = log.state.status == "running"
            name = accounts.name_of(by)
            log.record(replace(e, by=name) if isinstance(e, Act) else e for e in action(log))
            if log.unsaved:
                _save(log, interrupts=was_running)

        database.write(append, session_id)


def _lock(session_id: UUID) -> int:
    return Session.objects.select_for_update().values_list("head", flat=True).get(pk=session_id)


def _save(log: Log, interrupts: bool = False) -> None:
    log.save()
    if (interrupts or log.state.status == "running") and log.session.source != Session.Source.IMPORTED:
        transaction.on_commit(lambda: wakeups.send(log.session.pk), robust=True)
