"""Reading a provider's stream, with LiteLLM and beneath it.

LiteLLM drops a chunk that departs from OpenAI's format, does not pass on some fields that we need, and builds
several objects for every word of a reply. So `Stream` sees each of the provider's events first. It repairs an
event where only one meaning is possible, and notes those fields.

It also keeps most events from LiteLLM altogether, in two ways:

- OpenAI's chat format needs no translation. While its events have only the standard fields, they are read
  directly, and if that lasts to the end, LiteLLM is asked only for the price. From the first event that
  has anything else, LiteLLM reads the rest.
- Nearly all of any other stream is runs of *pieces*: events that only add a few characters to the text, the
  reasoning or a call's arguments. The first piece of a run goes through LiteLLM. If that gives the characters
  back unchanged, the rest of the run is put in the same place directly.

Signatures, errors and prices are therefore always LiteLLM's work. Where its insides are not as expected here,
so is every event.
"""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any, NamedTuple

from agents_app.adapters.llm import library, private

Json = dict[str, Any]

_END = "[DONE]"
_CHAT_TEXTS = ("content", "reasoning_content", "reasoning")
_ANTHROPIC_TEXTS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}
_STANDARD_REASONS = (None, "stop", "tool_calls", "length")
_STANDARD_USAGE = {
    *("prompt_tokens", "completion_tokens", "total_tokens"),
    *("prompt_tokens_details", "completion_tokens_details"),
}


class _Event(NamedTuple):
    """A server-sent event of a chat completion."""

    name: str | None
    chunk: Any  # its JSON, or `_END`


class _Ending(NamedTuple):
    reason: str
    fields: Json  # the latest value of each, such as the model that answered


class _Piece(NamedTuple):
    place: object  # equal for the pieces of one run
    text: str


