"""A reply, put together from the pieces of a stream. LiteLLM's own builder drops a call without an id."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agents_app.engine.effects import ModelReply, RawCall, Usage
from agents_app.engine.text import clean, clean_text, from_json

# LiteLLM appends Gemini's signature to a call's id, and gives it as a private field as well.
SIGNATURE_IN_ID = "__thought__"


@dataclass(slots=True)
class _Call:
    id: str
    name: str = ""
    arguments: str = ""
    private: dict[str, Any] = field(default_factory=dict)


class Assembly:
    def __init__(self, tool_names: Mapping[str, str]) -> None:
        self._tool_names = tool_names  # by the name that the provider was given
        self.text = ""
        self.reasoning = ""
        self.size = 0  # characters of text, reasoning and calls
        self._calls: list[_Call] = []
        self._open_calls: dict[int, _Call] = {}
        self._private: dict[str, Any] = {}

    def add(self, delta: Any) -> bool:
        """Take in one delta, and say whether there is more to show."""
        fields = vars(delta) | (delta.model_extra or {})  # a tenth of the time that `dict(delta)` takes
        text = fields.get("content") or fields.get("refusal") or ""
        reasoning = fields.get("reasoning_content") or ""
        self.text += text
        self.reasoning += reasoning
        self.size += len(text) + len(reasoning)
        for piece in fields.get("tool_calls") or ():
            self._add_to_call(piece)
        self._add_private(fields)
        return bool(text or reasoning)

    def reply(self, provider: str, truncated: bool, usage: Usage | None) -> ModelReply:
        calls = tuple(
            RawCall(
                id=clean_text(call.id),
                name=self._tool_names.get(call.name) or clean_text(call.name),
                arguments=clean_text(call.arguments) or "{}",
                private=clean(call.private),
            )
            for call in self._calls
        )
        return ModelReply(
            text=clean_text(self.text),
            calls=calls,
            reasoning=clean_text(self.reasoning),
            provider=provider,
            private=clean(self._private),
            truncated=truncated,
            usage=usage,
        )

    def _add_to_call(self, piece: Any) -> None:
        call_id = (piece.id or "").partition(SIGNATURE_IN_ID)[0]
        name, arguments = piece.function.name or "", piece.function.arguments or ""
        call = self._open_calls.get(piece.index)
        if call is None or _starts_another(call, call_id, name, arguments):
            call = self._open_calls[piece.index] = _Call(call_id)
            self._calls.append(call)
        call.id = call.id or call_id
        call.name = call.name or name
        call.arguments += arguments
        self.size += len(name) + len(arguments)
        for key in ("provider_specific_fields", "extra_content"):
            if value := getattr(piece, key, None):
                call.private[key] = value

    def _add_private(self, fields: dict[str, Any]) -> None:
        for name in ("thinking_blocks", "reasoning_details"):  # Anthropic's and OpenRouter's
            for piece in fields.get(name) or ():
                _add_to_block(self._private.setdefault(name, []), piece)
        for item in fields.get("reasoning_items") or ():  # OpenAI's
            kept = [known for known in self._private.get("reasoning_items", []) if known["id"] != item["id"]]
            self._private["reasoning_items"] = [*kept, item]
        signatures = (fields.get("provider_specific_fields") or {}).get("thought_signatures")  # Gemini's
        if signatures and not fields.get("tool_calls"):  # A call carries its own.
            self._private["provider_specific_fields"] = {"thought_signatures": signatures}


def _starts_another(call: _Call, call_id: str, name: str, arguments: str) -> bool:
    """Some servers stream every call at one index, and some repeat the id or the name in every piece."""
    if call_id and call.id and call_id != call.id:
        return True
    if not (name and call.name):
        return False
    if name != call.name:
        return True
    if call_id and arguments in ("", call.arguments):  # An echo must not run a tool twice.
        return False
    return arguments[:1] in ("", "{") and _is_whole(call.arguments)


def _is_whole(arguments: str) -> bool:
    try:
        from_json(arguments)
    except ValueError:
        return False
    return True


def _add_to_block(blocks: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """Reasoning arrives as pieces of text, then the signature that closes the block."""
    last = blocks[-1] if blocks else {}
    closed = last.get("signature") or "data" in last
    if closed or any(last.get(key) != piece.get(key) for key in ("type", "index")):
        blocks.append(dict(piece))
        return
    for key, value in piece.items():
        if value and key in ("thinking", "text", "summary"):
            last[key] = (last.get(key) or "") + value
        elif value:
            last[key] = value
