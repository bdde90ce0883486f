"""Anthropic's Messages API and prompt cache. A thinking block is signed with all that came before it."""

import hashlib
import json
import re

from tests.support.provider import ProviderStub, pieces, require

ERROR_TYPES = {429: "rate_limit_error", 500: "api_error", 529: "overloaded_error"}
REQUEST_FIELDS = {
    *("model", "anthropic_version", "messages", "system", "tools", "tool_choice", "stream", "max_tokens"),
    *("temperature", "top_p", "top_k", "stop_sequences", "thinking", "output_config", "metadata"),
}
BLOCK_FIELDS = {
    "text": {"text", "cache_control"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
    "image": {"source", "cache_control"},
    "tool_use": {"id", "name", "input", "cache_control"},
    "tool_result": {"tool_use_id", "content", "is_error", "cache_control"},
}

MOST_CACHE_MARKS = 4
CACHE_LOOKBACK = 20  # blocks
SMALLEST_CACHED = 1024  # tokens


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def prompt_of(body):
    """Every block that the model reads, in its order."""
    said = [block for message in body["messages"] for block in blocks_of(message["content"])]
    return [*body.get("tools", []), *blocks_of(body.get("system", [])), *said]


def digest(blocks):
    """Cache marks are no part of the prompt, so they may move between requests."""
    bare = [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks]
    return hashlib.sha256(json.dumps(bare, sort_keys=True).encode()).hexdigest()


def tokens(blocks):
    return sum(len(json.dumps({**block, "cache_control": None})) for block in blocks) // 4


class AnthropicStub(ProviderStub):
    """A reply may also have `redacted`, an opaque block of thinking, or be `parts`: a list of replies."""

    account = "first"

    def __init__(self):
        super().__init__()
        self.cache = set()

    def model_of(self, path, body):
        """On Vertex the model is in the path."""
        return body.get("model") or re.search(r"/models/(.+):streamRawPredict", path)[1]

    def signature(self, before, thinking):
        return "Eq" + digest([{"account": self.account}, *before, {"thinking": thinking}])

    def check(self, body):
        require("max_tokens" in body, "max_tokens: Field required")
        require(set(body) <= REQUEST_FIELDS, f"{set(body) - REQUEST_FIELDS}: Extra inputs are not permitted")
        if budget := body.get("thinking", {}).get("budget_tokens"):
            require(1024 <= budget < body["max_tokens"], "`max_tokens` must be greater than the budget.")
        self.check_names([tool["name"] for tool in body.get("tools", [])])
        for schema in [tool["input_schema"] for tool in body.get("tools", [])]:
            require(schema.get("type") == "object", "input_schema.type: Input should be 'object'")
            require(not {"oneOf", "allOf", "anyOf"} & set(schema), "input_schema: a combinator at the top")
        require(body["messages"][0]["role"] == body["messages"][-1]["role"] == "user", "Not a user's turn.")
        prompt = prompt_of(body)
        marks = sum("cache_control" in block for block in prompt)
        require(marks <= MOST_CACHE_MARKS, "A maximum of 4 blocks with cache_control may be provided.")
        for place, block in list(enumerate(prompt))[len(body.get("tools", [])) :]:
            self.check_block(body, block, prompt[:place])
        waiting = []
        for place, message in enumerate(body["messages"]):
            blocks = blocks_of(message["content"])
            require(blocks, f"messages.{place}: all messages must have non-empty content")
            answered = [block.get("tool_use_id") for block in blocks]
            require(answered[: len(waiting)] == waiting, "`tool_use` ids were found without `tool_result`")
            require(not any(answered[len(waiting) :]), "unexpected `tool_use_id` found in `tool_result`")
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        self.check_tool_loop(body)

    def check_block(self, body, block, before):
        kind = block["type"]
        require(set(block) - {"type"} <= BLOCK_FIELDS[kind], f"{list(block)}: Extra inputs are not permitted")
        if kind == "text":
            require(block["text"].strip(), "text content blocks must contain non-whitespace text")
        elif kind == "thinking":
            signature = self.signature(before, block["thinking"])
            require(block.get("signature") == signature, "Invalid `signature` in `thinking` block.")
        elif kind == "tool_use":
            require(body.get("tools"), "Requests with `tool_use` blocks must define `tools`.")
            require(re.fullmatch(r"[A-Za-z0-9_-]+", block["id"]), "tool_use.id: String should match pattern")
            require(all(each.get("id") != block["id"] for each in before), "`tool_use` ids must be unique")

    def check_tool_loop(self, body):
        """With a thinking budget, the reply that is being continued must open with thinking."""
        continues = blocks_of(body["messages"][-1]["content"])[0]["type"] == "tool_result"
        if continues and body.get("thinking", {}).get("type") == "enabled":
            opening = blocks_of(body["messages"][-2]["content"])[0]["type"]
            require(opening.endswith("thinking"), f"Expected `thinking`, but found `{opening}`.")

    def error(self, message, status):
        kind = ERROR_TYPES.get(status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def usage(self, body, reply):
        """The cache is written at each mark, and read from the longest entry that is near enough to one."""
        prompt = prompt_of(body)
        ends = [n for n, block in enumerate(prompt, 1) if "cache_control" in block]
        ends = [end for end in ends if tokens(prompt[:end]) >= SMALLEST_CACHED]
        if "usage" in reply or not ends:
            return reply.get("usage", {"input_tokens": 10, "output_tokens": 5})
        near = {n for end in ends for n in range(max(1, end - CACHE_LOOKBACK + 1), end + 1)}
        read = max((tokens(prompt[:n]) for n in near if digest(prompt[:n]) in self.cache), default=0)
        self.cache |= {digest(prompt[:end]) for end in ends}
        marked = tokens(prompt[: ends[-1]])
        cache = {"cache_read_input_tokens": read, "cache_creation_input_tokens": marked - read}
        return {"input_tokens": tokens(prompt) - marked, "output_tokens": 5, **cache}

    def stop_reason(self, reply):
        has_calls = any(part.get("tool_calls") for part in reply.get("parts", [reply]))
        reason = reply.get("finish_reason", "tool_use" if has_calls else "end_turn")
        return {"length": "max_tokens"}.get(reason, reason)

    def blocks(self, body, reply):
        """The reply's content, as whole blocks."""
        made = []
        for part in reply.get("parts", [reply]):
            if (thought := part.get("reasoning")) is not None:
                signature = self.signature([*prompt_of(body), *made], thought)
                made.append({"type": "thinking", "thinking": thought, "signature": signature})
            if "redacted" in part:
                made.append({"type": "redacted_thinking", "data": part["redacted"]})
            if text := part.get("text"):
                made.append({"type": "text", "text": text})
            for call in part.get("tool_calls", []):
                use = {"id": self.fresh("toolu_"), "name": call["name"], "input": call.get("arguments", {})}
                made.append({"type": "tool_use", **use})
        return made

    def events(self, body, reply):
        usage = self.usage(body, reply)
        message = {"id": self.fresh("msg_"), "type": "message", "role": "assistant", "content": []}
        message |= {"model": body.get("model", "claude"), "usage": {**usage, "output_tokens": 1}}
        content = [{"type": "message_start", "message": message}, {"type": "ping"}]
        for index, block in enumerate(self.blocks(body, reply)):
            blank, deltas = streamed(block, reply.get("chunks", 4))
            content += [
                {"type": "content_block_start", "index": index, "content_block": block | blank},
                *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
                {"type": "content_block_stop", "index": index},
            ]
        stop = {"stop_reason": self.stop_reason(reply)}
        return content, [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]

    def frame(self, event):
        return f"event: {event['type']}\n".encode() + super().frame(event)


def streamed(block, chunks=4):
    """What a block lacks when it starts, and the deltas that fill it."""
    match block:
        case {"type": "thinking", "thinking": thought, "signature": signature}:
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(thought)]
            signed = {"type": "signature_delta", "signature": signature}
            return {"thinking": "", "signature": ""}, [*deltas, signed]
        case {"type": "text", "text": text}:
            return {"text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(text, chunks)]
        case {"type": "tool_use", "input": arguments}:
            parts = ["", *(pieces(json.dumps(arguments)) if arguments else [])]
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in parts]
    return {}, []
