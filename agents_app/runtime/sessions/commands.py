"""The commands that users give to sessions. Pages, the API and the command line all call these.

A command is checked and appended under the session's row lock. It takes no lease, so it works without a
worker, and it wakes one if there is work to do. `by` is the caller. A command raises a `Refused` (such as
`store.Unreadable`) with nothing stored, or `Session.DoesNotExist`, also if `by` may not see the session.

`via` says how a message arrived, from which `sender_of` works out whose it is.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents_app.engine import commands
from agents_app.engine.files.references import NewFile
from agents_app.engine.log import scopes
from agents_app.engine.log.events import Event, MessageImported, Sender, TurnAborted, UserEvent
from agents_app.engine.loop import end_turn
from agents_app.engine.text import clean, clean_text, shorten, to_json
from agents_app.models import LOCAL, Caller, Role, Session, Tag, Team, TeamVersion
from agents_app.runtime import database, statements, wakeups
from agents_app.runtime.accounts import identity, tool_permissions
from agents_app.runtime.sessions import cache, feedback, idempotency, indexing, projections, stream
from agents_app.runtime.sessions.files import Prepared, prepare
from agents_app.runtime.sessions.store import Log, Unreadable

ADVANCE_TASK = "retinue.advance"
CATCH_UP_ATTEMPTS = 3
MAX_METADATA_LENGTH = 16_000  # as JSON
NO_FILES = Prepared()

# `dashboard` is a page or the terminal, and `protocol` is the OpenAI, MCP or A2A endpoint.
Channel = Literal["dashboard", "api", "protocol", "schedule"]


def start(
    version: TeamVersion,
    state: Mapping[str, Any] | None = None,
    by: Caller = LOCAL,
    messages: Iterable[str] = (),
    *,
    via: Channel = "dashboard",
    end_user: str | None = None,
    is_anonymous: bool = False,
    tags: Iterable[str] = (),
    metadata: Mapping[str, Any] | None = None,
    files: Sequence[NewFile] = (),
    history: Sequence[MessageImported] = (),
    key: idempotency.Key[Session] | None = None,
    later_files: Iterable[Sequence[NewFile]] = (),
) -> Session:
    """Create a session on this version of a team. `messages` are all queued before a worker sees it.

    An anonymous session neither reads nor stores `user:` state and memory. A schedule's is always anonymous,
    and so is one that a run-only token starts without an end user, which would otherwise share its owner's.
    `files` go with the first message, and each of `later_files` with the next. `history` comes before all.
    """
    if by.is_restricted:
        _check_start(version, state or {}, by)
    session = Session(
        version=version,
        owner=by.person,
        token=by.token,
        is_chat=by.is_chatting,
        end_user="" if end_user is None else commands.checked_end_user(end_user),
        is_anonymous=is_anonymous or via == "schedule" or (by.is_run_only and end_user is None),
        metadata=_checked_metadata(metadata or {}),
    )
    log, shared = Log(session), projections.shared_values(session)
    log.record(
        commands.start(version.spec, shared, state or {}, str(session.pk), session.end_user, by.is_restricted)
    )
    prepared = [prepare(each, version.spec) for each in (files, *later_files)]
    sender, depth = sender_of(session, by, via), _depth_of(by, via)
    log.record(commands.import_history(history))
    for position, text in enumerate(list(messages) or [""] * bool(files)):
        attached = prepared[position].files if position < len(prepared) else ()
        log.record(signed(commands.send(log.state, text, sender=sender, files=attached, depth=depth), by))
    return create(log, feedback.new_tags(session, tags), Prepared.together(prepared), key)


def create(
    log: Log,
    tags: Sequence[Tag] = (),
    files: Prepared = NO_FILES,
    key: idempotency.Key[Session] | None = None,
) -> Session:
    """Store a new session with the events that its log has recorded, and the files that are new in them."""
    session = log.session
    session.index_version, session.end_user = indexing.VERSION, log.state.end_user

    def insert() -> Session:
        if session.origin_id:
            # Fail now if the origin was deleted, and not at the commit, which other sessions share.
            _lock(session.origin_id)
        session.save(force_insert=True)
        files.store(session.pk)
        _save(log)
        Tag.objects.bulk_create(tags, ignore_conflicts=True)  # This sets no ids, so the job can run again.
        stored = Session.objects.get(pk=session.pk)  # read here, before a worker can change it
        stored.version = session.version
        if key:
            key.store(session.pk, stored)
        return stored

    stored = database.write(insert, session.pk, is_large=log.is_large or bool(files.contents))
    cache.put_back(log)
    return stored


def send(
    session_id: UUID,
    text: str,
    answers: str | None = None,
    by: Caller = LOCAL,
    expects: Sequence[str] | None = None,
    *,
    via: Channel = "dashboard",
    files: Sequence[NewFile] = (),
    key: idempotency.Key[int] | None = None,
) -> int:
    """Send a message and return its seq. The engine's `send` explains `answers` and `expects`.

    Reading `files` can take seconds, which are spent on the caller's thread.
    """
    sessions = Session.objects.visible_to(by).select_related("version").defer("state")
    prepared = prepare(files, sessions.get(pk=session_id).version.spec) if files else NO_FILES

    def action(log: Log) -> Iterable[Event]:
        if key:  # First, because the message that is repeated may have settled what it `answers`.
            key.store(session_id, log.state.seq + 1)
        sender, depth = sender_of(log.session, by, via), _depth_of(by, via)
        with _without_details(by):
            message = list(commands.send(log.state, text, answers, expects, sender, prepared.files, depth))
        prepared.store(session_id)
        return message

    return _run_command(session_id, by, action, is_large=bool(files))


def sender_of(session: Session, by: Caller, via: Channel) -> Sender:
    """Whose a message is. Only the staff's rejects an approval, and end users and schedules act as nobody."""
    if via == "schedule":
        return "schedule"
    if session.plays_end_user or (session.end_user and via != "dashboard"):
        return "end_user"
    return "client" if via == "protocol" or by.is_restricted else "staff"


