"""Talking to a published team, as the OpenAI, MCP and A2A endpoints all do.

`send` stores a message, and `stream_reply` or `wait_for_reply` gives the reply to it. The turn belongs to a
worker, so it goes on if the caller stops listening. The functions that are not async read the database.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from agents_app.engine import transcript
from agents_app.engine.commands import Refused, Unknown, checked_end_user
from agents_app.engine.files.references import File, NewFile
from agents_app.engine.log.events import MessageImported, MessageReceived
from agents_app.engine.text import clean_text, shorten, to_json
from agents_app.engine.transcript import PARAGRAPH, Reply
from agents_app.models import Caller, Session, Team, TranscriptDigest
from agents_app.models.teams import TeamQuerySet
from agents_app.runtime import blobs, database
from agents_app.runtime.sessions import commands, digests, following, idempotency
from agents_app.runtime.sessions.cache import LoadedSession
from agents_app.runtime.sessions.idempotency import Key

# Why a turn failed names agents, models and tools, so a restricted caller gets this instead.
FAILED = "The team could not answer. Its staff can see why in the session."
BROKEN_OFF = " […]"


@dataclass(frozen=True)
class Sent:
    """A message that is stored. `seq` identifies it in its session."""

    session: Session
    seq: int
    known_until: int = 0  # the seq up to which the caller already has the team's messages


def teams_of(caller: Caller) -> TeamQuerySet:
    """The teams that this caller can talk to."""
    return Team.objects.visible_to(caller).published().select_related("published").order_by("slug")


def find_team(caller: Caller, slug: str) -> Team:
    """Raises Unknown, in the same words whether the team is missing, unpublished or closed to the caller."""
    if team := teams_of(caller).identified_by(slug).first():
        return team
    raise Unknown(f"There is no published team “{_quoted(slug)}” that you may use.", "team")


def introduce(team: Team) -> tuple[str, str]:
    """The name and description of a team's published version, by which a caller's model chooses it."""
    assert team.published
    spec = team.published.spec
    return spec.name, spec.description.strip() or f"Ask the team “{spec.name}”."


def sessions_of(caller: Caller, team: Team) -> QuerySet[Session]:
    """The sessions that this caller can continue, which are those that its own token started."""
    sessions = Session.objects.visible_to(caller).filter(Session.with_policy("is_writable"))
    # Without accounts no session has a token, and the builder's trials run a draft.
    sessions = sessions.filter(token=caller.token, version__team=team, version__number__isnull=False)
    return sessions.select_related("version").defer("state")


def find_session(caller: Caller, team: Team, session_id: str, end_user: str | None = None) -> Session:
    """`session_id` may be any text. Raises Unknown, also for the session of another token or end user."""
    sessions = sessions_of(caller, team)
    with suppress(ValueError, Session.DoesNotExist):
        session = sessions.get(pk=UUID(session_id))
        if end_user in (None, session.end_user):
            return session
    raise Unknown(f"You have no session “{_quoted(session_id)}” with {team.slug}.", "session")


async def send(
    caller: Caller,
    team: Team,
    text: str,
    session: Session | None = None,
    *,
    end_user: str | None = None,
    files: Sequence[NewFile] = (),
    history: Sequence[MessageImported] = (),
    history_files: Sequence[NewFile] = (),
    metadata: Mapping[str, Any] | None = None,
    idempotency_key: str | None = None,
) -> Sent:
    """Send a message, which answers an open question and never decides an approval. Raises a Refused.

    It goes to `session`, from `find_session`, or else to the one session of `end_user` whose transcript is
    `history`. Otherwise it starts a session that is given `history` and `metadata`. Without an end user, that
    session shares no `user:` state or memory with any other. A repeated `idempotency_key` sends nothing,
    and gives the message that was sent with it. In a new session, `history_files` come with the message.
    """

    def send_to(session: Session, known_until: int, key: Key[Sent] | None) -> Sent:
        def sent(seq: int) -> Sent:
            return Sent(session, seq, known_until)

        own_key = key.for_result(sent) if key else None
        return sent(commands.send(session.pk, text, by=caller, via="protocol", files=files, key=own_key))

    def store(key: Key[Sent] | None) -> Sent:
        if session:
            return send_to(session, 0, key)
        with _claim(sessions_of(caller, team), end_user, history) as claimed:
            if claimed:
                return send_to(*claimed, key)
        assert team.published
        started = commands.start(
            team.published,
            by=caller,
            messages=[text],
            via="protocol",
            end_user=end_user,
            is_anonymous=end_user is None,
            metadata=metadata,
            files=[*history_files, *files],
            history=history,
            key=key.for_result(_first_message) if key else None,
        )
        return _first_message(started)

    @database.connected()
    def store_once() -> Sent:
        if idempotency_key is None:
            return store(None)
        route = to_json(["protocol", team.pk, end_user])
        session_id, seq, known_until = idempotency.once(
            idempotency_key, caller, route, store, lambda sent: [sent.session.pk, sent.seq, sent.known_until]
        )
        return Sent(find_session(caller, team, session_id), seq, known_until)

    return await asyncio.to_thread(store_once)  # A reader thread must not wait for the writer.


def _first_message(started: Session) -> Sent:
    return Sent(started, started.head)


async def remember_transcript(sent: Sent, reply: Reply, said: Iterable[digests.Said]) -> None:
    """Let `send` find the session by `said`, which is the transcript that its caller has after `reply`."""
    session = sent.session
    if not (session.end_user and reply.is_latest):
        return
    digest = digests.digest_of(session.end_user, said)

    def store() -> None:
        exists = Session.objects.select_for_update().filter(pk=session.pk).values_list("pk").first()
        # A message may have come since the reply was read, and then this is only a part of the transcript.
        if exists and not session.events.filter(seq__gt=reply.seq, type=MessageReceived.type).exists():
            session.digests.filter(is_logged=False).delete()
            session.digests.create(digest=digest, seq=reply.seq, is_logged=False)

    with suppress(*database.UNAVAILABLE):  # The caller should get its reply all the same.
        await database.awrite(store, session.pk)


@contextmanager
def _claim(
    sessions: QuerySet[Session], end_user: str | None, history: Sequence[MessageImported]
) -> Iterator[tuple[Session, int] | None]:
    """Give the session whose transcript is `history`, and the seq that it reaches, if there is exactly one.

    Of two requests with the same history, only the one that deletes the digests continues the session.
    """
    said = [(message.role, message.text) for message in history]
    rows = digests.matching(sessions, checked_end_user(end_user), said) if end_user and said else []
    stored = TranscriptDigest.objects.filter(pk__in=[row.pk for row in rows])
    deleted, _ = database.write(stored.delete, rows[0].session_id) if rows else (0, {})
    if not deleted:
        yield None
        return
    try:
        yield sessions.get(pk=rows[0].session_id), rows[-1].seq
    except (Refused, idempotency.Repeated):
        database.write(lambda: TranscriptDigest.objects.bulk_create(rows), rows[0].session_id)
        raise


async def stop(caller: Caller, sent: Sent) -> None:
    """Stop the turn that answers this message. Raises TooLate if it has ended or is queued behind another."""
    await asyncio.to_thread(database.connected()(commands.stop), sent.session.pk, caller, sent.seq)


async def files_of(reply: Reply) -> list[tuple[File, bytes]]:
    """The reply's files with their bytes."""
    return [(file, await database.aread(partial(blobs.read, file.hash))) for file in reply.files]


