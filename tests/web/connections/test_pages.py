import pytest

from agents_app.adapters.llm.endpoints import Price
from agents_app.models import Connection
from agents_app.runtime.connections import endpoint_of
from agents_app.runtime.teams import repository
from tests.support.provider import ProviderStub
from tests.support.provider_formats import KEY, capable
from tests.support.teams import agent, team

pytestmark = pytest.mark.django_db

FIELDS = {"name": "house", "model": "house-model", "address": "http://models.test/v1"}


def add(client, provider="compatible", **fields):
    response = client.post(f"/models/new/{provider}/", FIELDS | fields)
    assert response.headers.get("HX-Redirect") == "/models/", response.context["form"].errors
    return Connection.objects.latest("pk")


def change(client, connection, **fields):
    response = client.post(f"/models/{connection.pk}/", FIELDS | fields)
    assert response.status_code == 200, response.context["form"].errors
    connection.refresh_from_db()
    return connection


@pytest.fixture
def stub():
    with ProviderStub() as running:
        running.scripts["house-model"] = capable
        yield running


def test_a_key_is_encrypted_and_appears_on_no_page(client):
    connection = add(client, key=KEY)
    assert endpoint_of(connection).key == KEY
    refused = client.post(f"/models/{connection.pk}/", FIELDS | {"key": KEY, "temperature": 9})
    pages = [client.get("/models/").text, client.get(f"/models/{connection.pk}/").text, refused.text]
    assert not [page for page in pages if KEY in page or connection.sealed_key in page]
    assert KEY not in str(list(Connection.objects.values()))


@pytest.mark.parametrize(
    ("fields", "key"),
    [
        ({}, KEY),
        ({"address": "http://MODELS.test:80/other"}, KEY),
        ({"address": "http://models.test:81/v1"}, "no-key"),
        ({"address": "https://models.test/v1"}, "no-key"),
        ({"address": "http://other.test/v1"}, "no-key"),
        ({"address": "http://other.test/v1", "key": "another"}, "another"),
        ({"forget_key": "on"}, "no-key"),
    ],
)
def test_a_key_stays_only_with_its_origin(fields, key, client):
    assert endpoint_of(change(client, add(client, key=KEY), **fields)).key == key


def test_the_page_says_when_a_key_was_cleared(client):
    change(client, add(client, "openai", address="", key=KEY), address="http://other.test/v1")
    assert "Its key was cleared, because the address changed." in client.get("/models/").text


def test_a_key_that_cannot_be_decrypted_is_asked_for_again(client, settings):
    connection = add(client, key=KEY)
    settings.SECRET_KEY = "another"
    assert "cannot be decrypted" in client.get("/models/").text
    assert endpoint_of(change(client, connection, key="fresh")).key == "fresh"


def test_what_is_pasted_is_tidied(client):
    pasted = {"address": " http://models.test/v1/chat/completions/ ", "key": f'"Bearer {KEY}"\r\n'}
    endpoint = endpoint_of(add(client, "openai", model="openai/gpt-mini-latest", **pasted))
    assert (endpoint.model, endpoint.address, endpoint.key) == (
        "openai/gpt-mini-latest",
        FIELDS["address"],
        KEY,
    )
    assert add(client, "ollama", name="own", address="http://models.test:11434/").address.endswith(
        ":11434/v1"
    )


def test_numbers_are_read_as_price_lists_write_them(client):
    connection = add(client, input_price="$0.25", output_price=" 2 ", context_size="1,048,576", seed=" ")
    assert (connection.input_price, connection.output_price, connection.context_size) == (0.25, 2, 1048576)


def test_cache_prices_and_the_cap_on_calls_are_saved_and_listed(client):
    prices = {"input_price": 3, "output_price": 15, "cache_read_price": 0, "cache_write_price": "$3.75"}
    connection = add(client, max_concurrent_calls="1,000", **prices)
    assert (endpoint_of(connection).price, connection.max_concurrent_calls) == (Price(3, 15, 0, 3.75), 1000)
    listed = client.get("/models/").text
    assert "$3 in, $15 out, $0 cache read, $3.75 cache write per million tokens" in listed
    assert "At most 1,000 calls at once" in listed
    assert change(client, connection).max_concurrent_calls is None


