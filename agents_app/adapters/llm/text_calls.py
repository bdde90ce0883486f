"""Tool calls that a server left in a reply's text, because the model strayed from its template's form.

A call in a code fence, or a bare one after other words, may be a mere example, and does not count.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agents_app.engine.effects import AssistantMessage, Message, RawCall
from agents_app.engine.history import NOTE
from agents_app.engine.text import as_text, clean_text, from_json

# The reply is ended this many characters after a bare call, since nothing else stops such a model.
MAX_TAIL_LENGTH = 300

# The marks that the templates of Qwen, Mistral and Llama put around calls.
_MARK = r"</?tool_calls?>|\[TOOL_CALLS\]|<\|python_tag\|>"
_MARKS = re.compile(rf"(?:\s*(?:{_MARK}))+\s*")
_MARK_STARTING_A_LINE = re.compile(rf"^[ \t]*(?:{_MARK})", re.MULTILINE)
_CLOSED_BUT_NOT_OPENED = re.compile(r"^(\{.*\}\s*</tool_call>)", re.MULTILINE)
_END_OF_CALL = re.compile(rf"[ \t]*(?:[\r\n]|\Z|(?:[,;→]|returns|[-=]>)?\s*\{{|{_MARK})")
_BARE_START = re.compile(r"\s*(?:\[\s*)?(?:\{|\Z)")
# A line that begins with a mark, with what may become one, or with a call that lacks its opening mark.
_POSSIBLE_MARK = re.compile(
    rf'^[ \t]*(?:{_MARK}|[<\[][\w/|]{{0,12}}\Z)|^\{{\s*(?:"name"|"?\w{{0,4}}\Z)', re.MULTILINE
)
_ARGUMENT_KEYS = ("arguments", "parameters")
_OTHER_KEYS = ("name", "type", "id", "result")  # A result for a call that has not been made is invented.

_decoder = json.JSONDecoder(strict=False)


def before_any_call(text: str) -> str:
    """The part of an unfinished text that cannot yet turn out to be a call."""
    if _BARE_START.match(text):
        return ""
    start = _POSSIBLE_MARK.search(text)
    return text[: start.start()] if start else text


class TextCallParser:
    """Finds calls in text. `tool_names` has the available tools, by the name sent to the provider."""

    def __init__(self, tool_names: Mapping[str, str], history: Sequence[Message] = ()) -> None:
        self._tool_names = tool_names
        self._history = history

    def read(self, text: str) -> tuple[str, tuple[RawCall, ...]]:
        """Return the text before the calls, and the calls: all those in marks, or else the first bare one.

        A model that writes calls as text does not stop for their results. It goes on to invent the results,
        and to make further calls with them, so the rest is dropped.
        """
        calls, end = self._bare(text)
        if calls:
            return "", tuple(replace(call, is_doubtful=bool(text[end:].strip())) for call in calls)
        marked = text if "<tool_call>" in text else _CLOSED_BUT_NOT_OPENED.sub(r"<tool_call>\1", text)
        mark = _MARK_STARTING_A_LINE.search(marked.partition("```")[0])
        calls = tuple(self._marked(marked, mark.start())) if mark else ()
        return (marked[: mark.start()].strip(), calls) if mark and calls else (text, ())

    def has_run_on(self, text: str) -> bool:
        calls, end = self._bare(text)
        return bool(calls) and len(text) - end > MAX_TAIL_LENGTH

    def _bare(self, text: str) -> tuple[tuple[RawCall, ...], int]:
        return self._at(text, len(text) - len(text.lstrip()))

    def _marked(self, text: str, position: int) -> Iterator[RawCall]:
        while marks := _MARKS.match(text, position):
            calls, position = self._at(text, marks.end())
            yield from calls
            if not calls:
                return

    def _at(self, text: str, start: int) -> tuple[tuple[RawCall, ...], int]:
        """The call or list of calls that begins at `start`, and the position of its end."""
        if not text.startswith(("{", "["), start):
            return (), start
        try:
            value, end = _decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            return (), start
        found = [self._call(each) for each in (value if isinstance(value, list) else [value])]
        return (tuple(filter(None, found)) if all(found) and _END_OF_CALL.match(text, end) else ()), end

    def _call(self, value: Any) -> RawCall | None:
        name = self._tool_names.get(as_text(value.get("name"))) if isinstance(value, dict) else None
        match [key for key in value if key not in _OTHER_KEYS] if name else []:
            case [key] if name and key in _ARGUMENT_KEYS:
                call = RawCall("", name, clean_text(as_text(value[key])))
                return None if self._was_just_made(call) else call
        return None

    def _was_just_made(self, call: RawCall) -> bool:
        """A model may quote a call as it reports the result, and that must not run it again."""
        with suppress(ValueError):
            arguments = from_json(call.arguments, strict=False)
            for message in reversed(self._history):
                if isinstance(message, AssistantMessage):
                    if any((c.name, from_json(c.arguments)) == (call.name, arguments) for c in message.calls):
                        return True
                elif not message.text.startswith(NOTE):
                    break
        return False
