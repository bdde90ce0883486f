"""A request in the chat format that LiteLLM translates for each provider."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from agents_app.adapters.llm.endpoints import Endpoint
from agents_app.adapters.llm.tools import sent_name
from agents_app.engine.effects import AnsweredCall, AssistantMessage, ModelRequest

Json = dict[str, Any]

# In a reply's private fields: it was made without the reasoning before it, which the provider had refused.
FRESH_START = "fresh_start"


def own_replies(request: ModelRequest, endpoint: Endpoint) -> set[int]:
    """The places in the history of the replies whose private fields go back to this provider."""
    provider, places = endpoint.provider, set[int]()
    for place, message in enumerate(request.messages):
        if isinstance(message, AssistantMessage) and message.provider == provider:
            if FRESH_START in message.private:
                places.clear()
            places.add(place)
    return places


def messages(request: ModelRequest, endpoint: Endpoint, own: set[int]) -> Iterator[Json]:
    if request.system:
        yield {"role": "system", "content": request.system}
    for place, message in enumerate(request.messages):
        if isinstance(message, AssistantMessage):
            yield from _reply_and_results(message, endpoint, place in own)
        else:
            yield {"role": "user", "content": message.text}


def _reply_and_results(message: AssistantMessage, endpoint: Endpoint, own: bool) -> Iterator[Json]:
    reply: Json = {"role": "assistant", "content": message.text or None, **(_private(message) if own else {})}
    if endpoint.route == "deepseek":
        reply.setdefault("reasoning_content", " ")  # It demands some on every reply, whoever made it.
    calls = [_call(call, endpoint, own) for call in message.calls]
    yield {**reply, "tool_calls": calls} if calls else reply
    for sent, call in zip(calls, message.calls, strict=True):
        yield {"role": "tool", "tool_call_id": sent["id"], "content": call.result}


def _private(message: AssistantMessage) -> Json:
    """Signed reasoning where the provider gave some, else its plain text. A copy: LiteLLM edits in place."""
    signed = {name: deepcopy(value) for name, value in message.private.items() if name != FRESH_START}
    if signed or any(call.private for call in message.calls) or not message.reasoning:
        return signed
    return {"reasoning_content": message.reasoning}


def _call(call: AnsweredCall, endpoint: Endpoint, own: bool) -> Json:
    function = {"name": sent_name(call.name, endpoint), "arguments": call.arguments}
    plain = {"id": call.id, "type": "function", "function": function}
    return {**plain, **deepcopy(dict(call.private)), "id": call.provider_id or call.id} if own else plain