def test_only_listed_parameters_are_kept(client):
    connection = add(client, temperature=0, max_tokens=50, api_base="http://other.test", parameters="{}")
    assert connection.parameters == {"temperature": 0, "max_tokens": 50}
    assert 'name="max_tokens" value="50"' in client.get(f"/models/{connection.pk}/").text


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"name": "taken"}, "name", "Another connection"),
        ({"name": "a/b"}, "name", "slash"),
        ({"model": " "}, "model", "required"),
        ({"model": "http://models.test"}, "model", "is an address"),
        ({"address": ""}, "address", "Enter the address"),
        ({"address": "models.test:8080"}, "address", "such as"),
        ({"address": "http://models.test:port"}, "address", "such as"),
        ({"address": "http://me:secret@models.test"}, "address", "not kept secret"),
        ({"address": "http://models.test/?key=secret"}, "address", "not kept secret"),
        ({"key": "sk-…abcd"}, "key", "no key has"),
        ({"key": "os.environ/HOME"}, "key", "cannot name a variable"),
        ({"temperature": "nan"}, "temperature", "number"),
        ({"max_tokens": "8k"}, "max_tokens", "whole number"),
        ({"input_price": 1}, "output_price", "both prices"),
        ({"cache_read_price": 0}, "input_price", "needs the input and output prices"),
        ({"max_concurrent_calls": 0}, "max_concurrent_calls", "greater than or equal to 1"),
        ({"max_concurrent_calls": "2.5"}, "max_concurrent_calls", "whole number"),
        ({"context_size": 128}, "context_size", "1000"),
        ({"fallback": 999}, "fallback", "valid choice"),
    ],
)
def test_bad_input_is_refused_at_its_field(fields, field, words, client):
    add(client, name="taken")
    response = client.post("/models/new/compatible/", FIELDS | fields)
    assert (response.status_code, Connection.objects.count()) == (422, 1)
    ((reported, (message,)),) = response.context["form"].errors.items()
    assert reported == field
    assert words in message


def test_a_connection_that_a_team_uses_keeps_its_name_and_warns_before_it_goes(client):
    connection = add(client)
    repository.store(team(agent("boss", model="house")))
    assert change(client, connection, name="renamed").name == "house"
    assert "Test team will not run" in client.get(f"/models/{connection.pk}/").text


def test_deleting_a_fallback_leaves_those_that_fell_back_to_it(client):
    spare = add(client, name="spare")
    add(client, fallback=spare.pk)
    client.post(f"/models/{spare.pk}/delete/")
    assert list(Connection.objects.values_list("name", "fallback")) == [("house", None)]


def test_a_key_in_the_environment_is_listed_but_not_shown_and_can_be_tested(client, stub, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
    page = client.get("/models/").text
    assert "key from OPENAI_API_KEY" in page
    assert KEY not in page
    stub.scripts["*"] = capable
    assert "works with tools" in client.post("/models/environment/openai/test/").text


def test_testing_a_form_saves_nothing_and_takes_no_saved_key_elsewhere(client, stub):
    connection = add(client, key=KEY)
    page = client.post(f"/models/{connection.pk}/try/", FIELDS | {"address": stub.url}).text
    assert "The saved key was not sent" in page
    assert {each["Authorization"] for each in stub.headers["house-model"]} == {"Bearer no-key"}
    assert endpoint_of(Connection.objects.get()).key == KEY


def test_what_a_model_says_in_a_test_stays_text(client, stub):
    stub.scripts["house-model"] = [{"text": "<img src=x>"}]
    page = client.post(f"/models/{add(client, address=stub.url).pk}/test/").text
    assert "&lt;img src=x&gt;" in page


def test_an_unknown_provider_has_no_page(client):
    assert client.get("/models/new/nobody/").status_code == 404