def decide(
    session_id: UUID,
    pending: str,
    approve: bool,
    reason: str = "",
    arguments: dict[str, Any] | None = None,
    by: Caller = LOCAL,
) -> None:
    """Approve or reject a pending request."""
    if by.is_restricted or not by.has_role(Role.APPROVER):
        raise commands.Forbidden("Only an approver, a builder or an administrator decides an approval.")

    def action(log: Log) -> Iterable[Event]:
        if approve:
            request = commands.find_pending(log.state, pending)
            tool_permissions.check_approver(by.person, log.session.version.spec, request)
        return commands.decide(log.state, pending, approve, reason, arguments)

    _run_command(session_id, by, action)


def stop(session_id: UUID, by: Caller = LOCAL, message: int | None = None) -> None:
    _run_command(session_id, by, lambda log: commands.stop(log.state, message))


def stop_all(session_id: UUID, by: Caller = LOCAL) -> None:
    """Stop the open turn and the turn of each queued message."""

    def action(log: Log) -> Iterable[Event]:
        while log.state.in_turn or log.state.queue:
            yield from commands.stop(log.state)

    _run_command(session_id, by, action)


def retry(session_id: UUID, by: Caller = LOCAL, *, via: Channel = "dashboard") -> None:
    _run_command(session_id, by, lambda log: commands.retry(log.state, sender_of(log.session, by, via)))


def cancel_task(session_id: UUID, frame: int, by: Caller = LOCAL) -> None:
    _run_command(session_id, by, lambda log: commands.cancel_task(log.state, frame))


def choose_holder(session_id: UUID, agent: str, by: Caller = LOCAL) -> None:
    _run_command(
        session_id, by, lambda log: commands.choose_holder(log.state, log.session.version.spec, agent)
    )


def clear_memory(session_id: UUID, delegate: str, by: Caller = LOCAL) -> None:
    """Make a delegate forget this session, and the owner's other sessions if it remembers those."""

    def action(log: Log) -> Iterable[Event]:
        if by.person and (owner := identity.owner_of(log.session)) not in ("", by.name):
            raise commands.Forbidden(f"This memory belongs to {owner}, and nobody else can clear it.")
        return commands.clear_memory(log.session.version.spec, delegate)

    _run_command(session_id, by, action)


def abort(session_id: UUID, reason: str) -> None:
    """Fail the open turn and the turn of each queued message. Retry or a new message continues from there."""

    def action(log: Log) -> Iterable[Event]:
        while log.state.in_turn or log.state.queue:
            yield from end_turn(log.state, TurnAborted(reason=reason))

    _append(session_id, action)


def show_as_failed(sessions: QuerySet[Session], reason: str, *, is_set_aside: bool) -> None:
    """Mark sessions whose logs are unreadable as failed. Only the rows change, until the next append."""
    for session in sessions.select_for_update().only("head", "summary"):
        Session.objects.filter(pk=session.pk).update(
            status=Session.Status.FAILED,
            summary={**session.summary, "active_agents": [], "pending": [], "error": reason},
            pending_count=0,
            is_set_aside=is_set_aside,
            updated=timezone.now(),
        )
        transaction.on_commit(partial(stream.publish_head, session.pk, session.head, "failed"))
        transaction.on_commit(stream.publish_list_change)


def rename(session_id: UUID, title: str) -> None:
    title = shorten(clean_text(title), 200)
    if not title:
        raise commands.Refused("A session needs a title.", "title")
    row = Session.objects.filter(pk=session_id)
    if not database.write(lambda: row.update(title=title, search_due=timezone.now()), session_id):
        raise Session.DoesNotExist
    stream.publish_edit(session_id)


