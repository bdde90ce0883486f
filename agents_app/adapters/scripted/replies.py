"""What a script answers to a request."""

import re
from typing import Any

from agents_app.adapters.scripted.scene import Scene, placeholders
from agents_app.adapters.scripted.script import Part, Rule, Script
from agents_app.engine.effects import ModelReply, ModelRequest, RawCall, Usage
from agents_app.engine.team import schemas
from agents_app.engine.team.placeholders import fill, fill_value, required_keys
from agents_app.engine.text import to_json

CONNECT_A_MODEL = (
    "For a real model, add one on the [Models page](/models/) or start Retinue with a provider's key "
    "in the environment (such as `OPENAI_API_KEY`), then choose it as this team's model."
)

_SEPARATOR = re.compile(r"\s*(?:,\s*and\b|,|&|\band\b)\s*", re.IGNORECASE)


class Misfit(Exception):
    """The team was edited in a way that the script does not foresee."""


def reply(script: Script, request: ModelRequest) -> ModelReply:
    try:
        if request.agent not in script.agents:
            raise Misfit(f"it has no part for the agent `{request.agent}`")
        return _play(script.agents[request.agent], request)
    except Misfit as misfit:
        return _reply(
            f"I am a scripted model, and my script no longer fits this team: {misfit}.\n\n{CONNECT_A_MODEL}"
        )


def _play(part: Part, request: ModelRequest) -> ModelReply:
    scene = Scene.of(request.messages)
    known = scene.values | (_groups(part.reads, request.system) or {})
    for rule in part.rules:
        if (values := _match(rule, scene, request.system, known)) is not None:
            return _follow(rule, scene, values, request)
    if scene.error:
        return _reply(f"That did not work. {scene.error}")
    if scene.after:
        raise Misfit(f"it did not expect this result from `{scene.after}`")
    ideas = "".join(f"\n- {suggestion}" for suggestion in part.suggestions)
    invitation = f" Try one of these:\n{ideas}" if ideas else ""
    return _reply(f"I am a scripted model, and that is not in my script.{invitation}\n\n{CONNECT_A_MODEL}")


def _match(rule: Rule, scene: Scene, system: str, known: dict[str, Any]) -> dict[str, Any] | None:
    """The values for the rule's placeholders, if it applies."""
    if rule.after != scene.after or (rule.error is None) != (scene.error is None):
        return None
    if any(known.get(key) != value for key, value in rule.given.items()):
        return None
    values = known | {"error": scene.error}
    for pattern, text in (
        (rule.hear, scene.heard),
        (rule.asked, scene.asked),
        (rule.error, scene.error or ""),
        (rule.got, scene.got),
        (rule.noted, scene.noted),
        (rule.sees, system),
    ):
        if (groups := _groups(pattern, text)) is None:
            return None
        values |= groups
    return values


def _groups(pattern: re.Pattern[str] | None, text: str) -> dict[str, str] | None:
    if pattern is None:
        return {}
    found = pattern.search(text)
    return found and {name: group for name, group in found.groupdict().items() if group is not None}


def _follow(rule: Rule, scene: Scene, values: dict[str, Any], request: ModelRequest) -> ModelReply:
    lines = [
        result.error or _say(rule.line, placeholders("result", result.value)) for result in scene.results
    ]
    text = _say(rule.say, values | {"results": "\n".join(f"- {line}" for line in lines)})
    if rule.call is None:
        return _reply(text)
    items = filter(None, _SEPARATOR.split(values[rule.each])) if rule.each else [""]
    return _reply(text, *(_call(rule, values | {"item": item}, request) for item in dict.fromkeys(items)))


def _say(template: str, values: dict[str, Any]) -> str:
    _require(template, values)
    return fill(template, values).strip()


def _call(rule: Rule, values: dict[str, Any], request: ModelRequest) -> RawCall:
    tool = next((tool for tool in request.tools if tool.name == rule.call), None)
    if tool is None:
        raise Misfit(f"`{request.agent}` can no longer call `{rule.call}`")
    _require(to_json(rule.arguments), values)
    arguments = fill_value(rule.arguments, values)
    if miss := schemas.validation_error(tool.parameters, arguments):
        raise Misfit(f"`{tool.name}` takes other arguments now ({miss})")
    return RawCall("", tool.name, to_json(arguments))


def _require(template: str, values: dict[str, Any]) -> None:
    if missing := [key for key in required_keys(template) if key not in values]:
        raise Misfit(f"no instruction or result gives it `{missing[0]}`")


def _reply(text: str, *calls: RawCall) -> ModelReply:
    return ModelReply(text, calls, provider="scripted", usage=Usage(cost=0.0))
