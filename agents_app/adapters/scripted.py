"""A scripted stand-in for a model, so that the examples run without a key.

Each example has a script.yaml with rules for each agent. The first rule that fits a request makes the reply.
A script-NAME.yaml beside it is a second model, `scripted/EXAMPLE-NAME`, whose own rules are tried first.
"""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from agents_app.adapters.files.reader import read
from agents_app.engine.effects import (
    AnsweredCall,
    AssistantMessage,
    Message,
    ModelFailure,
    ModelReply,
    ModelRequest,
    RawCall,
    Usage,
    UserMessage,
)
from agents_app.engine.history import NOTE
from agents_app.engine.team import schemas
from agents_app.engine.team.placeholders import fill, fill_value, required_keys
from agents_app.engine.team.spec import TRANSFER, Spec, TeamSpec
from agents_app.engine.text import as_text, json_or_text, shorten, to_json

PREFIX = "scripted/"

# Slow enough to watch each agent take its turn.
SECONDS_TO_THINK = 0.7
SECONDS_PER_WORD = 0.035
_WORD = re.compile(r"(?:[\u4e00-\u9fff]{1,4}|[^\s\u4e00-\u9fff]+)\s*")  # Chinese has no spaces.


EXAMPLES = Path(__file__).resolve().parents[1] / "examples"

# A pattern's named groups become {placeholders}.
Pattern = Annotated[re.Pattern[str], BeforeValidator(lambda text: re.compile(text, re.IGNORECASE))]


_NOT_TO_THE_AGENT = ("[From agent ", "[From your memory]", "[Context from ", NOTE)
_MAX_MATCHED_LENGTH = 500  # bounds the time that a script's patterns can take


CONNECT_A_MODEL = (
    "For a real model, add one on the [Models page](/models/) or start Retinue with a provider's key "
    "in the environment (such as `OPENAI_API_KEY`), then choose it as this team's model."
)

_SEPARATOR = re.compile(r"\s*(?:,\s*and\b|,|&|\band\b)\s*", re.IGNORECASE)


class Rule(Spec):
    hear: Pattern | None = None
    """A pattern to find in the latest message to the agent."""
    asked: Pattern | None = None
    """A pattern to find in the first message to the agent."""
    after: str | None = None
    """The tool whose results have just come in. Without one, the rule is for a new message."""
    error: Pattern | None = None
    """A pattern to find in the error, if every call of that tool failed."""
    got: Pattern | None = None
    """A pattern to find in that tool's results."""
    noted: Pattern | None = None
    """A pattern to find in Retinue's notes to the agent since its last reply."""
    sees: Pattern | None = None
    """A pattern to find in the agent's instruction."""
    given: dict[str, Any] = {}
    """Placeholders and the values that they must have."""
    chance: float = 1
    """How often the rule is followed where it applies."""

    say: str = ""
    line: str = "{result}"
    """The wording of one result. {results} is a list of these."""
    call: str | None = None
    arguments: dict[str, Any] = {}
    each: str | None = None
    """A placeholder that holds “a, b and c”: the call is made for each {item}, all at once."""


class AgentScript(Spec):
    suggestions: list[str] = []
    reads: Pattern | None = None
    """A pattern whose groups are read from the agent's instruction, where a model sees the state."""
    rules: list[Rule]


class Script(Spec):
    agents: dict[str, AgentScript]
    tour: list[str | bool] = []
    """The inputs of the example's recording: messages, and booleans for approvals. Default: a suggestion."""
    speed: float = 1
    """How many times faster than usual the model answers."""

    def varied(self, changes: "Script") -> "Script":
        """This script, with the rules of `changes` before its own."""
        agents = {
            name: self.agents[name].model_copy(update={"rules": agent.rules + self.agents[name].rules})
            for name, agent in changes.agents.items()
        }
        return self.model_copy(update={"agents": self.agents | agents})


@dataclass(frozen=True, slots=True)
class Result:
    tool: str
    value: Any
    arguments: Any

    @classmethod
    def of(cls, call: AnsweredCall) -> "Result":
        value, arguments = json_or_text(call.result), json_or_text(call.arguments)
        if isinstance(value, dict) and value.keys() == {"note", "arguments", "result"}:
            value, arguments = value["result"], value["arguments"]  # The user edited the call.
        return cls(call.name, value, arguments)

    @property
    def error(self) -> str | None:
        failed = isinstance(self.value, dict) and "error" in self.value
        return as_text(self.value["error"]) if failed else None


