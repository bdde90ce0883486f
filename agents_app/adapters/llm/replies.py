"""Joining the deltas of a model's stream into a reply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from agents_app.adapters.llm import private, thinking
from agents_app.adapters.llm.text_calls import TextCallParser
from agents_app.engine.effects import Message, ModelReply, RawCall, Usage
from agents_app.engine.text import clean, clean_text, from_json

# LiteLLM appends Gemini's signature to a call's id, and gives it as a private field as well.
SIGNATURE_IN_ID = "__thought__"
# Progress is reported each time the reply has grown by this share, so that the work stays linear in its size.
PROGRESS_STEP = 1 / 200


@dataclass(slots=True)
class _Call:
    id: str
    name: str = ""
    arguments: str = ""
    private: dict[str, Any] = field(default_factory=dict)


class ReplyBuilder:
    """Joins a stream's deltas into a reply. LiteLLM's own builder drops a tool call that has no id."""

    def __init__(self, tool_names: Mapping[str, str], history: Sequence[Message] = ()) -> None:
        self._text_calls = TextCallParser(tool_names, history)
        self._tool_names = tool_names  # by the name that the provider was given
        self.size = 0  # characters of text, reasoning and calls
        self.has_run_on = False  # the model went on past a call written as text; the rest is useless
        self._text = ""
        self._reasoning = ""
        self._commentary = ""  # what a model on the Responses API says on the way to its answer
        self._reported = 0  # characters of the three above, when progress was last reported
        self._calls: list[_Call] = []
        self._open_calls: dict[int, _Call] = {}
        self._private: dict[str, Any] = {}
        self._positions: list[list[int]] = []  # see `private.REASONING_POSITIONS`

    def add(self, fields: Mapping[str, Any]) -> tuple[str, str] | None:
        """Add a delta in OpenAI's format. Return the text and reasoning so far if there is more to show."""
        text = fields.get("content") or fields.get("refusal") or ""
        reasoning = fields.get("reasoning_content") or ""
        self._add_private(fields)
        if text:
            self._add_text(text, fields.get("phase"))
        self._reasoning += reasoning
        self.size += len(text) + len(reasoning)
        for piece in fields.get("tool_calls") or ():
            self._add_to_call(piece)
        return self._progress()

    def set_private(self, name: str, value: Any) -> None:
        """Set one of the reply's private fields, unless the value is empty."""
        if value:
            self._private[name] = value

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
        split = self._split(self._text, is_whole=not (truncated or calls))
        if not calls:
            words, calls = self._text_calls.read(split.answer)
            split = replace(split, answer=words)
            self.set_private(private.CALLS_IN_TEXT, bool(calls))
        self.set_private(private.REASONING_FORM, "" if self._reasoning else split.tag)
        if any(map(any, self._positions)):
            self.set_private(private.REASONING_POSITIONS, self._positions)
        return ModelReply(
            text=clean_text(split.answer),
            calls=calls,
            reasoning=clean_text(split.reasoning),
            provider=provider,
            private=clean(self._private),
            truncated=truncated,
            usage=usage,
        )

    def _add_text(self, text: str, phase: str | None) -> None:
        """Commentary is the reply's text until a final answer follows it, which makes it reasoning."""
        if phase == "final_answer" and self._private.get(private.PHASE) == "commentary":
            self._commentary, self._text = self._commentary + self._text, ""
        if phase == "commentary" and self._private.get(private.PHASE) == "final_answer":
            self._commentary += text
        else:
            self._text += text
            self.set_private(private.PHASE, phase)

    def _progress(self) -> tuple[str, str] | None:
        length = len(self._text) + len(self._reasoning) + len(self._commentary)
        if length <= self._reported * (1 + PROGRESS_STEP):
            return None
        self._reported = length
        split = self._split(thinking.without_partial_tag(self._text), is_whole=False)
        self.has_run_on = not self._calls and self._text_calls.has_run_on(split.answer)
        return split.answer, split.reasoning

    def _split(self, text: str, is_whole: bool) -> thinking.Split:
        """The answer, and the reasoning from all its sources."""
        # A server that sends reasoning in a field has found where it ends, but may leave the tag behind.
        may_start_inside = not self._reasoning or text.lstrip().startswith("</")
        found = thinking.split(text, is_whole=is_whole, may_start_inside=may_start_inside)
        sources = dict.fromkeys(filter(None, (self._reasoning, self._commentary, found.reasoning)))
        return replace(found, reasoning="\n\n".join(sources))

    def _add_to_call(self, piece: Mapping[str, Any]) -> None:
        call_id = (piece.get("id") or "").partition(SIGNATURE_IN_ID)[0]
        name, arguments = piece["function"].get("name") or "", piece["function"].get("arguments") or ""
        call = self._open_calls.get(piece["index"])
        has_only_arguments = arguments and not name
        if not call and has_only_arguments and self._calls and not _is_json(self._calls[-1].arguments):
            call = self._calls[-1]  # Some servers give each piece of a call an index of its own.
        if call and name and not call.arguments and self._is_rest_of_name(call, call_id, name):
            call.name += name
        elif call is None or _starts_another(call, call_id, name, arguments):
            call = _Call(call_id)
            self._calls.append(call)
        self._open_calls[piece["index"]] = call
        call.id = call.id or call_id
        call.name = call.name or name
        if arguments.startswith("{") and call.arguments in ("{}", arguments) and _is_json(call.arguments):
            call.arguments = ""  # The earlier arguments were a placeholder, or these repeat them.
        call.arguments += arguments
        self.size += len(name) + len(arguments)
        for key in ("provider_specific_fields", "extra_content"):
            if value := piece.get(key):
                call.private[key] = value

    def _is_rest_of_name(self, call: _Call, call_id: str, piece: str) -> bool:
        is_same_call = call_id in ("", call.id)
        return is_same_call and any(known.startswith(call.name + piece) for known in self._tool_names)

    def _add_private(self, fields: Mapping[str, Any]) -> None:
        for name in ("thinking_blocks", "reasoning_details"):  # Anthropic's and OpenRouter's
            for piece in fields.get(name) or ():
                _add_to_block(blocks := self._private.setdefault(name, []), piece)
                if name == "thinking_blocks" and len(blocks) > len(self._positions):
                    self._positions.append([len(self._text), len(self._calls)])
        for item in fields.get("reasoning_items") or ():  # OpenAI's
            kept = [known for known in self._private.get("reasoning_items", []) if known["id"] != item["id"]]
            self._private["reasoning_items"] = [*kept, item]
        extra = fields.get("provider_specific_fields") or {}
        if order := extra.get("openai_responses_replay"):
            self._positions = _reasoning_positions(order["items"], self._private.get(private.PHASE))
        signatures = extra.get("thought_signatures")  # Gemini's
        if signatures and not fields.get("tool_calls"):  # A call carries its own.
            self._private["provider_specific_fields"] = {"thought_signatures": signatures}


def _starts_another(call: _Call, call_id: str, name: str, arguments: str) -> bool:
    """Some servers stream every call at one index, and some repeat the id or the name in every piece."""
    if not (name and call.name):
        return False
    if name != call.name or (call_id and call.id and call_id != call.id):
        return True
    if call_id and arguments in ("", call.arguments):  # An echo must not run a tool twice.
        return False
    return arguments[:1] in ("", "{") and _is_json(call.arguments)


def _is_json(arguments: str) -> bool:
    try:
        from_json(arguments)
    except ValueError:
        return False
    return True


def _reasoning_positions(items: list[dict[str, Any]], phase: str | None) -> list[list[int]]:
    """Read the positions from LiteLLM's list of items. The reply's text has only this phase's messages."""
    positions, characters, calls = [], 0, 0
    for item in items:
        if item["type"] == "reasoning":
            positions.append([characters, calls])
        elif item["type"] == "function_call":
            calls += 1
        elif item["type"] == "message" and item.get("phase") == phase:
            characters += sum(item["parts"])
    return positions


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
