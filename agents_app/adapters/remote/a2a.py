"""An agent at an A2A address, and the tasks that it runs."""

import re
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import takewhile

import httpx2
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientError, AgentCardResolutionError
from a2a.types import TaskState
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import InternalError

from agents_app.adapters.redaction import Redactor
from agents_app.adapters.remote import parts, texts
from agents_app.adapters.remote.exchange import SHORT_TIMEOUT, Listener, RemoteError, TransientError
from agents_app.adapters.tools import http_client
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import ToolError, describe
from agents_app.engine.effects import Handle, RemoteReply, RemoteRequest
from agents_app.engine.files import texts as file_texts
from agents_app.engine.files.references import NewFile
from agents_app.engine.media import MediaType

BINDINGS = ["JSONRPC", "HTTP+JSON"]
MAX_RESPONSE_SIZE = 70_000_000  # bytes, which is room for a result's files in Base64
MAX_QUOTED_FILE = 100_000  # bytes; a longer text file is only named in the answer
# The protocol moved the card in 0.3, and not every agent has followed.
CARD_PATHS = (AGENT_CARD_WELL_KNOWN_PATH, "/.well-known/agent.json")
TOO_OLD = re.compile(r"0\.[0-2](?!\d)")  # versions that the SDK cannot speak
FOREIGN_ORIGIN = (
    "Its card sends requests to {}, which is not where the card is. If you trust that, make it the address."
)
ANOTHER_AGENT = (
    "{} has no agent card. The card at its domain's root is for {}. If you mean that, make it the address."
)


