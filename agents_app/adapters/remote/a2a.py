"""An agent at an A2A address. Importing this needs the optional `a2a-sdk`."""

import re
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import httpx2
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientError, AgentCardResolutionError
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import InternalError

from agents_app.adapters.remote.a2a_tasks import TaskView, text_of
from agents_app.adapters.remote.exchange import SHORT_TIMEOUT, Disrupted, Listener, RemoteError
from agents_app.adapters.tools import transfer
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import ToolError, describe
from agents_app.adapters.tools.redaction import Redactor
from agents_app.engine.effects import Handle, RemoteReply, RemoteRequest

BINDINGS = ["JSONRPC", "HTTP+JSON"]
# The protocol moved the card in 0.3, and not every agent has followed.
CARD_PATHS = (AGENT_CARD_WELL_KNOWN_PATH, "/.well-known/agent.json")
TOO_OLD = re.compile(r"0\.[0-2](?!\d)")  # for the SDK
HOMELESS = (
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
        self._tasks: dict[str, TaskView] = {}  # by id, those that are being followed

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
        task = TaskView()
        async with self._client(None) as client:
            listener.has_sent = True
            async for event in client.send_message(types.SendMessageRequest(message=message)):
                if event.HasField("message") and not task.id:
                    text = text_of(event.message).strip()
                    return RemoteReply(text, handle=Handle("", event.message.context_id))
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
        """The card below the address, or else the one at its domain's root, where the protocol puts it."""
        url = transfer.parse_url(self._url)
        folders = dict.fromkeys([url.path.rstrip("/"), ""])
        paths = [folder + name for folder in folders for name in CARD_PATHS]
        failures = []
        for path in [url.path] if url.path.endswith(".json") else paths:
            resolver = A2ACardResolver(http, transfer.origin(url), url.copy_with(path=path).raw_path.decode())
            try:
                card = await resolver.get_agent_card(http_kwargs={"timeout": SHORT_TIMEOUT})
            except AgentCardResolutionError as error:
                if isinstance(self._explained(error), Disrupted):
                    raise
                failures.append(error)
                continue
            # One domain may host several agents, and a slip in the path must not reach another of them.
            if (
                failures
                and path in CARD_PATHS
                and card.supported_interfaces
                and not _is_served_at(card, self._url)
            ):
                if any(failure.status_code in (401, 403) for failure in failures):
                    break
                other = self.redactor.excerpt(card.supported_interfaces[0].url, 200)
                raise RemoteError(ANOTHER_AGENT.format(self._url, other))
            return card
        raise next((failure for failure in failures if failure.status_code != 404), failures[0])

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


def _is_served_at(card: types.AgentCard, address: str) -> bool:
    """Whether one of the card's interfaces has the path of `address`, or one below it."""
    path = transfer.parse_url(address).path.rstrip("/")
    return any(
        f"{transfer.parse_url(each.url).path}/".startswith(f"{path}/") for each in card.supported_interfaces
    )
