"""A2A's tasks, as they are read from a session's log. Nothing else is stored for them.

A task is one of the caller's messages, together with the caller's answers to the questions that followed it.
Its id is the session's, a dot, and that first message's seq.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile

from a2a import types
from a2a.types import TaskState

from agents_app.engine import transcript
from agents_app.engine.files.references import File
from agents_app.engine.log.state import Outcome, State, TranscriptMessage
from agents_app.engine.transcript import PARAGRAPH, Reply
from agents_app.models import Caller, Session
from agents_app.runtime import conversations
from agents_app.runtime.sessions import cache
from agents_app.runtime.sessions.store import BATCH_SIZE

ANSWER = "answer"  # the id of the artifact that holds the team's text

STATES: dict[Outcome | None, TaskState] = {
    None: TaskState.TASK_STATE_WORKING,
    "answered": TaskState.TASK_STATE_COMPLETED,
    "question": TaskState.TASK_STATE_INPUT_REQUIRED,
    "approval": TaskState.TASK_STATE_WORKING,  # There is nothing that the caller could supply.
    "failed": TaskState.TASK_STATE_FAILED,
    "stopped": TaskState.TASK_STATE_CANCELED,
}
_TURN_OUTCOMES: dict[str, Outcome] = {"idle": "answered", "failed": "failed", "stopped": "stopped"}


@dataclass(frozen=True)
class Snapshot:
    """A task as it is now."""

    session: Session
    seqs: list[int]  # of the caller's messages
    history: list[TranscriptMessage]  # those, and what the team said between them
    reply: Reply  # to the last of them
    time: datetime
    is_queued: bool

    @property
    def id(self) -> str:
        return f"{self.context_id}.{self.seqs[0]}"

    @property
    def context_id(self) -> str:
        return str(self.session.pk)

    @property
    def state(self) -> TaskState:
        return TaskState.TASK_STATE_SUBMITTED if self.is_queued else STATES[self.reply.outcome]

    @property
    def has_ended(self) -> bool:
        return self.reply.outcome in _TURN_OUTCOMES.values()

    @property
    def text(self) -> str:
        return PARAGRAPH.join(self.reply.said)

    @property
    def status(self) -> types.TaskStatus:
        reply = self.reply
        notice = reply.error or reply.notice
        paragraphs = [self.text, notice] if reply.outcome == "question" else [notice]
        status = types.TaskStatus(state=self.state)
        status.timestamp.FromDatetime(self.time)
        if text := PARAGRAPH.join(filter(None, paragraphs)):
            status.message.CopyFrom(self._message(f"status-{reply.seq}", types.Role.ROLE_AGENT, text))
        return status

    def task(self, files: Iterable[tuple[File, bytes]] = ()) -> types.Task:
        """A question is in the status, and is no artifact."""
        has_answer = self.text and self.reply.outcome != "question"
        roles = {True: types.Role.ROLE_USER, False: types.Role.ROLE_AGENT}
        return types.Task(
            id=self.id,
            context_id=self.context_id,
            status=self.status,
            artifacts=[*([answer(self.text)] if has_answer else []), *file_artifacts(files)],
            history=[self._message(str(m.seq), roles[m.author == "user"], m.text) for m in self.history],
        )

    def opening(self) -> types.Task:
        """The first event of a stream, whose later events give the whole reply and how it came to rest."""
        waiting = self.reply if self.reply.outcome == "approval" else Reply()
        return replace(self, reply=replace(waiting, messages=())).task()

    def update(
        self, artifact: types.Artifact, *, append: bool = False, is_last: bool = True
    ) -> types.TaskArtifactUpdateEvent:
        return types.TaskArtifactUpdateEvent(
            task_id=self.id, context_id=self.context_id, artifact=artifact, append=append, last_chunk=is_last
        )

    def _message(self, name: str, role: types.Role, text: str) -> types.Message:
        return types.Message(
            message_id=f"{self.context_id}.{name}",
            context_id=self.context_id,
            task_id=self.id,
            role=role,
            parts=[types.Part(text=text)],
        )


def answer(text: str) -> types.Artifact:
    return types.Artifact(artifact_id=ANSWER, name=ANSWER, parts=[types.Part(text=text)])


def file_artifacts(files: Iterable[tuple[File, bytes]]) -> Iterator[types.Artifact]:
    for file, data in files:
        part = types.Part(raw=data, filename=file.name, media_type=file.type)
        yield types.Artifact(artifact_id=f"file:{file.name}", name=file.name, parts=[part])


def read(caller: Caller, session: Session, seq: int) -> Snapshot | None:
    """The task that the caller's message with this seq belongs to. This reads the database."""

    def containing(state: State) -> list[list[int]]:
        return [next(seqs for seqs in _group(state) if seq in seqs)] if seq in state.replies else []

    return next(iter(_read(caller, session, containing)), None)


