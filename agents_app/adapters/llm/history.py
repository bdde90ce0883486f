"""A request in the chat format that LiteLLM translates for each provider.

Every change made here depends only on the messages before it, so each request starts with the one before.
Prompt caches and signed reasoning both need that.
"""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence, Set
from copy import deepcopy
from enum import StrEnum
from itertools import groupby, pairwise
from typing import Any

from agents_app.adapters.llm import private, thinking
from agents_app.adapters.llm.endpoints import Endpoint
from agents_app.adapters.llm.tool_schemas import sent_name
from agents_app.engine.effects import AnsweredCall, AssistantMessage, ModelRequest
from agents_app.engine.files.references import File
from agents_app.engine.history import NOTE, YOUR_TURN

Json = dict[str, Any]

ACKNOWLEDGEMENT = "Noted."
RESULT_PICTURES = f"{NOTE} These are the pictures in those results, in order."


class Workaround(StrEnum):
    """A change to the history that is made only after a server has refused the usual form."""

    REPLY_AFTER_RESULTS = "reply_after_results"  # Mistral's templates refuse a user message after a result.
    NO_SYSTEM_ROLE = "no_system_role"  # Older Gemma templates refuse a system message.
    NO_REASONING = "no_reasoning"  # Signed reasoning is void once the key, or what came before it, changes.


def known_workarounds(request: ModelRequest, endpoint: Endpoint) -> set[Workaround]:
    """The workarounds that this provider's latest reply needed. Reusing them saves a refusal a call."""
    for message in reversed(request.messages):
        if isinstance(message, AssistantMessage) and message.provider == endpoint.provider:
            return {each for each in Workaround if each in message.private.get(private.WORKAROUNDS, ())}
    return set()


def private_fields_for(workarounds: Set[Workaround]) -> Json:
    """The private fields that record these workarounds on a reply."""
    fields: Json = {private.FRESH_START: True} if Workaround.NO_REASONING in workarounds else {}
    if lasting := workarounds - {Workaround.NO_REASONING}:
        fields[private.WORKAROUNDS] = sorted(each.value for each in lasting)
    return fields


def messages(
    request: ModelRequest, endpoint: Endpoint, workarounds: Set[Workaround], responses_api: bool
) -> list[Json]:
    own = set() if Workaround.NO_REASONING in workarounds else _own_replies(request, endpoint)
    sent: list[Json] = []

    def add_user_message(text: str, pictures: Sequence[File]) -> None:
        if sent and sent[-1]["role"] == "tool" and Workaround.REPLY_AFTER_RESULTS in workarounds:
            sent.append({"role": "assistant", "content": ACKNOWLEDGEMENT})
        shown = [_picture(file, request.picture_data[file.hash]) for file in pictures]
        sent.append({"role": "user", "content": [*_parts(text), *shown] if shown else text})

    if request.system:
        role = "user" if Workaround.NO_SYSTEM_ROLE in workarounds else "system"
        sent.append({"role": role, "content": request.system})
    for index, message in enumerate(request.messages):
        last_role = sent[-1]["role"] if sent else None
        if isinstance(message, AssistantMessage):
            if last_role == "assistant":  # The engine sent these same words when it asked for this reply.
                sent.append({"role": "user", "content": YOUR_TURN})
            sent += _reply_and_results(message, endpoint, index in own, responses_api)
            # Most providers take no picture in a tool's result, and all take one in a user's message.
            if shown := [picture for call in message.calls for picture in call.pictures]:
                add_user_message(RESULT_PICTURES, shown)
        else:
            add_user_message(message.text, message.pictures)
    if endpoint.is_claude:
        _mark_for_cache(sent)
    # For Claude's own API, LiteLLM joins them as separate blocks, and the cache is matched block by block.
    return sent if endpoint.is_native_claude else list(_with_user_messages_joined(sent))


def _own_replies(request: ModelRequest, endpoint: Endpoint) -> set[int]:
    """The indexes of the replies whose private fields are sent back to this provider."""
    provider, indexes = endpoint.provider, set[int]()
    for index, message in enumerate(request.messages):
        if isinstance(message, AssistantMessage) and message.provider == provider:
            if private.FRESH_START in message.private:
                indexes.clear()
            indexes.add(index)
    return indexes


