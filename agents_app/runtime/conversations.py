"""Talking to a published team, as the OpenAI, MCP and A2A endpoints all do.

`send` stores a message, and `stream_reply` or `wait_for_reply` gives the reply to it. The turn belongs to a
worker, so it goes on if the caller stops listening. The functions that are not async read the database.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from uuid import UUID

from django.db.models import QuerySet

from agents_app.engine import transcript
from agents_app.engine.commands import Unknown
from agents_app.engine.files.references import NewFile
from agents_app.engine.text import clean_text, shorten
from agents_app.engine.transcript import PARAGRAPH, Reply
from agents_app.models import Caller, Session, Team
from agents_app.runtime import database
from agents_app.runtime.sessions import commands, following
from agents_app.runtime.sessions.cache import LoadedSession

# Why a turn failed names agents, models and tools, so a restricted caller gets this instead.
FAILED = "The team could not answer. Its staff can see why in the session."
BROKEN_OFF = " […]"


@dataclass(frozen=True)
class Sent:
    """A message that is stored. `seq` identifies it in its session."""

    session: Session
    seq: int
    known_until: int = 0  # the seq up to which the caller already has the team's messages


def teams_of(caller: Caller) -> QuerySet[Team]:
    """The teams that this caller can talk to."""
    return Team.objects.visible_to(caller).published().select_related("published").order_by("slug")


def find_team(caller: Caller, slug: str) -> Team:
    """Raises Unknown, in the same words whether the team is missing, unpublished or closed to the caller."""
    if team := teams_of(caller).identified_by(slug).first():
        return team
    raise Unknown(f"There is no published team “{_quoted(slug)}” that you may use.", "team")


def sessions_of(caller: Caller, team: Team) -> QuerySet[Session]:
    """The sessions that this caller can continue, which are those that its own token started."""
    sessions = Session.objects.visible_to(caller).filter(Session.with_policy("is_writable"))
    return sessions.filter(token=caller.token, version__team=team).select_related("version").defer("state")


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
) -> Sent:
    """Send a message in a session from `find_session`, or else in a new one. Raises a Refused.

    It answers an open question, and never decides an approval. Without an end user, a new session shares no
    `user:` state or memory with any other.
    """

    @database.connected()
    def store() -> Sent:
        if session:
            return Sent(session, commands.send(session.pk, text, by=caller, via="protocol", files=files))
        assert team.published
        started = commands.start(
            team.published,
            by=caller,
            messages=[text],
            via="protocol",
            end_user=end_user,
            is_anonymous=end_user is None,
            files=files,
        )
        return Sent(started, started.head)

    return await asyncio.to_thread(store)  # A reader thread must not wait for the writer.


async def wait_for_reply(caller: Caller, sent: Sent, *, past_approvals: bool = False) -> Reply:
    """The reply, once it has come to rest. The options and errors are those of `stream_reply`."""
    async with aclosing(_progress(caller, sent, past_approvals)) as progress:
        async for reply, _ in progress:
            if reply.outcome:
                break
    return reply


async def reply_so_far(caller: Caller, sent: Sent, *, past_approvals: bool = False) -> Reply:
    """The reply as it is now. Its `outcome` is None if it has not come to rest."""
    async with aclosing(_progress(caller, sent, past_approvals)) as progress:
        return (await anext(progress))[0]


async def stream_reply(
    caller: Caller, sent: Sent, *, past_approvals: bool = False
) -> AsyncGenerator[str | Reply]:
    """Yield the reply's text in pieces as it is written, and lastly the Reply.

    The pieces add up to the Reply's text, unless a model broke off and then began again in other words.
    `transcript.reply_to` explains `past_approvals`. Raises Session.DoesNotExist once the session is deleted,
    `following.Revoked`, and Unknown if `sent.seq` is not a caller's message.
    """
    writer = _AppendOnlyText()
    async with aclosing(_progress(caller, sent, past_approvals)) as progress:
        async for reply, draft in progress:
            if piece := "".join(writer.update(reply.paragraphs, draft)):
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
            if reply.outcome == "failed" and (caller.is_restricted or not reply.error):
                reply = replace(reply, error=FAILED)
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
