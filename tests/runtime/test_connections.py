import pytest
from asgiref.sync import async_to_sync

from agents_app.engine.effects import ModelRequest, ModelTraits, UserMessage
from agents_app.engine.team.checks import check
from agents_app.models import Connection, secrets
from agents_app.runtime.connections import Models, check_model, model_choices
from tests.support.teams import agent, team

pytestmark = pytest.mark.django_db


def connect(name, **fields):
    defaults = {"provider": "compatible", "model": "house-model", "address": "http://models.test/v1"}
    return Connection.objects.create(name=name, **defaults | fields)


def load(model):
    return Models.load(check(team(agent("boss"), model=model)).valid_spec())


def test_the_engine_learns_context_sizes_and_the_chain_of_fallbacks():
    connect("main", context_size=8000, fallback=connect("spare", fallback=connect("last")))
    traits = load("main").traits
    assert (traits["main"], traits["spare"]) == (ModelTraits(8000, "spare"), ModelTraits(None, "last"))


def test_a_team_on_model_strings_costs_no_query(django_assert_num_queries):
    with django_assert_num_queries(0):
        load("openai/gpt-mini-latest")


def test_a_connection_that_is_gone_is_a_failure_and_not_an_exception():
    request = ModelRequest("boss", "gone", "", (UserMessage("Hello.", 1),), ())
    failure = async_to_sync(load("gone").call)(request, lambda *progress: None)
    assert failure.kind == "permanent"
    assert "no connection named “gone”" in failure.reason


def test_a_key_is_useless_once_the_address_is_changed_behind_the_forms_back():
    connect("main", sealed_key=secrets.seal("sk-1", "http://models.test"))
    assert check_model("main") is None
    Connection.objects.update(address="http://other.test/v1")
    assert "belongs to another address" in check_model("main")


def test_a_model_that_cannot_run_is_known_beforehand():
    connect("claude", provider="anthropic", address="")
    assert "no key for Anthropic" in check_model("claude")
    assert check_model("scripted/nothing")
    assert check_model("scripted/travel-planner") is None


def test_connections_and_keys_in_the_environment_are_offered(monkeypatch):
    connect("main")
    monkeypatch.setenv("GEMINI_API_KEY", "a-key")
    assert [value for value, _ in model_choices()] == ["main", "gemini/gemini-flash-latest"]
