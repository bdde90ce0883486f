"""An agent at an A2A address. Importing this needs the optional `a2a-sdk`."""

import re
import uuid
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from hashlib import sha256

import httpx2
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientError, AgentCardResolutionError
from a2a.types import TaskState
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import InternalError
from google.protobuf.json_format import MessageToDict

from agents_app.adapters.remote.exchange import SHORT_TIMEOUT, Disrupted, Listener, RemoteError
from agents_app.adapters.tools import transfer
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import ToolError, describe
from agents_app.adapters.tools.redaction import Redactor
from agents_app.engine.effects import Handle, RemoteReply, RemoteRequest
from agents_app.engine.text import to_json

BINDINGS = ["JSONRPC", "HTTP+JSON"]
EARLIER_CARD_PATH = "/.well-known/agent.json"  # The protocol moved it in 0.3, and not every agent has.
TOO_OLD = re.compile(r"0\.[0-2](?!\d)")  # for the SDK
ENDINGS = {
    TaskState.TASK_STATE_FAILED: "It reports that the task failed.",
    TaskState.TASK_STATE_REJECTED: "It rejected the task.",
    TaskState.TASK_STATE_CANCELED: "The task was cancelled at its server.",
    TaskState.TASK_STATE_AUTH_REQUIRED: "It wants a sign-in, which Retinue cannot give.",
}
HOMELESS = (
    "Its card sends requests to {}, which is not where the card is. If you trust that, make it the address."
)


class A2aAgent:
    def __init__(self, url: str, headers: Mapping[str, str], rules: AddressRules | None = None) -> None:
        self._url, self._headers, self._rules = url, headers, rules
        self.redactor = Redactor(headers.values())
        self._card: types.AgentCard | None = None

    async def introduce(self) -> str:
        """What its card says of it."""
        async with self._client(SHORT_TIMEOUT):
            assert self._card
            return self.redactor.excerpt(f"{self._card.name}: {self._card.description}".rstrip(": "), 400)

    async def send(self, request: RemoteRequest, listener: Listener) -> RemoteReply | None:
        earlier = request.handle or Handle()
        message = types.Message(
            message_id=str(uuid.uuid4()),
            role=types.Role.ROLE_USER,
            parts=[types.Part(text=request.text)],
            task_id=earlier.job if earlier.question else "",
            context_id=earlier.context,
        )
        task = types.Task()
        async with self._client(None) as client:
            listener.has_sent = True
            async for event in client.send_message(types.SendMessageRequest(message=message)):
                if event.HasField("message") and not task.id:
                    return RemoteReply(
                        _text(event.message.parts), handle=Handle("", event.message.context_id)
                    )
                _update(task, event)
                handle = Handle(task.id, task.context_id, earlier.question)
                if task.id:
                    listener.accepted(handle)
                listener.wrote(_artifacts(task))
                if reply := _reply(task, handle, listener):
                    # Only the stored task has its history, and artifacts from before this stream.
                    is_whole = reply.asks or reply.error or (reply.text and not earlier.question)
                    return reply if is_whole else None
        return None

    async def poll(self, handle: Handle, listener: Listener) -> RemoteReply | None:
        async with self._client(SHORT_TIMEOUT) as client:
            return _reply(await client.get_task(types.GetTaskRequest(id=handle.job)), handle, listener)

    async def cancel(self, handle: Handle) -> None:
        async with self._client(SHORT_TIMEOUT) as client:
            await client.cancel_task(types.CancelTaskRequest(id=handle.job))

    @asynccontextmanager
    async def _client(self, seconds: float | None) -> AsyncIterator[Client]:
        try:
            async with transfer.client(self._headers, self._rules) as http:
                http.timeout = httpx2.Timeout(seconds, connect=transfer.TIMEOUT.connect)
                http.event_hooks["response"].append(_refuse_if_too_large)
                self._card = self._card or await self._fetch_card(http)
                # With polling, a server that cannot stream gives the task's id at once.
                config = ClientConfig(httpx_client=http, polling=True, supported_protocol_bindings=BINDINGS)
                yield ClientFactory(config).create(self._card)
        except RemoteError:
            raise
        except Exception as error:
            raise self._explained(error) from None

    async def _fetch_card(self, http: httpx2.AsyncClient) -> types.AgentCard:
        card = await self._published_card(http)
        spoken = [each for each in card.supported_interfaces if each.protocol_binding in BINDINGS]
        if not spoken:
            raise RemoteError("Its card offers neither JSON-RPC nor HTTP+JSON.")
        if all(TOO_OLD.match(each.protocol_version) for each in spoken):
            version = self.redactor.excerpt(spoken[0].protocol_version, 20)
            raise RemoteError(f"It speaks version {version} of A2A, and Retinue needs 0.3 or later.")
        # A person chose this origin. The card's author must not send the key or the request to another.
        home = [each for each in spoken if _origin(each.url) == _origin(self._url)]
        if not home:
            raise RemoteError(HOMELESS.format(self.redactor.excerpt(spoken[0].url, 200)))
        kept = types.AgentCard(name=card.name, description=card.description, supported_interfaces=home)
        kept.capabilities.CopyFrom(card.capabilities)
        return kept

    async def _published_card(self, http: httpx2.AsyncClient) -> types.AgentCard:
        async def read(base: str, path: str) -> types.AgentCard:
            resolver = A2ACardResolver(http, base, path)
            return await resolver.get_agent_card(http_kwargs={"timeout": SHORT_TIMEOUT})

        if self._url.endswith(".json"):
            return await read(*self._url.rsplit("/", 1))
        try:
            return await read(self._url, AGENT_CARD_WELL_KNOWN_PATH)
        except AgentCardResolutionError as error:
            if error.status_code != 404:
                raise
        return await read(self._url, EARLIER_CARD_PATH)

    def _explained(self, error: Exception) -> RemoteError:
        cause = error.__cause__
        if isinstance(cause, httpx2.HTTPStatusError):
            status = cause.response.status_code
            fault = Disrupted if status in (408, 429) or status >= 500 else RemoteError
            return fault(f"{self._url} {self._meaning(status)} (HTTP {status}).")
        if isinstance(cause, httpx2.HTTPError):
            return Disrupted(transfer.explain(cause, httpx2.URL(self._url)))
        if isinstance(error, ToolError):
            return RemoteError(str(error))
        if isinstance(error, AgentCardResolutionError):
            return RemoteError(f"What {self._url} gives as its card is not an A2A agent card.")
        fault = Disrupted if isinstance(error, A2AClientError | InternalError) else RemoteError
        return fault(f"The call to {self._url} failed: {self.redactor.excerpt(describe(error), 500)}")

    def _meaning(self, status: int) -> str:
        if status in (401, 403):
            return "did not accept the key" if self._headers else "wants a key. Enter one in the builder"
        if 300 <= status < 400:
            return "redirects, which is not followed. Give the address that it leads to"
        return "has no agent card" if status == 404 and not self._card else "refused the request"


