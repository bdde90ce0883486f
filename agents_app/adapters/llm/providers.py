"""The providers that have a preset. A model string reaches the many others that LiteLLM knows."""

from dataclasses import dataclass

from agents_app.adapters.environment import getenv


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    label: str
    route: str  # LiteLLM's prefix for its wire format
    summary: str
    address: str = ""
    # The first is the default. Named versions get retired, so these are Gemini's or LiteLLM's aliases.
    models: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()  # if empty, no key is ever read from the environment
    address_variables: tuple[str, ...] = ()
    families: tuple[str, ...] = ()  # prefixes of its models' names, for strings with no provider

    @property
    def key_variable(self) -> str:
        """The first of `key_variables` that is set, or ""."""
        return next((name for name in self.key_variables if getenv(name)), "")

    @property
    def environment_key(self) -> str:
        return getenv(self.key_variable)

    @property
    def environment_address(self) -> str:
        return next(filter(None, map(getenv, self.address_variables)), "")

    @property
    def default_model(self) -> str:
        return f"{self.route}/{self.models[0]}"


PROVIDERS = {
    provider.name: provider
    for provider in [
        Provider(
            "openai",
            "OpenAI",
            route="openai",
            summary="GPT models",
            address="https://api.openai.com/v1",
            models=("gpt-mini-latest", "gpt-luna-latest", "gpt-terra-latest", "gpt-sol-latest"),
            key_variables=("OPENAI_API_KEY",),
            address_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
            families=("gpt-", "o1", "o3", "o4"),
        ),
        Provider(
            "anthropic",
            "Anthropic",
            route="anthropic",
            summary="Claude models",
            address="https://api.anthropic.com",
            models=("claude-sonnet-latest", "claude-haiku-latest", "claude-opus-latest"),
            key_variables=("ANTHROPIC_API_KEY",),
            address_variables=("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
            families=("claude-",),
        ),
        Provider(
            "gemini",
            "Gemini",
            route="gemini",
            summary="With a key from Google AI Studio",
            address="https://generativelanguage.googleapis.com/v1beta",
            models=("gemini-flash-latest", "gemini-flash-lite-latest", "gemini-pro-latest"),
            key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
            address_variables=("GEMINI_API_BASE",),
            families=("gemini-",),
        ),
        Provider(
            "deepseek",
            "DeepSeek",
            route="deepseek",
            summary="Flash and Pro",
            address="https://api.deepseek.com",
            models=("deepseek-flash-latest", "deepseek-pro-latest"),
            key_variables=("DEEPSEEK_API_KEY",),
            address_variables=("DEEPSEEK_API_BASE",),
            families=("deepseek-",),
        ),
        Provider(
            "openrouter",
            "OpenRouter",
            route="openrouter",
            summary="Many makers’ models with one key",
            address="https://openrouter.ai/api/v1",
            models=("openrouter/auto",),
            key_variables=("OPENROUTER_API_KEY", "OR_API_KEY"),
            address_variables=("OPENROUTER_API_BASE",),
        ),
        # LiteLLM's own route to Ollama asks the server about the model in a blocking call.
        Provider(
            "ollama",
            "Ollama",
            route="openai",
            summary="Models on your own machine",
            address="http://localhost:11434/v1",
        ),
        Provider("compatible", "OpenAI-compatible", route="openai", summary="vLLM, llama.cpp, any gateway"),
    ]
}

# The providers that need only a key in the environment.
HOSTED = {name: provider for name, provider in PROVIDERS.items() if provider.key_variables}