def delete(session_id: UUID) -> None:
    """Delete a session. A worker that is running it finds its lease gone and drops the work in flight."""
    in_progress = Session.objects.filter(pk=session_id, status__in=("running", "waiting"))
    session = in_progress.filter(Session.with_policy("is_writable")).first()
    if session and any(agent.is_remote for agent in session.version.spec.agents):
        with suppress(Unreadable):
            stop(session_id)  # Stopping cancels remote jobs, which would otherwise keep running.

    def remove() -> None:
        _lock(session_id)
        Session.objects.filter(pk=session_id).delete()

    database.write(remove, session_id, is_large=True)
    cache.forget(session_id)
    stream.publish_list_change()


def wake_worker(session_id: UUID) -> None:
    """Tell a worker that the session has work. If this is lost, the next sweep finds the session."""
    wakeups.send(ADVANCE_TASK, str(session_id))


def _depth_of(by: Caller, via: Channel) -> int:
    return by.depth + 1 if via == "protocol" else 0


def _checked_metadata(metadata: Mapping[str, Any]) -> dict[str, Any]:
    cleaned: dict[str, Any] = clean(dict(metadata))
    if (length := len(to_json(cleaned))) > MAX_METADATA_LENGTH:
        raise commands.TooLarge(
            f"That is {length:,} characters of JSON, and the limit is {MAX_METADATA_LENGTH:,}.", "metadata"
        )
    return cleaned


def _check_start(version: TeamVersion, state: Mapping[str, Any], by: Caller) -> None:
    """A restricted caller runs only the teams that it sees, and sets nothing that other sessions read."""
    if not Team.objects.visible_to(by).filter(pk=version.team_id).exists():
        raise commands.Unknown("There is no such team.", "team")
    if key := next(filter(scopes.is_shared, clean(dict(state))), None):
        raise commands.Forbidden(
            f"A run-only token cannot set “{shorten(key, 40)}”, because other sessions read it.", "state"
        )


@contextmanager
def _without_details(by: Caller) -> Iterator[None]:
    """Why a message came too late names staff, their decisions and agents, which the user is not told."""
    try:
        yield
    except commands.TooLate as refusal:
        if not by.is_restricted:
            raise
        raise commands.TooLate("What this message responds to is no longer waiting.", refusal.field) from None


def _run_command(
    session_id: UUID, by: Caller, action: Callable[[Log], Iterable[Event]], is_large: bool = False
) -> int:
    def as_user(log: Log) -> Iterable[Event]:
        if not log.session.policy.is_writable:
            raise commands.TooLate("This session is part of an eval. Fork it to go on from any point.")
        return signed(action(log), by)

    if by.is_restricted:
        Session.objects.visible_to(by).values("pk").get(pk=session_id)
    return _append(session_id, as_user, is_large)


def _append(session_id: UUID, action: Callable[[Log], Iterable[Event]], is_large: bool = False) -> int:
    """Append the events that `action` returns for the up-to-date log, and return the seq of the last.

    The log is read and folded on the caller's thread, because every session waits for the writer's thread.
    """
    with cache.borrow(session_id) as log:
        if not log.session.policy.is_runnable:
            raise commands.TooLate("This session is a recording. Fork it to go on from any point.")

        def append(may_read: bool) -> bool:
            head = _lock(session_id)
            if head != log.state.seq or log.unsaved:
                if not may_read:
                    return False
                log.catch_up(head)
            was_running = log.state.status == "running"
            log.record(action(log))
            if log.unsaved:
                _save(log, interrupts=was_running)
            return True

        def write() -> int:
            for _ in range(CATCH_UP_ATTEMPTS):
                if database.write(partial(append, may_read=False), session_id, is_large=is_large):
                    return log.state.seq
                log.catch_up()
            # The log grows faster than we can catch up, so read the rest while holding the lock.
            database.write(partial(append, may_read=True), session_id, is_large=True)
            return log.state.seq

        return log.attempt(write)


def signed(events: Iterable[Event], by: Caller) -> Iterable[Event]:
    return (replace(event, by=by.name) if isinstance(event, UserEvent) else event for event in events)


def _lock(session_id: UUID) -> int:
    """Lock the session's row and return its head."""
    if not (rows := _locked_head(session_id)):
        raise Session.DoesNotExist
    return int(rows[0][0])


@statements.compiled
def _locked_head(session_id: UUID) -> QuerySet[Session, Any]:
    return Session.objects.select_for_update().filter(pk=session_id).values_list("head")


def _save(log: Log, interrupts: bool = False) -> None:
    """Append, and wake a worker if there is work to start or the events interrupt a running turn."""
    log.save()
    if (interrupts or log.state.status == "running") and log.session.policy.is_runnable:
        transaction.on_commit(lambda: wake_worker(log.session.pk), robust=True)
