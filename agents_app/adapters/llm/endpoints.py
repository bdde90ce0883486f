"""The endpoint of a model call: its address, key, parameters, price and time-out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from agents_app.adapters.llm.providers import HOSTED, Provider
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import ToolError

DEFAULT_TIMEOUT = 300  # Reasoning models can think for minutes before they send anything.

# Given no key, LiteLLM would take one from the environment, whatever the address.
NO_KEY = "no-key"
# LiteLLM takes such a key for the name of a secret on this machine, and would send that.
VARIABLE_PREFIXES = ("os.environ/", "oidc/")


class UnusableModel(Exception):
    """A model cannot be called. The message is for the user."""


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


@dataclass(frozen=True, slots=True)
class Endpoint:
    model: str  # a LiteLLM model string
    address: str = ""  # with neither an address nor a key, LiteLLM finds both in the environment
    key: str = field(default="", repr=False)
    parameters: Mapping[str, Any] = field(default_factory=dict)
    price: Price | None = None
    timeout: float = DEFAULT_TIMEOUT  # seconds of silence
    rules: AddressRules | None = None  # for an address that was typed in a browser

    async def check_address(self) -> None:
        """Raise UnusableModel if `rules` forbid the address.

        LiteLLM resolves the host again, so the address is not pinned.
        """
        if self.rules:
            try:
                await self.rules.addresses_of(urlsplit(self.address).hostname or "")
            except ToolError as error:
                raise UnusableModel(str(error)) from None

    @property
    def route(self) -> str:
        return self.model.partition("/")[0]

    @property
    def is_native_claude(self) -> bool:
        """Whether the model is Claude, called in Anthropic's or Bedrock's own format."""
        on_a_cloud = self.route in ("bedrock", "vertex_ai", "azure_ai") and "claude" in self.model.lower()
        return self.route == "anthropic" or on_a_cloud

    @property
    def is_claude(self) -> bool:
        return self.is_native_claude or (self.route == "openrouter" and "claude" in self.model.lower())

    @property
    def host(self) -> str:
        return urlsplit(self.address).netloc.rpartition("@")[2]

    @property
    def label(self) -> str:
        """The name of the endpoint in messages."""
        return self.host or self.route

    @property
    def provider(self) -> str:
        """The key under which private fields are kept. Two servers with one format are two providers."""
        return f"{self.route}@{self.host}" if self.host else self.route


def at_provider(provider: Provider, model: str, address: str = "", key: str = "") -> Endpoint:
    """The endpoint of a model at a preset provider. Raises UnusableModel.

    A key from the environment goes only to the address that the environment or the preset gives.
    """
    if key.startswith(VARIABLE_PREFIXES):
        raise UnusableModel("A key cannot name a variable. Enter the key itself.")
    if not (address or key):
        address, key = provider.environment_address, provider.environment_key
        if provider.key_variables and not (address or key):
            variable = provider.key_variables[0]
            raise UnusableModel(
                f"There is no key for {provider.label}. "
                f"Use a connection that has one, from the Models page, or set {variable} and restart."
            )
    return Endpoint(f"{provider.route}/{model}", address or provider.address, key or NO_KEY)


def from_string(model: str) -> Endpoint:
    """The endpoint of a LiteLLM model string. Raises UnusableModel."""
    if not model:
        raise UnusableModel("No model is chosen.")
    if "://" in model:  # Some of LiteLLM's routes would send their key from the environment there.
        raise UnusableModel("A model's name cannot hold an address. Add a connection on the Models page.")
    route, slash, name = model.partition("/")
    if not slash:
        return at_provider(_provider_by_family(model), model)
    if not (route and name):
        raise UnusableModel(f"“{model}” is not a model string, which reads provider/model.")
    return at_provider(HOSTED[route], name) if route in HOSTED else Endpoint(model)


def _provider_by_family(model: str) -> Provider:
    for provider in HOSTED.values():
        if model.startswith(provider.families):
            return provider
    raise UnusableModel(
        f"There is no connection named “{model}”. Add it on the Models page, "
        f"or name a provider and its model, as in {HOSTED['openai'].default_model}."
    )
