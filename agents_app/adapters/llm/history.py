"""A request in the chat format that LiteLLM translates for each provider."""

from collections.abc import Iterator
from typing import Any

from agents_app.adapters.llm.endpoints import Endpoint
from agents_app.engine.effects import AnsweredCall, AssistantMessage, ModelRequest, ToolDefinition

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


def tool(definition: ToolDefinition) -> Json:
    parameters = {"type": "object", "properties": {}, **definition.parameters}
    function = {"name": definition.name, "description": definition.description, "parameters": parameters}
    return {"type": "function", "function": function}


def _reply_and_results(message: AssistantMessage, endpoint: Endpoint, own: bool) -> Iterator[Json]:
    reply: Json = {"role": "assistant", "content": message.text or None}
    if own:
        reply |= {name: value for name, value in message.private.items() if name != FRESH_START}
        if message.reasoning and not message.private.keys() - {FRESH_START}:
            reply["reasoning_content"] = message.reasoning
    if endpoint.route == "deepseek":
        reply.setdefault("reasoning_content", " ")  # It demands some on every reply, whoever made it.
    calls = [_call(call, own) for call in message.calls]
    yield {**reply, "tool_calls": calls} if calls else reply
    for sent, call in zip(calls, message.calls, strict=True):
        yield {"role": "tool", "tool_call_id": sent["id"], "content": call.result}


def _call(call: AnsweredCall, own: bool) -> Json:
    plain = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
    return {**plain, **call.private, "id": call.provider_id or call.id} if own else plain
