"""The Test button of the Models page: checks that a model can call a tool and use its result.

An answer alone proves little. Some servers silently drop tools, and the model then makes things up.
"""

import asyncio
import re
import secrets
import time
from dataclasses import dataclass, field, replace

from agents_app.adapters.llm import client, library
from agents_app.adapters.llm.endpoints import Endpoint
from agents_app.engine.effects import (
    AnsweredCall,
    AssistantMessage,
    ModelFailure,
    ModelReply,
    ModelRequest,
    RawCall,
    ToolDefinition,
    Usage,
    UserMessage,
)
from agents_app.engine.text import json_or_text, shorten, to_json

TIME_LIMIT = 120  # seconds

STEPS = ("Answers", "Calls a tool", "Uses the tool’s result")

TOOL = ToolDefinition(
    "get_locker_code",
    "Gets the code that opens a locker.",
    {"type": "object", "properties": {"locker": {"type": "string"}}, "required": ["locker"]},
)
QUESTION = ModelRequest(
    agent="test",
    model="",
    system="Use your tools to answer.",
    messages=(UserMessage(f"What is the code of locker B7? Look it up with {TOOL.name}.", 1),),
    tools=(TOOL,),
)

TURN_TOOLS_ON = (
    "Either the model cannot use tools or its server drops them. llama.cpp needs --jinja and a chat template "
    "with tools; vLLM needs --enable-auto-tool-choice and --tool-call-parser."
)
TOO_SLOW = (
    "The model works so far, but slowly. A session has no such limit: it waits while words keep coming."
)


@dataclass(slots=True)
class Report:
    passed: int = 0  # how many of STEPS
    problem: str = ""
    advice: str = ""
    said: str = ""  # the model's words, where they show the problem
    seconds: float = 0
    usages: list[Usage] = field(default_factory=list)

    @property
    def steps(self) -> list[tuple[str, bool | None]]:
        """Each step, and whether it passed. None where it was not reached."""
        return [(step, n < self.passed if n <= self.passed else None) for n, step in enumerate(STEPS)]

    @property
    def tokens(self) -> int:
        return sum(usage.input_tokens + usage.output_tokens for usage in self.usages)

    @property
    def cost(self) -> float | None:
        known = [usage.cost for usage in self.usages if usage.cost is not None]
        return sum(known) if known and len(known) == len(self.usages) else None


class _Failed(Exception):
    def __init__(self, problem: str, advice: str, said: str = "") -> None:
        self.problem, self.advice, self.said = problem, advice, shorten(said, 400)


async def run(endpoint: Endpoint) -> Report:
    """Test the model with two small calls, each tried once."""
    await library.loaded()  # The import does not count towards the time limit.
    report, started = Report(), time.monotonic()
    try:
        async with asyncio.timeout(TIME_LIMIT):
            await _run_steps(endpoint, report)
    except TimeoutError:
        report.problem = f"The test was not over after {TIME_LIMIT} seconds."
        report.advice = TOO_SLOW if report.passed else "A local model may still be loading: test again."
    except _Failed as failed:
        report.problem, report.advice, report.said = failed.problem, failed.advice, failed.said
    report.seconds = time.monotonic() - started
    return report


def advice_for(failure: ModelFailure) -> str:
    """What the user can do about a failed call, or "". The first rule that fits is used."""
    code, status = failure.code, failure.status or 0

    def provider_says(pattern: str) -> bool:
        return bool(re.search(pattern, failure.provider_message))

    rules = [
        (
            status == 401 or provider_says(r"API.key"),
            "Check the key: it may be mistyped, revoked or meant for another provider.",
        ),
        (
            code == "no_credit" or provider_says(r"quota|credit|balance"),
            "Check the account’s credit and its limits.",
        ),
        (status == 403, "Check that this key may use this model."),
        (status in (429, 503, 529), "Wait a minute and test again."),
        (provider_says(r"\btools?\b"), TURN_TOOLS_ON),
        (
            status in (404, 405),
            "Check the model’s name, and the address: an OpenAI-compatible one usually ends in /v1.",
        ),
        (
            300 <= status < 400 or code in ("no_reply", "cut_off"),
            "Check that the address is that of the API, not of a web page.",
        ),
        (code == "unreachable", "Check the address, and that the machine that runs Retinue can reach it."),
        (code == "timeout", "A local model may still be loading: test again, or raise the time-out."),
        (
            provider_says(r"param|temperature|top_p|seed|effort|max_\w*tokens"),
            "Clear the parameter that the error names.",
        ),
    ]
    return next((advice for fits, advice in rules if fits), "")


async def _run_steps(endpoint: Endpoint, report: Report) -> None:
    reply = await _ask(endpoint, QUESTION, report)
    report.passed += 1

    call = _tool_call(reply)
    report.passed += 1

    code = str(1000 + secrets.randbelow(9000))  # The model can learn it only from the result.
    answered = AnsweredCall(
        "testcall1", call.id, call.name, call.arguments, to_json({"code": code}), call.private
    )
    assistant = AssistantMessage(reply.text, (answered,), reply.provider, reply.reasoning, reply.private, 2)
    answer = await _ask(endpoint, replace(QUESTION, messages=(*QUESTION.messages, assistant)), report)
    if code not in re.sub(r"\D", "", answer.text):
        problem = "called the tool again" if answer.calls else f"left the code, {code}, out of its answer"
        advice = "Either the model is too weak or its server’s chat template leaves results out."
        raise _Failed(f"Given the tool’s result, the model {problem}.", advice, answer.text)
    report.passed += 1


async def _ask(endpoint: Endpoint, request: ModelRequest, report: Report) -> ModelReply:
    outcome = await client.call(endpoint, request, lambda text, reasoning: None)
    if outcome.usage:
        report.usages.append(outcome.usage)
    if isinstance(outcome, ModelFailure):
        raise _Failed(outcome.reason, advice_for(outcome))
    if outcome.truncated:
        advice = "Raise “Longest reply”. A model’s reasoning counts towards it."
        raise _Failed("The reply ran out of tokens before its end.", advice, outcome.text)
    return outcome


def _tool_call(reply: ModelReply) -> RawCall:
    if not reply.calls:
        is_written = TOOL.name in reply.text and "{" in reply.text
        problem = "wrote its call as plain text" if is_written else "answered without calling the tool"
        raise _Failed(f"The model {problem}.", TURN_TOOLS_ON, reply.text)
    call = reply.calls[0]
    arguments = json_or_text(call.arguments)
    if call.name != TOOL.name or not isinstance(arguments, dict) or "locker" not in arguments:
        problem = f"The model’s call does not fit the tool, which is {TOOL.name}(locker)."
        advice = "Choose a model that is trained to use tools."
        raise _Failed(problem, advice, f"{call.name}({call.arguments})")
    return call