async def _refuse_if_too_large(response: httpx2.Response) -> None:
    transfer.refuse_if_too_large(response)


def _origin(address: str) -> str:
    return transfer.origin(transfer.parse_url(address))


def _update(task: types.Task, event: types.StreamResponse) -> None:
    if event.HasField("task"):
        task.CopyFrom(event.task)
    elif event.HasField("status_update"):
        task.id, task.context_id = event.status_update.task_id, event.status_update.context_id
        task.status.CopyFrom(event.status_update.status)
    elif event.HasField("artifact_update"):
        update = event.artifact_update
        task.id, task.context_id = update.task_id, update.context_id
        known = next((a for a in task.artifacts if a.artifact_id == update.artifact.artifact_id), None)
        if known and update.append:
            known.parts.extend(update.artifact.parts)
        else:
            (known or task.artifacts.add()).CopyFrom(update.artifact)


def _reply(task: types.Task, handle: Handle, listener: Listener) -> RemoteReply | None:
    """None while it works, or has yet to take up the answer to the question that `handle` names."""
    state, said = task.status.state, _text(task.status.message.parts)
    reply = RemoteReply(handle=replace(handle, question=""))
    if state == TaskState.TASK_STATE_COMPLETED:
        return replace(reply, text=_artifacts(task) or said or _last_words(task))
    if state in ENDINGS:
        is_open = state == TaskState.TASK_STATE_AUTH_REQUIRED
        return replace(reply, error=f"{ENDINGS[state]} {said}".strip(), is_open=is_open)
    if state != TaskState.TASK_STATE_INPUT_REQUIRED:
        listener.progressed(said)
        return None
    question = sha256(task.status.SerializeToString(deterministic=True)).hexdigest()[:20]
    if question == handle.question:
        return None
    text = said or _artifacts(task) or "It needs more from you, and does not say what."
    return RemoteReply(text, asks=True, handle=replace(handle, question=question), is_open=True)


def _artifacts(task: types.Task) -> str:
    return "\n\n".join(filter(None, (_text(artifact.parts, "") for artifact in task.artifacts)))


def _last_words(task: types.Task) -> str:
    own = [message for message in task.history[-1:] if message.role == types.Role.ROLE_AGENT]
    return _text(own[0].parts) if own else ""


def _text(parts: Iterable[types.Part], between: str = "\n") -> str:
    """A streamed artifact's text comes in parts that join without a gap."""
    return between.join(map(_part, parts)).strip()


def _part(part: types.Part) -> str:
    if part.HasField("text"):
        return str(part.text)
    if part.HasField("data"):
        return f"\n{to_json(_with_integers(MessageToDict(part.data)))}\n"
    where = f"at {part.url}" if part.url else f"of {len(part.raw):,} bytes, which is not kept"
    return f"\n[The file {part.filename or part.media_type or 'that it made'}, {where}]\n"


def _with_integers(value: object) -> object:
    """Protocol Buffers turn every number into a float."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
