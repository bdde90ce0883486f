"""OpenAI's Chat Completions and Responses APIs, and other servers' dialects of the first."""

import json
from itertools import pairwise

from tests.support.provider import ProviderStub, is_json_object, pieces, require, subschemas

COMBINATORS = {"oneOf", "anyOf", "allOf"}
MOST_TOOLS = 128


def check_function(function):
    schema = function["parameters"]
    require(schema.get("type") == "object", "Invalid schema for function: it must have type 'object'.")
    require("properties" in schema, "Invalid schema for function: object schema missing properties.")
    require(not COMBINATORS & set(schema), "Invalid schema for function: a combinator at the top level.")
    for node in subschemas(schema):
        require(node.get("type") != "array" or "items" in node, "Invalid schema: array schema missing items.")
    require(not function.get("strict"), "Invalid schema for function: it does not meet strict mode.")


class ChatStub(ProviderStub):
    """OpenAI's Chat Completions, which refuses fields that it does not know and shows no reasoning."""

    message_fields = frozenset({"role", "content", "name", "tool_calls", "tool_call_id"})

    def check(self, body):
        super().check(body)
        require(len(body.get("tools", [])) <= MOST_TOOLS, "Invalid 'tools': array too long.")
        require("include" not in body, "Unknown parameter: 'include'.")
        for tool in body.get("tools", []):
            check_function(tool["function"])
        for message in body["messages"]:
            require(set(message) <= self.message_fields, f"Unknown parameter among {list(message)}.")
            for call in message.get("tool_calls", []):
                require(set(call) == {"id", "type", "function"}, f"Unknown parameter among {list(call)}.")
                require(len(call["id"]) <= 40, "Invalid 'id': string too long.")

    def deltas(self, reply):
        return super().deltas({**reply, "reasoning": ""})


class DeepSeekStub(ChatStub):
    """Thinking is on by default, and beside tools every reply must come back with its reasoning."""

    message_fields = ChatStub.message_fields | {"reasoning_content"}
    deltas = ProviderStub.deltas

    def check(self, body):
        super().check(body)
        for message in body["messages"]:
            require(
                message["role"] != "assistant" or not body.get("tools") or message.get("reasoning_content"),
                "The `reasoning_content` in the thinking mode must be passed back to the API.",
            )


class ReasoningFieldStub(ChatStub):
    """Groq, Cerebras and Ollama, which call the field `reasoning`. The first two refuse any other."""

    message_fields = ChatStub.message_fields | {"reasoning"}

    def deltas(self, reply):
        for delta in ProviderStub.deltas(self, reply):
            yield {"reasoning": delta["reasoning_content"]} if "reasoning_content" in delta else delta


class MistralStub(ChatStub):
    def check(self, body):
        super().check(body)
        roles = pairwise(message["role"] for message in body["messages"])
        require(("tool", "user") not in roles, "Unexpected role 'user' after role 'tool'")


class ResponsesStub(ProviderStub):
    """The Responses API, where LiteLLM takes OpenAI's newer models when they reason and have tools.

    A reply may have a `phase`, or be `parts`: a list of replies.
    """

    def __init__(self):
        super().__init__()
        self.encrypted = {}

    def check(self, body):
        self.check_names([tool["name"] for tool in body.get("tools", [])])
        require(body.get("store") is False, "The provider would keep this conversation.")
        for tool in body.get("tools", []):
            check_function(tool)
            require(tool.get("strict") is False, "Strict mode, the default, makes every argument required.")
        waiting = set()
        for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
            if item.get("type") == "reasoning":
                known = self.encrypted.get(item["id"], "unknown")
                require(
                    known == item.get("encrypted_content"), "The encrypted content could not be verified."
                )
                require(
                    following.get("type") in ("function_call", "reasoning")
                    or following.get("role") == "assistant",
                    "An item of type 'reasoning' was provided without its required following item.",
                )
            elif item.get("type") == "function_call":
                require(len(item["call_id"]) <= 64, "Invalid 'call_id': string too long.")
                require(is_json_object(item["arguments"]), "Arguments are not a JSON object.")
                waiting.add(item["call_id"])
            elif item.get("type") == "function_call_output":
                require(item["call_id"] in waiting, "No tool call found for function call output.")
                waiting.remove(item["call_id"])
        require(not waiting, f"No tool output found for function calls {waiting}.")

    def events(self, body, reply):
        response = {"id": self.fresh("resp_"), "object": "response", "created_at": 1, "model": body["model"]}
        response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        content = [{"type": "response.created", "response": {**response, "output": []}}]
        output = []
        items = [item for part in reply.get("parts", [reply]) for item in self.items(body, part)]
        for index, (item, blank, kind, text) in enumerate(items):
            place = {"output_index": index, "item_id": item["id"], "content_index": 0, "summary_index": 0}
            place["logprobs"] = []
            content += [
                {"type": "response.output_item.added", "output_index": index, "item": {**item, **blank}},
                *({"type": f"response.{kind}.delta", **place, "delta": piece} for piece in pieces(text)),
                {"type": "response.output_item.done", "output_index": index, "item": item},
            ]
            output.append(item)
        usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
        usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
        usage["output_tokens_details"] = {"reasoning_tokens": 0}
        response |= {"output": output, "usage": usage | reply.get("usage", {})}
        response["status"] = "completed"
        if reply.get("finish_reason") == "length":
            response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        content.append({"type": f"response.{response['status']}", "response": response})
        numbered = [{**event, "sequence_number": number} for number, event in enumerate(content)]
        return numbered[:-1], numbered[-1:]

    def items(self, body, reply):
        """Each output item, what it lacks at first, and the kind and the text of its deltas."""
        if thought := reply.get("reasoning"):
            item = {"type": "reasoning", "id": self.fresh("rs_"), "encrypted_content": self.fresh("gAAAA")}
            item["summary"] = [{"type": "summary_text", "text": thought}]
            self.encrypted[item["id"]] = item["encrypted_content"]
            if "reasoning.encrypted_content" not in body.get("include", []):
                del item["encrypted_content"]
            yield item, {"summary": [], "encrypted_content": None}, "reasoning_summary_text", thought
        if text := reply.get("text"):
            item = {"type": "message", "id": self.fresh("msg_"), "role": "assistant", "status": "completed"}
            item["content"] = [{"type": "output_text", "text": text, "annotations": []}]
            item["phase"] = reply.get("phase")
            yield item, {"content": []}, "output_text", text
        for call in reply.get("tool_calls", []):
            item = {"type": "function_call", "id": self.fresh("fc_"), "call_id": self.fresh("call_")}
            item |= {"name": call["name"], "arguments": json.dumps(call.get("arguments", {}))}
            yield item, {"arguments": ""}, "function_call_arguments", item["arguments"]

    def frame(self, event):
        return f"event: {event.get('type', 'error')}\n".encode() + super().frame(event)
