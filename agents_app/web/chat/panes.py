"""The parts of a conversation that change, and the socket that keeps them current.

Their templates are given only what `engine/transcript.py` says that the user is told, and never the state.
"""

from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Self
from uuid import UUID

from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from agents_app.adapters import scripted
from agents_app.engine import transcript
from agents_app.engine.caching import cached_up_to
from agents_app.engine.log.state import State, TranscriptMessage
from agents_app.engine.skills.citations import Source, Sources
from agents_app.engine.team.spec import TeamSpec
from agents_app.models import Caller, Session
from agents_app.runtime.sessions import cache
from agents_app.runtime.sessions.stream import PartialReply
from agents_app.web.parameters import parse_int
from agents_app.web.sessions import live
from agents_app.web.sessions.rendering import RenderedPanes, join_html, load_session
from agents_app.web.widgets.citations import Cited
from agents_app.web.widgets.files import Chip, chips
from agents_app.web.widgets.values import value_of_reply

MESSAGES_AT_A_TIME = 100
MAX_CACHED_BYTES = 10_000_000  # of rendered messages, for all conversations together


@dataclass(frozen=True)
class ChatParams:
    caller: Caller
    start: int = 0  # the seq of the first message that is shown; 0 shows the latest messages

    @classmethod
    def parse(cls, query: QueryDict, caller: Caller) -> Self:
        return cls(caller, parse_int(query.get("from")))


class ChatConsumer(live.LiveConsumer):
    def view_for(self, session_id: UUID, query: QueryDict) -> AbstractContextManager[live.LiveView[Any]]:
        return live.join(ChatView, session_id, ChatParams.parse(query, self.caller))


class ChatView(live.LiveView[ChatParams]):
    _metadata: Hashable = None  # all that the panes show beside the log

    def render(self, has_new_events: bool, needs_metadata: bool) -> RenderedPanes:
        # A new event may mean that a queued session no longer is.
        if needs_metadata or self._session is None or self._session.is_queued:
            # The team may have been withdrawn since the socket opened. The page then closes.
            Session.objects.visible_to(self.params.caller).values("pk").get(pk=self.session_id)
            self._session = load_session(self.session_id)
            before = self._metadata
            self._metadata = (
                self._session.is_set_aside,
                self._session.is_kept_waiting,
                frozenset(_ratings(self._session, self.params).items()),
            )
            has_new_events |= self._metadata != before
        return render_panes(self._session, self.params) if has_new_events else self._rendered

    def render_streams(self, replies: Sequence[PartialReply]) -> dict[str, str]:
        drafts = [live.latest_part(reply.user_text) for reply in replies if reply.user_text]
        return {"drafts": render_to_string("chat/panes/drafts.html", {"drafts": drafts})} if drafts else {}


def render_panes(session: Session, params: ChatParams) -> RenderedPanes:
    return cache.attempt(session, partial(_render_panes, session, params, _ratings(session, params)))


def _render_panes(
    session: Session, params: ChatParams, ratings: dict[int, bool], loaded: cache.LoadedSession
) -> RenderedPanes:
    spec, state = session.version.spec, loaded.latest.state
    queued = {prompt.seq for prompt in state.queue}
    status, sources = _status(spec, state), Sources(state)
    head, in_flight = state.seq, frozenset(state.in_flight)
    if session.is_set_aside and session.head == head:  # No worker can read its log, so nothing is happening.
        status["status"] = "failed"
    if params.start:
        shown = list(transcript.messages(state, params.start - 1))
    else:
        shown = _batch_before(state, head + 1)
    earlier = _batch_before(state, shown[0].seq if shown else head + 1)
    messages = join_html(
        # A message also passes through the queue on its way to a turn of its own, which is no wait.
        _render_message(
            session.pk,
            spec.name,
            each,
            chips(session.pk, state, each.files, "chat") if each.files else (),
            ratings.get(each.seq),
            status["is_busy"] and each.seq in queued,
            sources.cited_in(each.text, each.seq),
        )
        for each in shown
    )
    context = {
        **status,
        "is_kept_waiting": session.is_kept_waiting,
        "id": session.pk,
        "team": spec.name,
        "messages": messages,
        "first": shown[0].seq if shown else 0,
        "earlier": earlier[0].seq if earlier else 0,
    }
    panes = {
        name: render_to_string(f"chat/panes/{name}.html", context) for name in ("messages", "status", "stop")
    }
    return RenderedPanes(head, head, {**panes, "drafts": ""}, in_flight)


def _batch_before(state: State, seq: int) -> list[TranscriptMessage]:
    return list(islice(transcript.messages_before(state, seq), MESSAGES_AT_A_TIME))[::-1]


def _ratings(session: Session, params: ChatParams) -> dict[int, bool]:
    """By seq, whether the reader rated an answer up."""
    return dict(session.ratings.filter(by=params.caller.rater).values_list("seq", "is_up"))


def _status(spec: TeamSpec, state: State) -> dict[str, Any]:
    questions = state.questions
    agent = questions[0].frame.agent if questions else state.holder
    is_users_turn = state.status != "running" and (questions or not state.pending)
    return {
        "status": state.status,
        "is_busy": state.in_turn,
        "awaits_approval": len(questions) < len(state.pending),
        # With one question there is no doubt which the next message answers.
        "next_question": questions[0].text if len(questions) > 1 else None,
        "suggestions": scripted.suggestions_for(spec, agent) if is_users_turn else [],
    }


@cached_up_to(MAX_CACHED_BYTES)
def _render_message(
    session_id: UUID,
    team: str,
    message: TranscriptMessage,
    files: tuple[Chip, ...],
    is_up: bool | None,
    is_queued: bool,
    cited: tuple[Source, ...],
) -> SafeString:
    is_own = message.author == "user"
    context = {
        "id": session_id,
        "team": team,
        "message": message,
        "files": files,
        "is_own": is_own,
        "value": None if is_own else value_of_reply(message.text),
        "is_up": is_up,
        "is_queued": is_queued,
        "cited": Cited("chat:citation", session_id, cited),
    }
    return render_to_string("chat/message.html", context)
