"""A provider's stream as it arrives, before LiteLLM reads it.

LiteLLM drops a chunk that departs from OpenAI's format, and does not pass on some facts that we need. So each
event is looked at first: its facts are noted, and it is repaired where only one meaning is possible.
"""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import Any

from agents_app.adapters.llm import private

Json = dict[str, Any]

_END = "[DONE]"


class RawStream:
    def __init__(self) -> None:
        self.reasoning_form = ""  # see `private.REASONING_FORM`
        self.usage: Json = {}  # as an OpenAI-compatible server reported it
        self.finish_reason = ""  # Gemini's, which LiteLLM replaces with "tool_calls" after a call
        self._has_choices = False

    async def attach(self, chunks: Any) -> None:
        """`chunks` is LiteLLM's stream, from which nothing has been read yet."""
        source = await chunks.fetch_stream()
        if events := getattr(source, "_iter_events", None):  # OpenAI's SDK
            source._iter_events = lambda: self._events(source.response, events)
        elif parse := getattr(source, "chunk_parser", None):  # LiteLLM's own readers
            source.chunk_parser = lambda chunk: parse(self._read(chunk))

    async def _events(self, response: Any, events: Callable[[], Any]) -> AsyncIterator[Any]:
        from openai._streaming import ServerSentEvent

        is_json = "json" in response.headers.get("content-type", "")
        if is_json and (await response.aread()).lstrip().startswith(b"{"):
            # The server cannot stream, and has answered all at once.
            yield ServerSentEvent(data=json.dumps(self._read(response.json())))
            return
        async with aclosing(events()) as arriving:
            async for event in arriving:
                if event.data.startswith(_END):
                    yield event
                elif event.data.strip():  # An event without data only keeps the connection alive.
                    yield ServerSentEvent(event=event.event, data=json.dumps(self._read(event.json())))

    def _read(self, chunk: Any) -> Any:
        if not isinstance(chunk, dict):
            return chunk
        for candidate in chunk.get("candidates") or ():
            self.finish_reason = candidate.get("finishReason") or self.finish_reason
        if "choices" not in chunk:
            return chunk
        chunk["choices"] = chunk["choices"] or []
        for choice in chunk["choices"]:
            self._read_choice(choice)
        # Moonshot reports usage in the choice, and Groq under a key of its own.
        for holder in (chunk, *chunk["choices"], chunk.get("x_groq") or {}):
            if usage := holder.get("usage"):
                self.usage = chunk["usage"] = usage
                break
        return chunk

    def _read_choice(self, choice: Json) -> None:
        if choice.get("finish_reason") in ("null", "None"):
            choice["finish_reason"] = None
        # A whole message stands in for a delta only at the start. Later, it repeats what was streamed.
        whole = None if self._has_choices else choice.pop("message", None)
        self._has_choices = True
        delta = choice["delta"] = choice.get("delta") or whole or {}
        if delta.get("reasoning") and not delta.get("reasoning_content"):
            self.reasoning_form = private.IN_REASONING_FIELD
        if isinstance(parts := delta.get("content"), list):
            delta["content"] = _text_of(parts)
            if thought := "".join(_text_of(part.get("thinking")) for part in parts if isinstance(part, dict)):
                delta["reasoning_content"], self.reasoning_form = thought, private.IN_PARTS
        if function := delta.pop("function_call", None):  # The format that came before `tool_calls`.
            delta["tool_calls"] = delta.get("tool_calls") or [{"index": 0, "function": function}]
        for call in delta.get("tool_calls") or ():
            _repair_call(call)


def _text_of(content: Any) -> str:
    """Content is text, or a list of typed parts."""
    if isinstance(content, list):
        return "".join(_text_of(part.get("text") if isinstance(part, dict) else part) for part in content)
    return content if isinstance(content, str) else ""


def _repair_call(call: Json) -> None:
    function = call["function"] = call.get("function") or {}
    if not isinstance(arguments := function.get("arguments"), str):
        function["arguments"] = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
    if isinstance(call.get("id"), int):
        call["id"] = str(call["id"])