class A2aAgent:
    def __init__(self, url: str, headers: Mapping[str, str], rules: AddressRules | None = None) -> None:
        self._url, self._headers, self._rules = url, headers, rules
        self.redactor = Redactor(headers.values())
        self._card: types.AgentCard | None = None
        self._tasks: dict[str, TaskView] = {}  # the tasks being followed, by id

    async def introduce(self) -> str:
        """The agent's name and description, from its card."""
        async with self._client(SHORT_TIMEOUT):
            assert self._card
            return self.redactor.excerpt(f"{self._card.name}: {self._card.description}".rstrip(": "), 400)

    async def send(self, request: RemoteRequest, listener: Listener) -> RemoteReply | None:
        earlier = request.handle or Handle()
        message = types.Message(
            message_id=str(uuid.uuid4()),
            role=types.Role.ROLE_USER,
            task_id=earlier.job if earlier.question else "",
            context_id=earlier.context,
        )
        task = TaskView()
        async with self._client(None) as client:
            message.parts.extend(self._parts(request, listener))
            listener.has_sent = True
            async for event in client.send_message(types.SendMessageRequest(message=message)):
                if event.HasField("message") and not task.id:
                    text, files = _message_text(event.message).strip(), _files(event.message.parts)
                    return RemoteReply(text, handle=Handle("", event.message.context_id), new_files=files)
                task.apply(event)
                handle = Handle(task.id, task.context, earlier.question)
                if task.id:
                    self._tasks[task.id] = task
                    listener.accepted(handle)
                listener.wrote(task.artifacts)
                listener.progressed(task.progress)
                if reply := task.reply(handle):
                    # Only the stored task has its history, and artifacts from before this stream.
                    is_whole = reply.asks or reply.error or (reply.text and not earlier.question)
                    return reply if is_whole else None
        return None

    async def poll(self, handle: Handle, listener: Listener) -> RemoteReply | None:
        task = self._tasks.setdefault(handle.job, TaskView())
        async with self._client(SHORT_TIMEOUT) as client:
            task.read(await client.get_task(types.GetTaskRequest(id=handle.job)))
        listener.progressed(task.progress)
        return task.reply(handle)

    async def cancel(self, handle: Handle) -> None:
        async with self._client(SHORT_TIMEOUT) as client:
            await client.cancel_task(types.CancelTaskRequest(id=handle.job))

    def _parts(self, request: RemoteRequest, listener: Listener) -> Iterator[types.Part]:
        assert self._card
        yield types.Part(text=request.text)
        for file in request.files:
            if _accepts(self._card, file.type):
                yield types.Part(raw=request.file_data[file.hash], filename=file.name, media_type=file.type)
                continue
            instead = "as text" if file.excerpt else "by its name alone"
            listener.progressed(
                f"“{file.name}” was sent {instead}, because the card does not list {file.type}."
            )
            yield types.Part(text=file_texts.quoted(file))

    @asynccontextmanager
    async def _client(self, seconds: float | None) -> AsyncIterator[Client]:
        try:
            async with http_client.client(self._headers, self._rules) as http:
                http.timeout = httpx2.Timeout(seconds, connect=http_client.TIMEOUT.connect)
                http.event_hooks["response"].append(_check_content_length)
                self._card = self._card or await self._fetch_card(http)
                # With polling, a server that cannot stream gives the task's id at once.
                config = ClientConfig(httpx_client=http, polling=True, supported_protocol_bindings=BINDINGS)
                yield ClientFactory(config).create(self._card)
        except RemoteError:
            raise
        except Exception as error:
            raise self._remote_error(error) from None

    async def _fetch_card(self, http: httpx2.AsyncClient) -> types.AgentCard:
        card = await self._published_card(http)
        supported = [each for each in card.supported_interfaces if each.protocol_binding in BINDINGS]
        if not supported:
            raise RemoteError("Its card offers neither JSON-RPC nor HTTP+JSON.")
        if all(TOO_OLD.match(each.protocol_version) for each in supported):
            version = self.redactor.excerpt(supported[0].protocol_version, 20)
            raise RemoteError(f"It speaks version {version} of A2A, and Retinue needs 0.3 or later.")
        # A user chose this origin. The card's author must not send the key or the request to another.
        same_origin = [each for each in supported if _origin(each.url) == _origin(self._url)]
        if not same_origin:
            raise RemoteError(FOREIGN_ORIGIN.format(self.redactor.excerpt(supported[0].url, 200)))
        kept = types.AgentCard(name=card.name, description=card.description, supported_interfaces=same_origin)
        kept.capabilities.CopyFrom(card.capabilities)
        kept.default_input_modes.extend(card.default_input_modes)
        kept.default_input_modes.extend(mode for skill in card.skills for mode in skill.input_modes)
        return kept

    async def _published_card(self, http: httpx2.AsyncClient) -> types.AgentCard:
        """The card below the address, or else the one at its domain's root, where the protocol puts it."""
        url = http_client.parse_url(self._url)
        folders = dict.fromkeys([url.path.rstrip("/"), ""])
        paths = [folder + name for folder in folders for name in CARD_PATHS]
        failures = []
        for path in [url.path] if url.path.endswith(".json") else paths:
            resolver = A2ACardResolver(
                http, http_client.origin(url), url.copy_with(path=path).raw_path.decode()
            )
            try:
                card = await resolver.get_agent_card(http_kwargs={"timeout": SHORT_TIMEOUT})
            except AgentCardResolutionError as error:
                if isinstance(self._remote_error(error), TransientError):
                    raise
                failures.append(error)
                continue
            # One domain may host several agents, and a slip in the path must not reach another of them.
            fell_back_to_root = failures and path in CARD_PATHS
            if fell_back_to_root and card.supported_interfaces and not _is_served_at(card, self._url):
                if any(failure.status_code in (401, 403) for failure in failures):
                    break
                other = self.redactor.excerpt(card.supported_interfaces[0].url, 200)
                raise RemoteError(ANOTHER_AGENT.format(self._url, other))
            return card
        raise next((failure for failure in failures if failure.status_code != 404), failures[0])

    def _remote_error(self, error: Exception) -> RemoteError:
        cause = error.__cause__
        if isinstance(cause, httpx2.HTTPStatusError):
            status = cause.response.status_code
            error_class = TransientError if status in (408, 429) or status >= 500 else RemoteError
            return error_class(f"{self._url} {self._meaning(status)} (HTTP {status}).")
        if isinstance(cause, httpx2.HTTPError):
            return TransientError(http_client.explain(cause, httpx2.URL(self._url)))
        if isinstance(error, ToolError):
            return RemoteError(str(error))
        if isinstance(error, AgentCardResolutionError):
            return RemoteError(f"What {self._url} gives as its card is not an A2A agent card.")
        error_class = TransientError if isinstance(error, A2AClientError | InternalError) else RemoteError
        return error_class(f"The call to {self._url} failed: {self.redactor.excerpt(describe(error), 500)}")

    def _meaning(self, status: int) -> str:
        if status in (401, 403):
            return "did not accept the key" if self._headers else "wants a key. Enter one in the builder"
        if 300 <= status < 400:
            return "redirects, which is not followed. Give the address that it leads to"
        return "has no agent card" if status == 404 and not self._card else "refused the request"


