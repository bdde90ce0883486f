"""Each wire format, with a stub of it and a model that LiteLLM sends there."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass
from unittest.mock import patch

from agents_app.adapters.llm import library, streams
from agents_app.adapters.llm.endpoints import Endpoint
from tests.support.provider import ProviderStub
from tests.support.provider_anthropic import AnthropicStub
from tests.support.provider_bedrock import BedrockStub
from tests.support.provider_gemini import GeminiStub
from tests.support.provider_openai import (
    ChatStub,
    DeepSeekStub,
    MistralStub,
    ReasoningFieldStub,
    ResponsesStub,
)
from tests.support.teams import say, use

KEY = "sk-stub-0123456789"

FORMATS = {
    "openai": (ChatStub, "openai/gpt-4o-mini", {}),
    "responses": (ResponsesStub, "openai/gpt-5.4-mini", {"reasoning_effort": "low"}),
    "anthropic": (AnthropicStub, "anthropic/claude-sonnet-4-5", {"reasoning_effort": "low"}),
    "gemini": (GeminiStub, "gemini/gemini-3-flash-preview", {}),
    "deepseek": (DeepSeekStub, "deepseek/deepseek-reasoner", {}),
    "compatible": (ProviderStub, "openai/house-model", {}),
}
# These have tests of their own, where the formats above all run every test.
DIALECTS = {
    "bedrock": (
        BedrockStub,
        "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        {"reasoning_effort": "low"},
    ),
    "vertex_claude": (AnthropicStub, "vertex_ai/claude-sonnet-4-5", {"reasoning_effort": "low"}),
    "vertex_gemini": (GeminiStub, "vertex_ai/gemini-3-flash-preview", {}),
    "azure": (ResponsesStub, "azure/gpt-5.4-mini", {"reasoning_effort": "low"}),
    "openrouter": (ProviderStub, "openrouter/anthropic/claude-sonnet-4.5", {}),
    "ollama": (ReasoningFieldStub, "openai/qwen3", {}),
    "groq": (ReasoningFieldStub, "groq/openai/gpt-oss-120b", {}),
    "mistral": (MistralStub, "openai/devstral", {}),
}


@dataclass
class Wire:
    """One model at a running stub."""

    stub: ProviderStub
    endpoint: Endpoint

    @property
    def model(self):
        return self.endpoint.model.partition("/")[2]

    @property
    def requests(self):
        return self.stub.requests[self.model]

    def script(self, *replies):
        self.stub.scripts[self.model] = list(replies)
        return self


@contextmanager
def only_litellm():
    """Send every event of a stream through LiteLLM, after the same repairs."""
    with (
        patch.object(library, "can_price", lambda _: False),
        patch.object(streams.Stream, "_takes", lambda *_: False),
        patch.object(streams, "_is_blank", lambda _: False),
    ):
        yield


def capable(body):
    """The script of a model that passes a connection's test, in any wire format."""
    code = re.search(r'code\\?": \\?"(\d{4})', json.dumps(body))
    reply = say(f"It is {code[1]}.") if code else use("get_locker_code", locker="B7")
    return {**reply, "reasoning": "Let me see."}
