"""Which address and key a model's name leads to, and whether the presets work."""

import pytest

from agents_app.adapters.llm import probe
from agents_app.adapters.llm.endpoints import UnusableModel, at_provider, from_string
from agents_app.adapters.llm.providers import HOSTED, PROVIDERS
from tests.support.provider_formats import KEY, capable
from tests.support.teams import DONE

PRICED = [(name, model) for name in HOSTED if name != "openrouter" for model in HOSTED[name].models]


def received(stub):
    (headers,) = [each for sent in stub.headers.values() for each in sent]
    return str(headers)


@pytest.mark.parametrize(("name", "model"), PRICED)
def test_each_suggested_model_has_a_price(name, model, open_wire, ask):
    stub = open_wire(name).stub
    stub.scripts["*"] = [DONE]
    reply = ask(at_provider(PROVIDERS[name], model, stub.url, KEY), tools=())
    (sent,) = stub.requests
    assert sent.endswith("-latest") == (name == "gemini")  # The others are LiteLLM's own aliases.
    assert reply.usage.cost > 0


def test_openrouter_is_sent_its_own_name_for_a_model_and_says_what_it_cost(open_wire, ask):
    stub, provider = open_wire("compatible").stub, PROVIDERS["openrouter"]
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15, "cost": 0.25}
    stub.scripts["openrouter/auto"] = [{**DONE, "usage": usage}]
    assert ask(at_provider(provider, provider.models[0], stub.url, KEY)).usage.cost == 0.25


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini", "deepseek"])
def test_a_model_string_uses_the_providers_variables(name, open_wire, ask, monkeypatch):
    wire, provider = open_wire(name).script(DONE), PROVIDERS[name]
    monkeypatch.setenv(provider.key_variables[0], f" {KEY}\r")
    monkeypatch.setenv(provider.address_variables[0], wire.stub.url)
    assert ask(from_string(wire.endpoint.model)).text == "Done."
    assert KEY in received(wire.stub)


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_key_from_the_environment_never_goes_to_a_typed_address(name, open_wire, ask, monkeypatch):
    for variable in ["ANTHROPIC_AUTH_TOKEN", *(v for each in HOSTED.values() for v in each.key_variables)]:
        monkeypatch.setenv(variable, KEY)
    stub = open_wire(name if name in ("anthropic", "gemini") else "compatible").stub
    ask(at_provider(PROVIDERS[name], "any", stub.url))
    assert KEY not in received(stub)


def test_a_typed_key_never_goes_to_the_environments_address(monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", "http://gateway.test/v1")
    assert at_provider(PROVIDERS["openai"], "any", key=KEY).address == PROVIDERS["openai"].address


def test_a_key_cannot_name_a_variable():
    with pytest.raises(UnusableModel, match="cannot name a variable"):
        at_provider(PROVIDERS["compatible"], "any", "http://gateway.test", "os.environ/HOME")


def test_a_name_without_a_provider_is_known_by_its_family(monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    assert from_string("gemini-flash-latest").model == "gemini/gemini-flash-latest"


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("", "No model is chosen"),
        ("fast", "no connection named “fast”"),
        ("openai/", "reads provider/model"),
        ("anthropic/claude-sonnet-latest", "set ANTHROPIC_API_KEY"),
        ("huggingface/https://gateway.test", "cannot hold an address"),
    ],
)
def test_a_name_that_leads_nowhere_says_why(model, words):
    with pytest.raises(UnusableModel, match=words):
        from_string(model)


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini", "deepseek"])
def test_each_presets_first_model_passes_the_connection_test(name, open_wire, loop):
    stub, provider = open_wire(name).stub, PROVIDERS[name]
    stub.scripts["*"] = capable
    report = loop.run_until_complete(probe.run(at_provider(provider, provider.models[0], stub.url, KEY)))
    assert (report.problem, stub.faults) == ("", {})
