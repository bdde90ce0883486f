"""Gemini's streamGenerateContent, with the rules of Gemini 3 for thought signatures."""

import base64
import re

from tests.support.provider import ProviderStub, pieces, require, subschemas

# Google documents this signature for calls that another model made.
SKIP = base64.b64encode(b"skip_thought_signature_validator").decode()

# `parameters` takes this part of OpenAPI's schemas; `parametersJsonSchema` takes JSON Schema.
SCHEMA_FIELDS = {
    *("type", "format", "title", "description", "nullable", "enum", "example", "default", "anyOf"),
    *("items", "minItems", "maxItems", "minLength", "maxLength", "pattern", "minimum", "maximum"),
    *("properties", "required", "propertyOrdering", "minProperties", "maxProperties"),
}
PART_FIELDS = {"inlineData", "text", "thought", "thoughtSignature", "functionCall", "functionResponse"}


def camel(fields):
    """The API takes each field's name in either case."""
    return {re.sub("_(.)", lambda letter: letter[1].upper(), name): value for name, value in fields.items()}


def declarations(body):
    return [camel(each) for tool in body.get("tools", []) for each in camel(tool)["functionDeclarations"]]


def check_declaration(function):
    require(re.fullmatch(r"[A-Za-z_][\w.:-]{0,63}", function["name"]), "Invalid function name.")
    require(not {"parameters", "parametersJsonSchema"} <= set(function), "Give one schema, not both.")
    require(
        function.get("parametersJsonSchema", {"type": "object"}).get("type") == "object", "Not an object."
    )
    for node in subschemas(function.get("parameters")):
        require(set(node) <= SCHEMA_FIELDS, f"Unknown name {set(node) - SCHEMA_FIELDS}: Cannot find field.")
        require(isinstance(node.get("type", ""), str), "type: Proto field is not repeating")
        kind = node.get("type", "").lower()
        require(kind != "object" or node.get("properties"), "properties: should be non-empty for OBJECT type")
        require(kind != "array" or node.get("items"), "items: missing field.")
        require(all(isinstance(value, str) and value for value in node.get("enum", [])), "Invalid enum.")
        require(set(node.get("required", [])) <= set(node.get("properties", {})), "property is not defined")


class GeminiStub(ProviderStub):
    def __init__(self):
        super().__init__()
        self.signatures = set()

    def model_of(self, path, body):
        return re.search(r"/models/(.+):streamGenerateContent", path)[1]

    def check(self, body):
        for function in declarations(body):
            check_declaration(function)
        waiting, unsigned = [], False
        for content in body["contents"]:
            parts = [camel(part) for part in content["parts"]]
            require(parts, "contents.parts must not be empty.")
            for part in parts:
                require(set(part) <= PART_FIELDS, f"Unknown name among {list(part)}.")
                require(
                    part.get("thoughtSignature", SKIP) in {SKIP, *self.signatures}, "Corrupted signature."
                )
            answered = [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]
            require(answered == waiting, "Function responses must match the calls of the turn before.")
            calls = [part for part in parts if "functionCall" in part]
            waiting = [part["functionCall"]["name"] for part in calls]
            if content.get("role") == "user" and not answered:
                unsigned = False  # Only the current turn is validated.
            unsigned = unsigned or bool(calls and "thoughtSignature" not in calls[0])
        require(not unsigned, "Function call is missing a thought_signature in functionCall parts.")
        require(body["contents"][-1].get("role") != "model", "The request must not end with a model turn.")

    def error(self, message, status):
        name = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}.get(
            status, "INTERNAL"
        )
        return {"error": {"code": status, "message": message, "status": name}}

    def events(self, body, reply):
        def chunk(parts, **fields):
            return {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0, **fields}]}

        signed = {"thoughtSignature": base64.b64encode(self.fresh("a long thought " * 9).encode()).decode()}
        self.signatures.add(signed["thoughtSignature"])
        content = [chunk([{"text": p, "thought": True}]) for p in pieces(reply.get("reasoning", ""))]
        content += [
            chunk([{"text": piece}]) for piece in pieces(reply.get("text", ""), reply.get("chunks", 4))
        ]
        # The signature is on the first call of a reply, or else on its last part.
        for call in reply.get("tool_calls", []):
            made = {"name": call["name"], "args": call.get("arguments", {})}
            content.append(chunk([{"functionCall": made, **signed}]))
            signed = {}
        reason = reply.get("finish_reason", "STOP")
        last = chunk([{"text": "", **signed}], finishReason={"length": "MAX_TOKENS"}.get(reason, reason))
        if reason not in ("STOP", "length"):  # A reply that is stopped ends without content.
            del last["candidates"][0]["content"]
        last["usageMetadata"] = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
        last["usageMetadata"] |= reply.get("usage", {})
        return content, [last]
