"""An agent that Google hosts, through its Interactions API."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import httpx2

from agents_app.adapters.llm import failures, library
from agents_app.adapters.llm.endpoints import NO_KEY, Endpoint, UnusableModel
from agents_app.adapters.redaction import Redactor
from agents_app.adapters.remote import texts
from agents_app.adapters.remote.exchange import SHORT_TIMEOUT, Listener, RemoteError, TransientError
from agents_app.engine.effects import Handle, RemoteReply, RemoteRequest, Usage
from agents_app.engine.team.spec import AgentSpec
from agents_app.engine.text import as_text

Json = dict[str, Any]

RUNNING = ("queued", "in_progress")
MEDIA = ("image", "audio", "video", "document")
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
        except UnusableModel as cause:
            raise RemoteError(str(cause)) from None
        except RemoteError:
            raise
        except Exception as error:
            failure = failures.from_error(_with_status(error), self._endpoint, "agent, interaction")
            will_pass = failure.kind in ("transient", "rate_limited")
            raise (TransientError if will_pass else RemoteError)(failure.reason) from None


def _with_status(error: Exception) -> Exception:
    """Add the HTTP response that `failures` needs, which LiteLLM leaves out for a refused GET."""
    cause: Any = list(failures.causes_of(error))[-1]
    if type(cause).__name__ != "GeminiError":
        return error
    response = httpx2.Response(cause.status_code, text=cause.message)
    return httpx2.HTTPStatusError(cause.message, request=httpx2.Request("GET", ""), response=response)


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
                listener.wrote(_output_text(_last_outputs(list(steps.values()))))
            case "step.stop":
                listener.progressed(_activity(steps.get(index, {})))
            case "interaction.completed" if listener.handle:
                done = interaction.get("steps") or list(steps.values())
                return _reply({"status": "completed", **interaction}, done, listener.handle)
            case "error":
                # Perhaps only the stream failed. If the job has an id, polling will tell.
                listener.progressed(message := _error_message(event))
                raise TransientError(f"Its provider reports an error. {message}".strip())
    return None


def _extend(step: Json, delta: Json) -> None:
    kind = delta.get("type")
    if kind in ("text", "text_annotation_delta"):
        content = step["content"] = step.get("content") or []
        if not content or content[-1].get("type") != "text":
            content.append({"type": "text"})
        part = content[-1]
        part["text"] = (part.get("text") or "") + (delta.get("text") or "")
        part["annotations"] = (part.get("annotations") or []) + (delta.get("annotations") or [])
    elif kind in MEDIA:
        step["content"] = [*(step.get("content") or []), delta]
    elif kind == "thought_summary":
        step["summary"] = [{"type": "text", "text": _text(step.get("summary")) + _text(delta.get("content"))}]
    elif kind == "arguments_delta":
        so_far = step.get("arguments")
        step["arguments"] = (so_far if isinstance(so_far, str) else "") + (delta.get("arguments") or "")
    elif "arguments" in delta:
        step["arguments"] = delta["arguments"]


def _reply(interaction: Json, steps: list[Json], handle: Handle) -> RemoteReply | None:
    if (status := interaction.get("status")) in RUNNING:
        return None
    handle = replace(handle, context=interaction.get("environment_id") or handle.context)
    reply = RemoteReply(handle=handle, usage=_usage(interaction.get("usage") or {}))
    outputs = _last_outputs(steps) or [{"content": interaction.get("outputs")}]
    words = _output_text(outputs)
    if status == "completed":
        return replace(reply, text=texts.join_paragraphs([words, _sources(outputs)]) if words else "")
    reason = ENDINGS.get(status or "", f"It ended with the status “{status}”.")
    message = next(filter(None, map(_error_message, [interaction, *outputs])), "")
    return replace(
        reply, error=" ".join(filter(None, [reason, message, words and f"It had written: {words}"]))
    )


def _last_outputs(steps: list[Json]) -> list[Json]:
    """The steps that make up the answer. Output between tool calls is only commentary."""
    outputs: list[Json] = []
    for step in reversed(steps):
        if step.get("type") == "model_output":
            if outputs or _output_text([step]):
                outputs.insert(0, step)
        elif outputs and step.get("type") != "thought":
            break
    return outputs


def _output_text(outputs: list[Json]) -> str:
    return texts.join_stored(
        [texts.join_stored([_piece(part) for part in _parts(step.get("content"))]) for step in outputs]
    )


def _piece(part: Json) -> str:
    if part.get("type") not in MEDIA:
        return part.get("text") or ""
    where = f"at {part['uri']}" if part.get("uri") else "which is not kept"
    return f"\n[The {part['type']} that it made, {where}]\n"


def _sources(outputs: list[Json]) -> str:
    """The answer's citations as a list. The API gives them beside the text and not in it."""
    notes = [
        note
        for step in outputs
        for part in _parts(step.get("content"))
        for note in part.get("annotations") or []
    ]
    cited = dict.fromkeys(filter(None, map(_citation, notes)))
    return "\n".join(["Sources:", *(f"- {source}" for source in cited)]) if cited else ""


def _citation(note: Json) -> str:
    """One citation of a web page, a file or a place."""
    name = note.get("title") or note.get("file_name") or note.get("name")
    if name and note.get("page_number"):
        name = f"{name}, page {note['page_number']}"
    address = note.get("url") or note.get("document_uri") or note.get("source")
    return " ".join(": ".join(filter(None, [name, address])).split())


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


def _parts(content: Any) -> list[Json]:
    return [part for part in (content if isinstance(content, list) else [content]) if isinstance(part, dict)]


def _text(content: Any) -> str:
    return "".join(part.get("text") or "" for part in _parts(content))


def _error_message(source: Json) -> str:
    error = source.get("error") or next(iter(source.get("errors") or []), "")
    return as_text(error.get("message") or "" if isinstance(error, dict) else error)


def _usage(reported: Json) -> Usage | None:
    """The tokens used, with no cost: tools and a sandbox are charged too, at prices that the API omits."""
    sent, from_tools, received, thought, cached = (
        int(reported.get(f"total_{name}_tokens") or 0)
        for name in ("input", "tool_use", "output", "thought", "cached")
    )
    sent += from_tools  # Tool results are read as input, but reported separately.
    return Usage(sent, received + thought, cached) if sent or received else None