async def _check_content_length(response: httpx2.Response) -> None:
    announced = response.headers.get("Content-Length", "")
    if announced.isdecimal() and int(announced) > MAX_RESPONSE_SIZE:
        raise RemoteError(f"Its response is larger than the limit of {MAX_RESPONSE_SIZE // 1_000_000} MB.")


def _origin(address: str) -> str:
    return http_client.origin(http_client.parse_url(address))


def _is_served_at(card: types.AgentCard, address: str) -> bool:
    """Whether one of the card's interfaces has the path of `address`, or one below it."""
    path = http_client.parse_url(address).path.rstrip("/")
    return any(
        f"{http_client.parse_url(each.url).path}/".startswith(f"{path}/")
        for each in card.supported_interfaces
    )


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
    is_readable: bool = False  # False while the artifact has only files that are named and not quoted
    files: list[tuple[str, bytearray]] = field(default_factory=list)

    def extend(self, new_parts: Sequence[types.Part], join: Callable[[Sequence[str]], str]) -> None:
        """A part that repeats the name of the file before it is that file's next chunk."""
        shown = []
        for part in new_parts:
            if _is_file(part) and self.files and self.files[-1][0] == part.filename:
                self.files[-1][1].extend(part.raw)
                if _content(part) is None:
                    continue
            elif _is_file(part):
                self.files.append((parts.file_name(part), bytearray(part.raw)))
            shown.append(part)
        self.text += join(_part_texts(shown))
        self.is_readable |= any(_content(part) for part in shown)