@dataclass(frozen=True, slots=True)
class Conversation:
    """The state of a conversation, read from the request alone so that a resumed or forked run agrees."""

    latest_message: str  # the latest message to the agent
    results: list[Result]  # of the agent's latest calls since that message
    # {request} is the first message, {TOOL} that tool's latest good result and {TOOL.given} its arguments.
    values: dict[str, Any]
    noted: str  # Retinue's notes since the agent's last reply

    @classmethod
    def of(cls, messages: tuple[Message, ...]) -> "Conversation":
        latest_message = noted = ""
        results: list[Result] = []
        values: dict[str, Any] = {}
        for message in messages:
            noted = f"{noted} {message.text}" if message.text.startswith(NOTE) else ""
            if isinstance(message, UserMessage) and not message.text.startswith(_NOT_TO_THE_AGENT):
                latest_message, results = message.text, []
                values = placeholders("request", json_or_text(latest_message)) | values
            elif isinstance(message, AssistantMessage):
                results = [Result.of(call) for call in message.calls if call.name != TRANSFER]
                for result in results:
                    if result.error is None:
                        values |= placeholders(result.tool, result.value)
                        values |= placeholders(f"{result.tool}.given", result.arguments)
        return cls(shorten(latest_message, _MAX_MATCHED_LENGTH), results, values, noted)

    @property
    def asked(self) -> str:
        return shorten(as_text(self.values.get("request", "")), _MAX_MATCHED_LENGTH)

    @property
    def got(self) -> str:
        return shorten(" ".join(as_text(result.value) for result in self.results), _MAX_MATCHED_LENGTH)

    @property
    def after(self) -> str | None:
        return self.results[0].tool if self.results else None

    @property
    def error(self) -> str | None:
        """The errors, if every call failed."""
        errors = [result.error for result in self.results if result.error is not None]
        return " ".join(dict.fromkeys(errors)) if errors and len(errors) == len(self.results) else None


class ScriptMismatch(Exception):
    """The team was edited in a way that the script does not foresee."""


@cache
def scripts() -> dict[str, Script]:
    def load(path: Path) -> Script:
        return Script.model_validate(read(path.read_bytes()).document)

    found: dict[str, Script] = {}
    for name, path in _paths().items():
        example = path.parent.name
        found[name] = load(path) if name == example else found[example].varied(load(path))
    return found


@cache
def _paths() -> dict[str, Path]:
    """Each script's file by its name. An example's own script comes before its variants."""
    paths = EXAMPLES.glob("*/script*.yaml")
    return dict(sorted((path.parent.name + path.stem.removeprefix("script"), path) for path in paths))


def models_for(agents: Iterable[str]) -> list[str]:
    """The scripted models that have a part for each of these agents."""
    names = set(agents)
    return [PREFIX + name for name, script in scripts().items() if names and names <= script.agents.keys()]


def is_scripted(model: str) -> bool:
    return model.startswith(PREFIX)


def check_model(model: str) -> str | None:
    """Why this scripted model cannot run, or None."""
    if model.removeprefix(PREFIX) in _paths():
        return None
    known = ", ".join(PREFIX + name for name in _paths())
    return f"There is no scripted model “{model}”, only {known}. {CONNECT_A_MODEL}"


def suggestions(model: str, agent: str) -> list[str]:
    """Messages that the script can answer while the user talks to this agent."""
    script = scripts().get(model.removeprefix(PREFIX)) if is_scripted(model) else None
    return list(script.agents[agent].suggestions) if script and agent in script.agents else []


def suggestions_for(spec: TeamSpec, agent: str) -> list[str]:
    """Those for an agent of a team. A draft, or a fork onto another version, may lack the agent."""
    found = spec.agents_by_name.get(agent)
    return suggestions(spec.model_of(found), agent) if found else []


async def call(
    request: ModelRequest,
    on_progress: Callable[[str, str], None],
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
) -> ModelReply | ModelFailure:
    if reason := check_model(request.model):
        return ModelFailure("permanent", reason)
    if request.purpose == "summary":
        return ModelFailure("permanent", "A scripted model cannot write a summary.")
    script = scripts()[request.model.removeprefix(PREFIX)]
    answer = reply(script, request)
    await sleep(SECONDS_TO_THINK / script.speed)
    for word in _WORD.finditer(answer.text):
        on_progress(answer.text[: word.end()], "")
        await sleep(SECONDS_PER_WORD / script.speed)
    return answer


