"""Where a conversation stands, read from the request alone, so that a resumed or forked run gets the same."""

from dataclasses import dataclass
from typing import Any

from agents_app.engine.effects import AnsweredCall, AssistantMessage, Message, UserMessage
from agents_app.engine.history import NOTE
from agents_app.engine.team.spec import TRANSFER
from agents_app.engine.text import as_text, from_json, shorten

_NOT_TO_THE_AGENT = ("[From agent ", "[From your memory]", "[Context from ", NOTE)
_LONGEST_HEARD = 500  # bounds the time that a script's patterns can take


@dataclass(frozen=True, slots=True)
class Result:
    tool: str
    value: Any
    arguments: Any

    @classmethod
    def of(cls, call: AnsweredCall) -> "Result":
        value, arguments = _parsed(call.result), _parsed(call.arguments)
        if isinstance(value, dict) and value.keys() == {"note", "arguments", "result"}:
            value, arguments = value["result"], value["arguments"]  # The person edited the call.
        return cls(call.name, value, arguments)

    @property
    def error(self) -> str | None:
        failed = isinstance(self.value, dict) and "error" in self.value
        return as_text(self.value["error"]) if failed else None


@dataclass(frozen=True, slots=True)
class Scene:
    heard: str  # the latest message to the agent
    results: list[Result]  # of its latest calls since then
    # {request} is the first message, {TOOL} that tool's latest good result and {TOOL.given} its arguments.
    values: dict[str, Any]
    noted: str  # by Retinue, since its last reply

    @classmethod
    def of(cls, messages: tuple[Message, ...]) -> "Scene":
        heard = noted = ""
        results: list[Result] = []
        values: dict[str, Any] = {}
        for message in messages:
            noted = f"{noted} {message.text}" if message.text.startswith(NOTE) else ""
            if isinstance(message, UserMessage) and not message.text.startswith(_NOT_TO_THE_AGENT):
                heard, results = message.text, []
                values = placeholders("request", _parsed(heard)) | values
            elif isinstance(message, AssistantMessage):
                results = [Result.of(call) for call in message.calls if call.name != TRANSFER]
                for result in results:
                    if result.error is None:
                        values |= placeholders(result.tool, result.value)
                        values |= placeholders(f"{result.tool}.given", result.arguments)
        return cls(shorten(heard, _LONGEST_HEARD), results, values, noted)

    @property
    def asked(self) -> str:
        return shorten(as_text(self.values.get("request", "")), _LONGEST_HEARD)

    @property
    def got(self) -> str:
        return shorten(" ".join(as_text(result.value) for result in self.results), _LONGEST_HEARD)

    @property
    def after(self) -> str | None:
        return self.results[0].tool if self.results else None

    @property
    def error(self) -> str | None:
        """What went wrong, if every call did."""
        errors = [result.error for result in self.results if result.error is not None]
        return " ".join(dict.fromkeys(errors)) if errors and len(errors) == len(self.results) else None


def placeholders(name: str, value: Any) -> dict[str, Any]:
    """The value as {name}, and each field in it as {name.field}."""
    found = {name: value}
    if isinstance(value, dict):
        for field, item in value.items():
            found |= placeholders(f"{name}.{field}", item)
    return found


def _parsed(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError:
        return text