class Stream:
    """One reply's stream. `on_delta` gets each delta in OpenAI's format, and returns whether to go on.

    Unless `wants_price`, LiteLLM may be spared the work of pricing the reply.
    """

    def __init__(self, on_delta: Callable[[Json], bool], wants_price: bool) -> None:
        self.reasoning_form = ""  # see `private.REASONING_FORM`
        self.usage: Any = None  # LiteLLM's, with the price
        self.raw_usage: Json = {}  # as an OpenAI-compatible server reported it
        self.finish_reason = ""
        self._gemini_finish_reason = ""  # LiteLLM replaces it with "tool_calls" after a call
        self._on_delta, self._wants_price = on_delta, wants_price
        self._has_choices = False
        self._unread: list[_Event | Exception] = []  # what has arrived and is left to LiteLLM
        self._piece: _Piece | None = None  # the latest event, if it was a piece
        self._is_repeat = False
        self._pattern: Json | None = None  # what LiteLLM made of the first piece of the run

    async def read(self, wrapper: Any) -> None:
        """Read the stream until its usage has come, or `on_delta` has had enough."""
        source = await wrapper.fetch_stream()
        if hasattr(source, "_iter_events"):
            await self._read_from_sdk(wrapper, source)
        else:
            self._attach_to_parser(wrapper, source)
            await self._read_through(wrapper)

    async def _read_from_sdk(self, wrapper: Any, source: Any) -> None:
        """Read a stream that LiteLLM has requested with OpenAI's SDK."""
        async with aclosing(self._events(source.response, source._iter_events)) as events:
            source._iter_events = lambda: self._for_litellm(events)
            if library.can_price(wrapper) and not await self._read_standard(events):
                return
            if not (ending := _standard_ending(self._unread)):
                await self._read_through(wrapper)
                return
            self.finish_reason, self.usage = ending.reason, library.usage_of(self.raw_usage)
            if self._wants_price:
                self.usage.cost = library.price(wrapper, self.usage, ending.fields)
            del self._unread[:-1]
            await anext(source, None)  # At the end mark, the SDK keeps the connection for the next call.

    async def _read_standard(self, events: AsyncIterator[_Event]) -> bool:
        """Deliver standard deltas, and keep the events after them. Return False if `on_delta` had enough."""
        last_delta, last_chunk = None, None
        try:
            async for event in events:
                delta = _standard_delta(event.chunk)
                # LiteLLM fails a model that is stuck on one piece, so it must see repeats.
                if delta is None or delta == last_delta or self._unread or _is_ending(event.chunk):
                    self._unread.append(event)
                    if delta != {}:
                        break
                    continue
                last_delta, last_chunk = delta or last_delta, event.chunk
                if delta and not self._on_delta(delta):
                    return False
        except Exception as error:
            self._unread.append(error)  # for LiteLLM to classify
        if last_chunk:  # LiteLLM takes a stream for cut only if it has seen it begin.
            self._unread.insert(0, _Event(None, last_chunk | {"choices": [{"index": 0, "delta": {}}]}))
        return True

    async def _read_through(self, wrapper: Any) -> None:
        async for chunk in wrapper:
            for choice in chunk.choices:
                self.finish_reason = choice.finish_reason or self.finish_reason
                if not self._on_delta(delta := _as_json(choice.delta, chunk.provider_specific_fields or {})):
                    return
                # LiteLLM fails a model that is stuck on one piece, so it must see repeats begin and end.
                is_pattern = self._piece and not self._is_repeat and _holds_only(delta, self._piece.text)
                self._pattern = delta if is_pattern else None
            if self.finish_reason and (usage := getattr(chunk, "usage", None)):
                self.usage = usage
                break  # The rest is LiteLLM's record for its own loggers.
        if self._gemini_finish_reason:
            self.finish_reason = library.finish_reason(self._gemini_finish_reason)

    def _attach_to_parser(self, wrapper: Any, source: Any) -> None:
        """LiteLLM's own readers give each event to a parser, and skip it if that returns None."""
        if parse := getattr(source, "chunk_parser", None):
            source.chunk_parser = lambda chunk: None if self._takes(self._repair(chunk)) else parse(chunk)
            if create := getattr(wrapper, "chunk_creator", None):
                wrapper.chunk_creator = lambda chunk: None if _is_blank(chunk) else create(chunk)

    async def _events(self, response: Any, events: Callable[[], Any]) -> AsyncGenerator[_Event]:
        is_json = "json" in response.headers.get("content-type", "")
        if is_json and (await response.aread()).lstrip().startswith(b"{"):
            # The server cannot stream, and has answered all at once.
            yield _Event(None, self._repair(response.json()))
            return
        async with aclosing(events()) as arriving:
            async for event in arriving:
                if event.data.startswith(_END):
                    yield _Event(event.event, _END)
                elif event.data.strip():  # An event without data only keeps the connection alive.
                    yield _Event(event.event, self._repair(event.json()))

    async def _for_litellm(self, events: AsyncIterator[_Event]) -> AsyncIterator[Any]:
        """The events that were not read directly, as OpenAI's SDK expects them."""
        from openai._streaming import ServerSentEvent

        while event := self._unread.pop(0) if self._unread else await anext(events, None):
            if isinstance(event, Exception):
                raise event
            if event.chunk == _END:
                yield ServerSentEvent(data=_END)
            elif not self._takes(event.chunk):
                yield ServerSentEvent(event=event.name, data=json.dumps(event.chunk))

    def _takes(self, chunk: Any) -> bool:
        """Deliver the event directly if it continues a run of pieces, and say whether it did."""
        last, piece = self._piece, _piece_of(chunk)
        self._piece, self._is_repeat = piece, piece == last
        if not (self._pattern and piece and last and piece.place == last.place) or self._is_repeat:
            self._pattern = None
            return False
        if not self._on_delta(_with_text(self._pattern, piece.text)):
            self._pattern = None  # Only `read` can stop, so the next event goes there.
        return True

    def _repair(self, chunk: Any) -> Any:
        if not isinstance(chunk, dict):
            return chunk
        for candidate in chunk.get("candidates") or ():
            self._gemini_finish_reason = candidate.get("finishReason") or self._gemini_finish_reason
        if "choices" not in chunk:
            return chunk
        chunk["choices"] = chunk["choices"] or []
        for choice in chunk["choices"]:
            self._repair_choice(choice)
        # Moonshot reports usage in the choice, and Groq under a key of its own.
        for part in (chunk, *chunk["choices"], chunk.get("x_groq") or {}):
            if usage := part.get("usage"):
                self.raw_usage = chunk["usage"] = usage
                break
        return chunk

    def _repair_choice(self, choice: Json) -> None:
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


def _standard_delta(chunk: Any) -> Json | None:
    """What a chunk of a chat completion adds, if anything. None if it has more than the standard fields."""
    if not isinstance(chunk, dict) or "error" in chunk or not _is_standard_usage(chunk.get("usage")):
        return None
    match chunk.get("choices"):
        case []:
            return {}
        case [{"delta": dict(fields)} as choice] if choice.get("finish_reason") in _STANDARD_REASONS:
            delta = {name: value for name, value in fields.items() if value and name != "role"}
            if "reasoning" in delta:
                delta.setdefault("reasoning_content", delta.pop("reasoning"))
            return delta if all(map(_is_standard_field, delta.items())) else None
    return None