def as_told(caller: Caller, reply: Reply) -> Reply:
    """The reply with as much of a failure's cause as this caller may know."""
    is_hidden = reply.outcome == "failed" and (caller.is_restricted or not reply.error)
    return replace(reply, error=FAILED) if is_hidden else reply


async def wait_for_reply(caller: Caller, sent: Sent, *, past_approvals: bool = False) -> Reply:
    """The reply, once it has come to rest. The options and errors are those of `stream_reply`."""
    async with aclosing(_progress(caller, sent, past_approvals)) as progress:
        async for reply, _ in progress:
            if reply.outcome:
                break
    return reply


async def stream_reply(
    caller: Caller, sent: Sent, *, past_approvals: bool = False, notices: bool = True
) -> AsyncGenerator[str | Reply]:
    """Yield the reply's text in pieces as it is written, and lastly the Reply.

    The pieces add up to the Reply's text, unless a model broke off and then began again in other words.
    Without `notices` they are only the team's own words.
    `transcript.reply_to` explains `past_approvals`. Raises Session.DoesNotExist once the session is deleted,
    `following.Revoked`, and Unknown if `sent.seq` is not a caller's message.
    """
    writer = _AppendOnlyText()
    async with aclosing(_progress(caller, sent, past_approvals)) as progress:
        async for reply, draft in progress:
            if piece := "".join(writer.update(reply.paragraphs if notices else reply.said, draft)):
                yield piece
            if reply.outcome:
                yield reply
                return


async def _progress(caller: Caller, sent: Sent, past_approvals: bool) -> AsyncGenerator[tuple[Reply, str]]:
    """Yield the reply so far with the draft of its next message, whenever either may have changed."""

    def pick(loaded: LoadedSession) -> tuple[int, Reply, set[int]]:
        state = loaded.latest.state
        if sent.seq not in state.replies:
            raise Unknown("This session has no such message.")
        reply = transcript.reply_to(state, sent.seq, after=sent.known_until, past_approvals=past_approvals)
        if reply is None or reply.outcome:
            return state.seq, reply or Reply(), set()
        # Of agents that speak side by side none is streamed, since text that is sent cannot be reordered.
        calls = state.in_flight.items()
        return state.seq, reply, {seq for seq, work in calls if transcript.is_only_speaker(state, work.frame)}

    head = -1
    async with following.watch(caller, sent.session) as watcher:
        async for _ in watcher.changes():
            if head < watcher.feed.head:
                head, reply, calls = await watcher.read(pick, sent.seq)
            if not reply.outcome and watcher.is_set_aside_at(head):
                reply = replace(reply, outcome="failed", seq=head)
            reply = as_told(caller, reply)
            yield reply, next((each.user_text for each in watcher.feed.streams if each.seq in calls), "")


class _AppendOnlyText:
    """Turns a reply's paragraphs, and the draft of the next, into text that is only ever added to.

    A draft's call may fail or lose its worker. While the next attempt repeats what was sent, nothing is sent
    twice. If it differs, the first attempt is marked as broken off, and the second is a new paragraph.
    """

    def __init__(self) -> None:
        self._finished = 0  # paragraphs
        self._draft = ""  # what has been sent of the next one

    def update(self, paragraphs: list[str], draft: str) -> Iterator[str]:
        for paragraph in paragraphs[self._finished :]:
            yield self._extend(paragraph)
            self._finished, self._draft = self._finished + 1, ""
        draft = draft.rstrip()  # The finished message may lack the space at its end.
        if not self._draft.startswith(draft):
            yield self._extend(draft)

    def _extend(self, text: str) -> str:
        sent, self._draft = self._draft, text
        if not sent:
            return PARAGRAPH + text if self._finished else text
        return text[len(sent) :] if text.startswith(sent) else BROKEN_OFF + PARAGRAPH + text


def _quoted(text: str) -> str:
    return shorten(clean_text(text), 80)