def read_all(caller: Caller, session: Session) -> list[Snapshot]:
    """The session's tasks, the latest first."""
    return _read(caller, session, _group)


def _read(caller: Caller, session: Session, wanted: Callable[[State], Iterable[list[int]]]) -> list[Snapshot]:
    def snapshots(loaded: cache.LoadedSession) -> list[Snapshot]:
        state = loaded.latest.state
        replies = [(seqs, _reply(session, state, seqs[-1])) for seqs in wanted(state)]
        times = _times(session, [max(reply.seq, seqs[-1]) for seqs, reply in replies])
        return [
            Snapshot(
                session,
                seqs,
                history=_history(state, seqs),
                reply=conversations.as_told(caller, reply),
                time=time,
                is_queued=state.is_held_back(seqs[-1]) and reply.outcome != "failed",
            )
            for (seqs, reply), time in zip(replies, times, strict=True)
        ]

    return cache.attempt(session, snapshots)


def _times(session: Session, seqs: list[int]) -> list[datetime]:
    """The times of these events, which may be older than all that the cache holds."""
    times: dict[int, datetime] = {}
    for start in range(0, len(seqs), BATCH_SIZE):
        rows = session.events.filter(seq__in=seqs[start : start + BATCH_SIZE])
        times.update(rows.values_list("seq", "time"))
    if not times.keys() >= set(seqs):
        raise Session.DoesNotExist
    return [times[seq] for seq in seqs]


def _group(state: State) -> Iterator[list[int]]:
    """The seqs of each task's messages. The latest task comes first, since a checkpoint omits early ones."""
    seqs: list[int] = []
    for seq in reversed(state.replies):
        rest = state.replies[seq].final_rest
        if seqs and not (rest and rest.outcome == "question" and not state.was_queued[seqs[-1]]):
            yield seqs[::-1]
            seqs = []
        seqs.append(seq)
    if seqs:
        yield seqs[::-1]


def _history(state: State, seqs: list[int]) -> list[TranscriptMessage]:
    earlier = takewhile(lambda message: message.seq <= seqs[-1], transcript.messages(state, seqs[0] - 1))
    return [message for message in earlier if message.author != "user" or message.seq in seqs]


def _reply(session: Session, state: State, last: int) -> Reply:
    reply = transcript.reply_to(state, last, after=last, past_approvals=True) or Reply()
    if reply.outcome == "question":
        reply = _after_question(state, reply)
    if reply.outcome is None and state.status == "waiting" and len(state.questions) < len(state.pending):
        reply = replace(reply, outcome="approval", awaits_approval=True, seq=state.last_halt)
    elif reply.outcome is None and session.is_set_aside:
        reply = replace(reply, outcome="failed")
    return reply


def _after_question(state: State, asked: Reply) -> Reply:
    """The reply now, if something other than the caller's answer has ended the wait, such as Stop."""
    # The search goes backwards, because a checkpoint omits the earlier turns.
    position = next(n for n in reversed(range(len(state.turns))) if state.turns[n].started <= asked.seq)
    turn = state.turns[position]
    if turn.is_open and state.last_halt == asked.seq and state.questions:
        return asked
    end = state.turns[position + 1].started if turn is not state.turn else state.seq
    since = takewhile(lambda message: message.seq <= end, transcript.messages(state, asked.seq))
    said = tuple(message for message in since if message.author != "user")
    outcome = "question" if turn.is_open and state.questions else _TURN_OUTCOMES.get(turn.status)
    return Reply(said, outcome, end, turn.error)
