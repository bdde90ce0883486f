"""Anthropic's Messages API. A thinking block is signed together with all that came before it."""

import hashlib
import json
import re

from tests.support.provider import ProviderStub, pieces, require

ERROR_TYPES = {429: "rate_limit_error", 500: "api_error", 529: "overloaded_error"}
FIELDS = {
    "text": {"text"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
    "tool_use": {"id", "name", "input"},
    "tool_result": {"tool_use_id", "content", "is_error"},
}


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class AnthropicStub(ProviderStub):
    """A reply may also have `redacted`: an opaque block of thinking."""

    account = "first"

    def signature(self, body, place, thinking):
        signed = [self.account, body.get("system"), body.get("tools"), body["messages"][:place], thinking]
        return "Eq" + hashlib.sha256(json.dumps(signed).encode()).hexdigest()

    def check(self, body):
        require("max_tokens" in body, "max_tokens: Field required")
        self.check_names([tool["name"] for tool in body.get("tools", [])])
        for schema in [tool["input_schema"] for tool in body.get("tools", [])]:
            require(schema.get("type") == "object", "input_schema.type: Input should be 'object'")
            require(not {"oneOf", "allOf", "anyOf"} & set(schema), "input_schema: a combinator at the top")
        require(body["messages"][0]["role"] == body["messages"][-1]["role"] == "user", "Not a user's turn.")
        waiting = []
        for place, message in enumerate(body["messages"]):
            blocks = blocks_of(message)
            require(blocks, f"messages.{place}: all messages must have non-empty content")
            for block in blocks:
                self.check_block(body, place, block)
            answered = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
            require(answered == waiting, "`tool_use` ids were found without `tool_result` blocks after")
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        self.check_tool_loop(body)

    def check_block(self, body, place, block):
        kind = block["type"]
        require(set(block) - {"type"} <= FIELDS[kind], f"{list(block)}: Extra inputs are not permitted")
        if kind == "text":
            require(block["text"].strip(), "text content blocks must contain non-whitespace text")
        elif kind == "thinking":
            require(
                block.get("signature") == self.signature(body, place, block["thinking"]),
                f"messages.{place}.content.0: Invalid `signature` in `thinking` block.",
            )
        elif kind == "tool_use":
            require(body.get("tools"), "Requests with `tool_use` blocks must define `tools`.")
            require(re.fullmatch(r"[A-Za-z0-9_-]+", block["id"]), "tool_use.id: String should match pattern")

    def check_tool_loop(self, body):
        """With a thinking budget, the reply that is being continued must open with thinking."""
        continues = blocks_of(body["messages"][-1])[0]["type"] == "tool_result"
        if continues and body.get("thinking", {}).get("type") == "enabled":
            opening = blocks_of(body["messages"][-2])[0]["type"]
            require(opening.endswith("thinking"), f"Expected `thinking`, but found `{opening}`.")

    def error(self, message, status):
        kind = ERROR_TYPES.get(status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def events(self, body, reply):
        usage = reply.get("usage", {"input_tokens": 10, "output_tokens": 5})
        message = {"id": self.fresh("msg_"), "type": "message", "role": "assistant", "content": []}
        message |= {"model": body["model"], "usage": {**usage, "output_tokens": 1}}
        content = [{"type": "message_start", "message": message}, {"type": "ping"}]
        for index, (block, deltas) in enumerate(self.blocks(body, reply)):
            content += [
                {"type": "content_block_start", "index": index, "content_block": block},
                *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
                {"type": "content_block_stop", "index": index},
            ]
        reason = reply.get("finish_reason", "tool_use" if reply.get("tool_calls") else "end_turn")
        stop = {"stop_reason": {"length": "max_tokens"}.get(reason, reason)}
        return content, [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]

    def blocks(self, body, reply):
        if (thought := reply.get("reasoning")) is not None:
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(thought)]
            signed = {
                "type": "signature_delta",
                "signature": self.signature(body, len(body["messages"]), thought),
            }
            yield {"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signed]
        if "redacted" in reply:
            yield {"type": "redacted_thinking", "data": reply["redacted"]}, []
        if text := reply.get("text"):
            yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in pieces(text)]
        for call in reply.get("tool_calls", []):
            arguments = ["", *(pieces(json.dumps(call["arguments"])) if call.get("arguments") else [])]
            block = {"type": "tool_use", "id": self.fresh("toolu_"), "name": call["name"], "input": {}}
            yield block, [{"type": "input_json_delta", "partial_json": piece} for piece in arguments]

    def frame(self, event):
        return f"event: {event['type']}\n{super().frame(event)}"