def reply(script: Script, request: ModelRequest) -> ModelReply:
    try:
        if request.agent not in script.agents:
            raise ScriptMismatch(f"it has no part for the agent `{request.agent}`")
        return _reply_as_agent(script.agents[request.agent], request)
    except ScriptMismatch as mismatch:
        return _reply(
            f"I am a scripted model, and my script no longer fits this team: {mismatch}.\n\n{CONNECT_A_MODEL}"
        )


def placeholders(name: str, value: Any) -> dict[str, Any]:
    """The value as {name}, and each field in it as {name.field}."""
    found = {name: value}
    if isinstance(value, dict):
        for field, item in value.items():
            found |= placeholders(f"{name}.{field}", item)
    return found


def _reply_as_agent(agent_script: AgentScript, request: ModelRequest) -> ModelReply:
    conversation = Conversation.of(request.messages)
    known = conversation.values | (_groups(agent_script.reads, request.system) or {})
    for rule in agent_script.rules:
        if (values := _match(rule, conversation, request.system, known)) is not None:
            return _follow(rule, conversation, values, request)
    if conversation.error:
        return _reply(f"That did not work. {conversation.error}")
    if conversation.after:
        raise ScriptMismatch(f"it did not expect this result from `{conversation.after}`")
    examples = "".join(f"\n- {suggestion}" for suggestion in agent_script.suggestions)
    invitation = f" Try one of these:\n{examples}" if examples else ""
    return _reply(f"I am a scripted model, and that is not in my script.{invitation}\n\n{CONNECT_A_MODEL}")


def _match(
    rule: Rule, conversation: Conversation, system: str, known: dict[str, Any]
) -> dict[str, Any] | None:
    """The values for the rule's placeholders, if it applies."""
    if rule.after != conversation.after or (rule.error is None) != (conversation.error is None):
        return None
    if any(known.get(key) != value for key, value in rule.given.items()):
        return None
    values = known | {"error": conversation.error}
    for pattern, text in (
        (rule.hear, conversation.latest_message),
        (rule.asked, conversation.asked),
        (rule.error, conversation.error or ""),
        (rule.got, conversation.got),
        (rule.noted, conversation.noted),
        (rule.sees, system),
    ):
        if (groups := _groups(pattern, text)) is None:
            return None
        values |= groups
    return values if random.random() < rule.chance else None


def _groups(pattern: re.Pattern[str] | None, text: str) -> dict[str, str] | None:
    if pattern is None:
        return {}
    found = pattern.search(text)
    return found and {name: group for name, group in found.groupdict().items() if group is not None}


def _follow(
    rule: Rule, conversation: Conversation, values: dict[str, Any], request: ModelRequest
) -> ModelReply:
    lines = [
        result.error or _render(rule.line, placeholders("result", result.value))
        for result in conversation.results
    ]
    text = _render(rule.say, values | {"results": "\n".join(f"- {line}" for line in lines)})
    if rule.call is None:
        return _reply(text)
    items = filter(None, _SEPARATOR.split(values[rule.each])) if rule.each else [""]
    return _reply(text, *(_call(rule, values | {"item": item}, request) for item in dict.fromkeys(items)))


def _render(template: str, values: dict[str, Any]) -> str:
    _require(template, values)
    return fill(template, values).strip()


def _call(rule: Rule, values: dict[str, Any], request: ModelRequest) -> RawCall:
    tool = next((tool for tool in request.tools if tool.name == rule.call), None)
    if tool is None:
        raise ScriptMismatch(f"`{request.agent}` can no longer call `{rule.call}`")
    _require(to_json(rule.arguments), values)
    arguments = fill_value(rule.arguments, values)
    for name, schema in tool.parameters.get("properties", {}).items():
        if schema.get("type") == "integer" and name in arguments:  # A pattern's groups are text.
            arguments[name] = json_or_text(as_text(arguments[name]))
    if error := schemas.validation_error(tool.parameters, arguments):
        raise ScriptMismatch(f"`{tool.name}` takes other arguments now ({error})")
    return RawCall("", tool.name, to_json(arguments))


def _require(template: str, values: dict[str, Any]) -> None:
    if missing := [key for key in required_keys(template) if key not in values]:
        raise ScriptMismatch(f"no instruction or result gives it `{missing[0]}`")


def _reply(text: str, *calls: RawCall) -> ModelReply:
    return ModelReply(text, calls, provider="scripted", usage=Usage(cost=0.0))