def _with_user_messages_joined(sent: Iterable[Json]) -> Iterator[Json]:
    """Many chat templates refuse two user messages in a row."""
    for role, group in groupby(sent, key=lambda message: message["role"]):
        if role == "user":
            run = list(group)
            contents = [message["content"] for message in run]
            is_text = all(isinstance(content, str) for content in contents)
            joined = (
                "\n\n".join(contents) if is_text else [part for each in contents for part in _parts(each)]
            )
            yield {**run[-1], "content": joined}
        else:
            yield from group


def _parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _picture(file: File, data: bytes) -> Json:
    return {"type": "image_url", "image_url": {"url": f"data:{file.type};base64,{b64encode(data).decode()}"}}


def _mark_for_cache(sent: list[Json]) -> None:
    """Claude caches a prompt only up to a mark, and looks for an earlier entry only 20 blocks back from one.

    So besides the system prompt and the end, we mark where the previous request ended.
    """
    ends = [one for one, following in pairwise(sent) if one["role"] != "assistant" == following["role"]]
    system = [sent[0]] if sent[0]["role"] == "system" else []
    for message in (*system, *ends[-1:], sent[-1]):
        marked = message["content"][-1] if isinstance(message["content"], list) else message
        marked["cache_control"] = {"type": "ephemeral"}


def _reply_and_results(
    message: AssistantMessage, endpoint: Endpoint, own: bool, responses_api: bool
) -> Iterator[Json]:
    reply: Json = {"role": "assistant", "content": message.text or None}
    if own:
        reply |= _reasoning(message, responses_api)
    if endpoint.route == "deepseek":
        reply.setdefault("reasoning_content", " ")  # DeepSeek demands reasoning on every reply.
    if calls := [_call(call, endpoint, own) for call in message.calls]:
        reply["tool_calls"] = calls
    positions = message.private.get(private.REASONING_POSITIONS)
    if own and positions and (responses_api or endpoint.is_native_claude):
        yield from _in_original_order(reply, positions)
    else:
        yield reply
    for sent, call in zip(calls, message.calls, strict=True):
        yield {"role": "tool", "tool_call_id": sent["id"], "content": call.result}


def _reasoning(message: AssistantMessage, responses_api: bool) -> Json:
    """Signed reasoning where the provider gave some, else its plain text in the form in which it came."""
    # A copy, because LiteLLM edits messages in place.
    signed = {
        name: deepcopy(value) for name, value in message.private.items() if name not in private.ADAPTER_FIELDS
    }
    items = signed.pop("reasoning_items", ())
    if responses_api:
        # Nothing is stored at the provider, so it could not look up an item that has only an id.
        usable = [item for item in items if item.get("encrypted_content")]
        return {"reasoning_items": usable, "phase": message.private.get(private.PHASE)}
    if signed or items or any(call.private for call in message.calls) or not message.reasoning:
        return signed
    match form := message.private.get(private.REASONING_FORM):
        case None:
            return {"reasoning_content": message.reasoning}
        case private.IN_REASONING_FIELD:
            return {"reasoning": message.reasoning}
        case _ if form in thinking.TAGS and message.calls:  # These models need it to go on after a tool.
            return {"content": f"{form}\n{message.reasoning}\n{thinking.TAGS[form]}\n\n{message.text}"}
    return {}


def _in_original_order(reply: Json, positions: list[list[int]]) -> Iterator[Json]:
    """A reply whose reasoning was interleaved with its text and calls, as one message for each block.

    LiteLLM puts all of a message's reasoning first, but it joins neighbouring replies in their order.
    """
    field = "thinking_blocks" if "thinking_blocks" in reply else "reasoning_items"
    blocks, text, calls = reply.get(field, []), reply["content"] or "", reply.get("tool_calls", [])
    if len(blocks) != len(positions):
        yield reply
        return
    bounds = pairwise([[0, 0], *positions, [len(text), len(calls)]])
    for reasoning, (start, end) in zip([[], *([block] for block in blocks)], bounds, strict=True):
        words, made_calls = text[start[0] : end[0]], calls[start[1] : end[1]]
        if reasoning or words.strip() or made_calls:
            content = words if words.strip() else None
            yield reply | {field: reasoning, "content": content, "tool_calls": made_calls or None}


def _call(call: AnsweredCall, endpoint: Endpoint, own: bool) -> Json:
    function = {"name": sent_name(call.name, endpoint), "arguments": call.arguments}
    plain = {"id": call.id, "type": "function", "function": function}
    if not own:
        return plain
    signed = {name: deepcopy(value) for name, value in call.private.items()}
    return {**plain, **signed, "id": call.provider_id or call.id}