def _is_ending(chunk: Json) -> bool:
    return bool(chunk.get("usage") or _finish_reason(chunk))


def _finish_reason(chunk: Json) -> str | None:
    return next((choice.get("finish_reason") for choice in chunk["choices"]), None)


def _standard_ending(unread: Sequence[_Event | Exception]) -> _Ending | None:
    """The ending, if the events give a finish reason and then usage, the end mark, and nothing else."""
    arrived: list[Any] = [event.chunk if isinstance(event, _Event) else event for event in unread]
    match arrived:
        case [*chunks, mark] if mark == _END and all(_standard_delta(chunk) == {} for chunk in chunks):
            reasons = list(filter(None, map(_finish_reason, chunks)))
            if len(reasons) == 1 and chunks[-1].get("usage"):
                fields = {name: value for chunk in chunks for name, value in chunk.items() if value}
                return _Ending(reasons[0], fields)
    return None


def _is_standard_field(field: tuple[str, Any]) -> bool:
    match field:
        case name, str():
            return name in _CHAT_TEXTS
        case "tool_calls", [{"index": int(), "function": {"arguments": _, **function}, **call}]:
            given = ((name, value) for name, value in (function | call).items() if value is not None)
            return all(name in ("id", "type", "name") and isinstance(value, str) for name, value in given)
    return False


def _is_standard_usage(usage: Any) -> bool:
    match usage:
        case {"prompt_tokens": int(), "completion_tokens": int()}:
            details = [usage.get(f"{side}_tokens_details") or {} for side in ("prompt", "completion")]
            return usage.keys() <= _STANDARD_USAGE and all(
                isinstance(each, dict) and all(isinstance(count, int | None) for count in each.values())
                for each in details
            )
    return not usage


def _is_blank(chunk: Any) -> bool:
    """LiteLLM's reader of Anthropic's format makes such a chunk of every line between two events."""
    return isinstance(chunk, dict) and not any(chunk.values())


def _piece_of(chunk: Any) -> _Piece | None:
    """The piece that a provider's event is, or None if the event says anything else as well."""
    match chunk:
        case {"error": _}:
            return None
        case {"choices": [{"delta": dict(delta)} as choice]} if not (
            chunk.get("usage") or choice.get("finish_reason")
        ):
            return _chat_piece({name: value for name, value in delta.items() if value and name != "role"})
        case {"type": "content_block_delta", "index": index, "delta": {"type": str(kind)} as delta}:
            text = delta.get(_ANTHROPIC_TEXTS.get(kind))
            return _Piece((index, kind), text) if text and isinstance(text, str) else None
        # Gemini repeats its usage so far in every event, and the last one has the total.
        case {"candidates": [{"content": {"parts": [{"text": str(text), **part}]}, **candidate}]}:
            is_plain = set(part) <= {"thought"} and set(candidate) <= {"index", "safetyRatings"}
            return _Piece(part.get("thought"), text) if text and is_plain else None
    return None


def _chat_piece(delta: Json) -> _Piece | None:
    if len(delta) != 1:
        return None
    match next(iter(delta.items())):
        case name, str(text) if name in _CHAT_TEXTS:
            return _Piece(name, text)
        case "tool_calls", [{"index": index, "function": {"arguments": str(text), **function}, **call}]:
            call.pop("type", None)
            return _Piece(index, text) if text and not any((*function.values(), *call.values())) else None
    return None


def _as_json(delta: Any, chunk_fields: Mapping[str, Any]) -> Json:
    fields: Json = dict(delta)
    calls = [dict(call, function=dict(call.function)) for call in fields.get("tool_calls") or ()]
    return fields | {"tool_calls": calls, "phase": chunk_fields.get("phase")}


def _holds_only(delta: Json, text: str) -> bool:
    arguments = [call["function"]["arguments"] for call in delta["tool_calls"]]
    return [*filter(None, (delta.get("content"), delta.get("reasoning_content"))), *arguments] == [text]


def _with_text(pattern: Json, text: str) -> Json:
    """A delta that adds `text` where `pattern` added its own."""
    if calls := pattern["tool_calls"]:
        return {"tool_calls": [{"index": calls[0]["index"], "function": {"arguments": text}}]}
    if pattern.get("content"):
        return {"content": text}
    blocks = [block | {"thinking": text} for block in pattern.get("thinking_blocks") or ()]
    return {"reasoning_content": text, "thinking_blocks": blocks}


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
