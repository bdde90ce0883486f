"""A stand-in for a model, so that the examples run without a key. It follows a script kept beside each."""

import asyncio
import re
from collections.abc import Awaitable, Callable

from agents_app.adapters.scripted.replies import CONNECT_A_MODEL, reply
from agents_app.adapters.scripted.script import scripts
from agents_app.engine.effects import ModelFailure, ModelReply, ModelRequest

PREFIX = "scripted/"

# Slow enough to watch each agent take its turn.
SECONDS_TO_THINK = 0.7
SECONDS_PER_WORD = 0.035
_WORD = re.compile(r"(?:[\u4e00-\u9fff]{1,4}|[^\s\u4e00-\u9fff]+)\s*")  # Chinese has no spaces.


def is_scripted(model: str) -> bool:
    return model.startswith(PREFIX)


def fault(model: str) -> str | None:
    """Why this scripted model cannot run, or None."""
    if model.removeprefix(PREFIX) in scripts():
        return None
    known = ", ".join(PREFIX + name for name in scripts())
    return f"There is no scripted model “{model}”, only {known}. {CONNECT_A_MODEL}"


def suggestions(model: str, agent: str) -> list[str]:
    """Messages that the script has an answer to while the person talks to this agent."""
    script = scripts().get(model.removeprefix(PREFIX)) if is_scripted(model) else None
    return list(script.agents[agent].suggestions) if script and agent in script.agents else []


async def call(
    request: ModelRequest,
    on_progress: Callable[[str, str], None],
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
) -> ModelReply | ModelFailure:
    if reason := fault(request.model):
        return ModelFailure("permanent", reason)
    answer = reply(scripts()[request.model.removeprefix(PREFIX)], request)
    await sleep(SECONDS_TO_THINK)
    for word in _WORD.finditer(answer.text):
        on_progress(answer.text[: word.end()], "")
        await sleep(SECONDS_PER_WORD)
    return answer
