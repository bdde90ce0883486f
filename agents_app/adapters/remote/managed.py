"""An agent that Google hosts, through its Interactions API."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import httpx2

from agents_app.adapters.llm import failures, library
from agents_app.adapters.llm.endpoints import NO_KEY, Endpoint, UnusableModel
from agents_app.adapters.remote.exchange import SHORT_TIMEOUT, Disrupted, Listener, RemoteError
from agents_app.adapters.tools.redaction import Redactor
from agents_app.engine.effects import Handle, RemoteReply, RemoteRequest, Usage
from agents_app.engine.spec import AgentSpec
from agents_app.engine.text import as_text

Json = dict[str, Any]

RUNNING = ("queued", "in_progress")
ENDINGS = {
    "failed": "Its provider reports that it failed.",
    "cancelled": "It was cancelled at its provider.",
    "incomplete": "It stopped before it had finished.",
    "budget_exceeded": "It used up its budget at its provider.",
    "requires_action": "It waits for a tool that its provider does not host, and can be given none.",
}


class ManagedAgent:
    def __init__(self, agent: AgentSpec, endpoint: Endpoint) -> None:
        self._agent, self._endpoint = agent, endpoint
        self.redactor = Redactor({endpoint.key} - {NO_KEY})
        self._access = {
            "custom_llm_provider": "gemini",
            "api_key": endpoint.key,
            "api_base": endpoint.address.rstrip("/").removesuffix("/v1beta"),  # LiteLLM adds the version.
        }

    async def send(self, request: RemoteRequest, listener: Listener) -> RemoteReply | None:
        earlier = request.handle or Handle()
        async with self._interactions() as interactions:
            listener.has_sent = True
            stream = await interactions.acreate(
                agent=self._agent.agent_id,
                input=request.text,
                system_instruction=request.instruction or None,
                tools=[{"type": name} for name in self._agent.tools] or None,
                environment=earlier.context or self._agent.environment or None,
                previous_interaction_id=earlier.job or None,
                stream=True,
                # Only a stored interaction in the background outlives its stream, and can be cancelled.
                background=True,
                store=True,
                timeout=self._endpoint.timeout,
                **self._access,
            )
            try:
                return await _read(stream, listener)
            finally:
                await stream.response.aclose()

    async def poll(self, handle: Handle, listener: Listener) -> RemoteReply | None:
        async with self._interactions() as interactions:
            found = await interactions.aget(handle.job, timeout=SHORT_TIMEOUT, **self._access)
            interaction = found.model_dump()
            steps = interaction.get("steps") or []
            listener.progressed(next(filter(None, map(_activity, reversed(steps))), ""))
            return _reply(interaction, steps, handle)

    async def cancel(self, handle: Handle) -> None:
        async with self._interactions() as interactions:
            await interactions.acancel(handle.job, timeout=SHORT_TIMEOUT, **self._access)

    @asynccontextmanager
    async def _interactions(self) -> AsyncIterator[Any]:
        litellm = await library.loaded()
        library.keep_interactions_from_redirects()
        try:
            await self._endpoint.check_address()
            yield litellm.interactions
        except UnusableModel as refusal:
            raise RemoteError(str(refusal)) from None
        except RemoteError:
            raise
        except Exception as error:
            failure = failures.from_error(_with_status(error), self._endpoint)
            reason = failure.reason.replace("no such model", "no such agent, interaction")
            raise (Disrupted if failure.kind == "transient" else RemoteError)(reason) from None


def _with_status(error: Exception) -> Exception:
    """LiteLLM reports a refused GET without the response, which is what `failures` goes by."""
    refusal: Any = list(failures.causes_of(error))[-1]
    if type(refusal).__name__ != "GeminiError":
        return error
    response = httpx2.Response(refusal.status_code, text=refusal.message)
    return httpx2.HTTPStatusError(refusal.message, request=httpx2.Request("GET", ""), response=response)


async def _read(stream: AsyncIterator[Any], listener: Listener) -> RemoteReply | None:
    steps: dict[int, Json] = {}
    async for chunk in stream:
        event = chunk.model_dump()
        interaction, index = event.get("interaction") or {}, event.get("index") or 0
        if job := interaction.get("id") or event.get("interaction_id"):
            listener.accepted(Handle(job, interaction.get("environment_id") or ""))
        match event.get("event_type"):
            case "step.start":
                steps[index] = event.get("step") or {}
            case "step.delta":
                _extend(steps.setdefault(index, {"type": "model_output"}), event.get("delta") or {})
                listener.wrote(_answer(list(steps.values())))
            case "step.stop":
                listener.progressed(_activity(steps.get(index, {})))
            case "interaction.completed" if listener.handle:
                done = interaction.get("steps") or list(steps.values())
                return _reply({"status": "completed", **interaction}, done, listener.handle)
            case "error":
                # It may be the stream's alone. With an id, the interaction itself says how it stands.
                listener.progressed(said := _complaint(event))
                raise Disrupted(f"Its provider reports an error. {said}".strip())
    return None


def _extend(step: Json, delta: Json) -> None:
    if delta.get("type") == "text":
        step["content"] = [{"type": "text", "text": _text(step.get("content")) + (delta.get("text") or "")}]
    elif delta.get("type") == "thought_summary":
        step["summary"] = [{"type": "text", "text": _text(step.get("summary")) + _text(delta.get("content"))}]
    elif "arguments" in delta:
        step["arguments"] = delta["arguments"]


def _reply(interaction: Json, steps: list[Json], handle: Handle) -> RemoteReply | None:
    if (status := interaction.get("status")) in RUNNING:
        return None
    handle = replace(handle, context=interaction.get("environment_id") or handle.context)
    reply = RemoteReply(handle=handle, usage=_usage(interaction.get("usage") or {}))
    if status == "completed":
        return replace(reply, text=_answer(steps) or _text(interaction.get("outputs")))
    why = ENDINGS.get(status or "", f"It ended with the status “{status}”.")
    return replace(reply, error=f"{why} {_complaint(interaction)}".strip())


def _answer(steps: list[Json]) -> str:
    """Its last words. What it said between its tools is commentary."""
    texts: list[str] = []
    for step in reversed(steps):
        if step.get("type") == "model_output":
            texts.append(_text(step.get("content")))
        elif texts and step.get("type") != "thought":
            break
    return "".join(reversed(texts))


def _activity(step: Json) -> str:
    kind = str(step.get("type"))
    if kind == "thought":
        return _text(step.get("summary"))
    if not kind.endswith("_call"):
        return ""
    tool = step.get("name") or kind.removesuffix("_call")
    return f"{tool}: {', '.join(_values(step.get('arguments')))}".removesuffix(": ")


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None:
        yield as_text(value)


def _text(content: Any) -> str:
    parts = content if isinstance(content, list) else [content]
    return "".join(part.get("text") or "" for part in parts if isinstance(part, dict))


def _complaint(holder: Json) -> str:
    error = holder.get("error") or next(iter(holder.get("errors") or []), "")
    return as_text(error.get("message") or "" if isinstance(error, dict) else error)


def _usage(reported: Json) -> Usage | None:
    """With no cost: it pays for tools and a sandbox too, at prices that the API does not give."""
    sent, received, thought, cached = (
        int(reported.get(f"total_{name}_tokens") or 0) for name in ("input", "output", "thought", "cached")
    )
    return Usage(sent, received + thought, cached) if sent or received else None
