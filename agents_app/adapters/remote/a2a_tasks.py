"""What an A2A task has said so far, and the reply that this amounts to. It needs the optional `a2a-sdk`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import takewhile

from a2a import types
from a2a.types import TaskState
from google.protobuf.json_format import MessageToDict

from agents_app.adapters.remote import texts
from agents_app.engine.effects import Handle, RemoteReply
from agents_app.engine.media import MediaType
from agents_app.engine.text import to_json

ENDINGS = {
    TaskState.TASK_STATE_FAILED: "It reports that the task failed.",
    TaskState.TASK_STATE_REJECTED: "It rejected the task.",
    TaskState.TASK_STATE_CANCELED: "The task was cancelled at its server.",
    TaskState.TASK_STATE_AUTH_REQUIRED: "It wants a sign-in, which Retinue cannot give.",
}
WORKING = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)


@dataclass
class _Artifact:
    text: str = ""
    is_readable: bool = False  # False while it holds only files that are named and not kept

    def extend(self, parts: Sequence[types.Part], join: Callable[[Sequence[str]], str]) -> None:
        self.text += join(pieces(parts))
        self.is_readable |= any(_content(part) for part in parts)


class TaskView:
    """Built from a stream's events and from polls. It keeps what a stored task may no longer show."""

    def __init__(self) -> None:
        self.id = self.context = ""
        self._status = types.TaskStatus()
        self._artifacts: dict[str, _Artifact] = {}
        self._messages: list[str] = []  # what the agent has said while working, since it was last spoken to

    @property
    def artifacts(self) -> str:
        return texts.paragraphs(artifact.text for artifact in self._artifacts.values())

    @property
    def progress(self) -> str:
        return self._said.strip() if self._status.state in WORKING else ""

    def apply(self, event: types.StreamResponse) -> None:
        if event.HasField("task"):
            self.read(event.task)
        elif event.HasField("status_update"):
            self.id, self.context = event.status_update.task_id, event.status_update.context_id
            self._set_status(event.status_update.status)
        elif event.HasField("artifact_update"):
            update = event.artifact_update
            self.id, self.context = update.task_id, update.context_id
            key = update.artifact.artifact_id or f"unnamed {len(self._artifacts) - update.append}"
            if not (update.append and key in self._artifacts):
                self._artifacts[key] = _Artifact()
            # An appended chunk continues the text without a gap, but the parts of one event are separate.
            self._artifacts[key].extend(update.artifact.parts, texts.lines)
        elif event.HasField("message"):
            self._messages.append(text_of(event.message))

    def read(self, task: types.Task) -> None:
        """Take in the task as its server has stored it."""
        self.id, self.context = task.id, task.context_id
        found = {each.artifact_id or f"unnamed {index}": each for index, each in enumerate(task.artifacts)}
        for key, artifact in found.items():
            stored, streamed = _Artifact(), self._artifacts.get(key)
            stored.extend(artifact.parts, texts.stored)
            # Only the stream showed which parts were chunks, so its version of the same text is kept.
            if not (streamed and streamed.text.replace("\n", "") == stored.text.replace("\n", "")):
                self._artifacts[key] = stored
        self._artifacts = {key: self._artifacts[key] for key in [*found, *self._artifacts]}
        own = list(takewhile(lambda message: message.role == types.Role.ROLE_AGENT, reversed(task.history)))
        if len(own) >= len(self._messages):
            self._messages = [text_of(message) for message in reversed(own)]
        self._set_status(task.status)

    def reply(self, handle: Handle) -> RemoteReply | None:
        """None while it works, or has yet to take up the answer to the question that `handle` names."""
        state, reply = self._status.state, RemoteReply(handle=replace(handle, question=""))
        if state == TaskState.TASK_STATE_COMPLETED:
            return replace(reply, text=self._answer())
        if state in ENDINGS:
            made = f"It had made this: {self.artifacts}" if self.artifacts else ""
            error = " ".join(filter(None, [ENDINGS[state], self._said.strip(), made]))
            return replace(reply, error=error, is_open=state == TaskState.TASK_STATE_AUTH_REQUIRED)
        if state != TaskState.TASK_STATE_INPUT_REQUIRED:
            return None
        question = sha256(self._status.SerializeToString(deterministic=True)).hexdigest()[:20]
        if question == handle.question:
            return None
        text = self._answer() or "It needs more from you, and does not say what."
        return RemoteReply(text, asks=True, handle=replace(handle, question=question), is_open=True)

    @property
    def _said(self) -> str:
        return text_of(self._status.message)

    def _set_status(self, status: types.TaskStatus) -> None:
        is_new = status != self._status
        self._status = status
        if is_new and status.state in WORKING and self._said:
            self._messages.append(self._said)

    def _answer(self) -> str:
        """Its artifacts and its closing message. With neither to read, what it last said while working."""
        made, said = self.artifacts, self._said.strip()
        if not (said or any(artifact.is_readable for artifact in self._artifacts.values())):
            parts = self._messages if texts.are_chunks(self._messages) else self._messages[-1:]
            said = texts.stored(parts).strip()
        if said in (made, *(artifact.text.strip() for artifact in self._artifacts.values())):
            return made
        return texts.paragraphs([made, said])


def text_of(message: types.Message) -> str:
    return texts.stored(pieces(message.parts))


def pieces(parts: Iterable[types.Part]) -> list[str]:
    return [part.text if part.HasField("text") else _block(part) for part in parts]


def _block(part: types.Part) -> str:
    """Data or a file, on lines of its own."""
    name = part.filename or part.media_type or "that it made"
    if (content := _content(part)) is not None:
        return f"\n[The file {name}]\n{content}\n" if part.filename else f"\n{content}\n"
    where = f"at {part.url}" if part.url else f"of {len(part.raw):,} bytes, which is not kept"
    return f"\n[The file {name}, {where}]\n"


def _content(part: types.Part) -> str | None:
    """None for a file that is elsewhere, or is not text."""
    if part.HasField("text"):
        return str(part.text)
    if part.HasField("data"):
        return to_json(_with_integers(MessageToDict(part.data)))
    return MediaType.parse(part.media_type).text_of(part.raw) if part.HasField("raw") else None


def _with_integers(value: object) -> object:
    """Protocol Buffers turn every number into a float."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
