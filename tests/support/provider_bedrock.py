"""Claude behind Bedrock's ConverseStream. Requests and events must fit botocore's description of that API."""

import json
import re
import struct
from functools import cache
from itertools import pairwise
from urllib.parse import unquote
from zlib import crc32

from botocore.session import Session
from botocore.validate import ParamValidator

from tests.support.provider import require
from tests.support.provider_anthropic import AnthropicStub, streamed


@cache
def operation():
    return Session().get_service_model("bedrock-runtime").operation_model("ConverseStream")


def misfit(value, shape):
    return ParamValidator().validate(value, shape).generate_report()


def as_anthropic_blocks(content):
    blocks = []
    for block in content:
        match block:
            case {"cachePoint": _}:
                blocks[-1]["cache_control"] = {"type": "ephemeral"}
            case {"text": text}:
                blocks.append({"type": "text", "text": text})
            case {"reasoningContent": {"reasoningText": {"text": text, **signed}}}:
                blocks.append({"type": "thinking", "thinking": text, **signed})
            case {"toolUse": {"toolUseId": call_id, **use}}:
                blocks.append({"type": "tool_use", "id": call_id, **use})
            case {"toolResult": {"toolUseId": call_id, "content": result}}:
                blocks.append({"type": "tool_result", "tool_use_id": call_id, "content": result})
    return blocks


def as_anthropic(body):
    """The request that Bedrock makes of Claude."""
    specs = [tool["toolSpec"] for tool in body.get("toolConfig", {}).get("tools", [])]
    return {
        "max_tokens": body.get("inferenceConfig", {}).get("maxTokens", 64_000),
        "thinking": body.get("additionalModelRequestFields", {}).get("thinking", {}),
        "tools": [{"name": spec["name"], "input_schema": spec["inputSchema"]["json"]} for spec in specs],
        "system": as_anthropic_blocks(body.get("system", [])),
        "messages": [each | {"content": as_anthropic_blocks(each["content"])} for each in body["messages"]],
    }


def as_bedrock_delta(delta):
    match delta:
        case {"thinking": text}:
            return {"reasoningContent": {"text": text}}
        case {"signature": signature}:
            return {"reasoningContent": {"signature": signature}}
        case {"partial_json": piece}:
            return {"toolUse": {"input": piece}}
    return {"text": delta["text"]}


class BedrockStub(AnthropicStub):
    stream_type = "application/vnd.amazon.eventstream"

    def model_of(self, path, body):
        return unquote(re.search(r"/model/(.+)/converse-stream", path)[1])

    def check(self, body):
        report = misfit({"modelId": "any", **body}, operation().input_shape)
        require(not report, report)
        roles = [message["role"] for message in body["messages"]]
        require(all(one != other for one, other in pairwise(roles)), "A conversation must alternate.")
        super().check(as_anthropic(body))

    def error(self, message, status):
        return {"message": message}

    def events(self, body, reply):
        body, content = as_anthropic(body), [{"messageStart": {"role": "assistant"}}]
        for index, block in enumerate(self.blocks(body, reply)):
            place = {"contentBlockIndex": index}
            if block["type"] == "tool_use":
                start = {"toolUse": {"toolUseId": block["id"], "name": block["name"]}}
                content.append({"contentBlockStart": {**place, "start": start}})
            deltas = map(as_bedrock_delta, streamed(block)[1])
            content += [{"contentBlockDelta": {**place, "delta": delta}} for delta in deltas]
            content.append({"contentBlockStop": place})
        used = self.usage(body, reply)
        usage = {
            "inputTokens": used["input_tokens"],
            "outputTokens": used["output_tokens"],
            "cacheReadInputTokens": used.get("cache_read_input_tokens", 0),
            "cacheWriteInputTokens": used.get("cache_creation_input_tokens", 0),
            "totalTokens": sum(used.values()),
        }
        stop = {"messageStop": {"stopReason": self.stop_reason(reply)}}
        return content, [stop, {"metadata": {"usage": usage, "metrics": {"latencyMs": 1}}}]

    def frame(self, event):
        """One message of AWS's binary event stream."""
        assert not misfit(event, operation().output_shape.members["stream"])
        ((name, payload),) = event.items()
        kind = "exception" if name.endswith("Exception") else "event"
        fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
        headers = b"".join(
            struct.pack(
                f">B{len(key)}sBH{len(value)}s", len(key), key.encode(), 7, len(value), value.encode()
            )
            for key, value in fields.items()
        )
        data = json.dumps(payload).encode()
        prelude = struct.pack(">II", len(headers) + len(data) + 16, len(headers))
        message = prelude + struct.pack(">I", crc32(prelude)) + headers + data
        return message + struct.pack(">I", crc32(message))