class TaskView:
    """The state of a task, built from stream events and polls. It keeps what a stored task may drop."""

    def __init__(self) -> None:
        self.id = self.context = ""
        self._status = types.TaskStatus()
        self._artifacts: dict[str, _Artifact] = {}
        self._messages: list[str] = []  # the agent's messages while working, since our last message

    @property
    def artifacts(self) -> str:
        return texts.join_paragraphs(artifact.text for artifact in self._artifacts.values())

    @property
    def progress(self) -> str:
        return self._status_text.strip() if self._status.state in WORKING else ""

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
            self._artifacts[key].extend(update.artifact.parts, texts.join_lines)
        elif event.HasField("message"):
            self._messages.append(_message_text(event.message))

    def read(self, task: types.Task) -> None:
        """Update from the task as its server has stored it."""
        self.id, self.context = task.id, task.context_id
        found = {each.artifact_id or f"unnamed {index}": each for index, each in enumerate(task.artifacts)}
        for key, artifact in found.items():
            stored, streamed = _Artifact(), self._artifacts.get(key)
            stored.extend(artifact.parts, texts.join_stored)
            # Only the stream showed which parts were chunks, so its version of the same text is kept.
            if not (streamed and streamed.text.replace("\n", "") == stored.text.replace("\n", "")):
                self._artifacts[key] = stored
            self._artifacts[key].files = stored.files
        self._artifacts = {key: self._artifacts[key] for key in [*found, *self._artifacts]}
        own = list(takewhile(lambda message: message.role == types.Role.ROLE_AGENT, reversed(task.history)))
        if len(own) >= len(self._messages):
            self._messages = [_message_text(message) for message in reversed(own)]
        self._set_status(task.status)

    def reply(self, handle: Handle) -> RemoteReply | None:
        """The reply, or None while the task runs or has not yet read the answer to `handle`'s question."""
        state, reply = self._status.state, RemoteReply(handle=replace(handle, question=""))
        if state == TaskState.TASK_STATE_COMPLETED:
            return replace(reply, text=self._answer(), new_files=self._files())
        if state in ENDINGS:
            artifacts = f"It had made this: {self.artifacts}" if self.artifacts else ""
            error = " ".join(filter(None, [ENDINGS[state], self._status_text.strip(), artifacts]))
            return replace(reply, error=error, is_open=state == TaskState.TASK_STATE_AUTH_REQUIRED)
        if state != TaskState.TASK_STATE_INPUT_REQUIRED:
            return None
        question = sha256(self._status.SerializeToString(deterministic=True)).hexdigest()[:20]
        if question == handle.question:
            return None
        text = self._answer() or "It needs more from you, and does not say what."
        asked = replace(handle, question=question)
        return RemoteReply(text, asks=True, handle=asked, is_open=True, new_files=self._files())

    @property
    def _status_text(self) -> str:
        return _message_text(self._status.message)

    def _set_status(self, status: types.TaskStatus) -> None:
        is_new = status != self._status
        self._status = status
        if is_new and status.state in WORKING and self._status_text:
            self._messages.append(self._status_text)

    def _files(self) -> tuple[NewFile, ...]:
        made = (each for artifact in self._artifacts.values() for each in artifact.files)
        files = (NewFile(name, bytes(data), "written") for name, data in made)
        return (*files, *_files(self._status.message.parts))

    def _answer(self) -> str:
        """The task's artifacts and closing message or, if it has neither, its last progress message."""
        artifacts, message = self.artifacts, self._status_text.strip()
        if not (message or any(artifact.is_readable for artifact in self._artifacts.values())):
            parts = self._messages if texts.are_chunks(self._messages) else self._messages[-1:]
            message = texts.join_stored(parts).strip()
        if message in (artifacts, *(artifact.text.strip() for artifact in self._artifacts.values())):
            return artifacts
        return texts.join_paragraphs([artifacts, message])


def _message_text(message: types.Message) -> str:
    return texts.join_stored(_part_texts(message.parts))


def _part_texts(message_parts: Iterable[types.Part]) -> list[str]:
    return [part.text if part.HasField("text") else _block(part) for part in message_parts]


def _block(part: types.Part) -> str:
    """Data or a file, on lines of its own."""
    if part.HasField("url"):  # It is not fetched, since the agent could name any address.
        return f"\n[The file {part.filename or part.media_type or 'that it made'}, at {part.url}]\n"
    if (content := _content(part)) is not None:
        return f"\n[The file {part.filename}]\n{content}\n" if part.filename else f"\n{content}\n"
    return f"\n[The file {parts.file_name(part)}]\n"


def _content(part: types.Part) -> str | None:
    """The part as text, or None for a file that is elsewhere, is not text, or is too long to quote."""
    if not part.HasField("raw"):
        return parts.text_of(part)
    is_long = part.filename and len(part.raw) > MAX_QUOTED_FILE
    return None if is_long else MediaType.parse(part.media_type).text_of(part.raw)


def _is_file(part: types.Part) -> bool:
    """Bytes without a name are only a way to send text, if they are text."""
    return part.HasField("raw") and bool(part.filename or _content(part) is None)


def _files(message_parts: Iterable[types.Part]) -> tuple[NewFile, ...]:
    return tuple(
        NewFile(parts.file_name(part), part.raw, "written") for part in message_parts if _is_file(part)
    )


def _accepts(card: types.AgentCard, media_type: str) -> bool:
    """A card may name types, patterns such as image/*, or only the words that early cards used."""
    modes = {MediaType.parse(mode).name if "/" in mode else mode for mode in card.default_input_modes}
    family = media_type.partition("/")[0]
    wanted = {media_type, f"{family}/*", "*/*", "*", "file", *(["image"] if family == "image" else [])}
    return not wanted.isdisjoint(modes)
