import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agents_app.models import Person, Role, Tool
from agents_app.runtime.tools import catalog, shared_keys
from tests.support.openapi import parameter, shop

pytestmark = pytest.mark.django_db

URL = "/tools/new/openapi/"
ALL = ["GET /orders", "POST /orders/{id}/refund", "GET /weather"]


def import_(client, address, text=None, operations=ALL, key="key-one-123", **fields):
    data = {
        "text": text or shop(),
        "is_read": 1,
        "operations": operations,
        "address-0": address,
        "key-0": key,
    }
    return client.post(URL, {**data, **fields})


def keys():
    return {row.name: shared_keys.saved_values(row)["x-key"] for row in Tool.objects.all()}


def test_imported_tools_send_the_key_and_a_write_needs_approval(client, site):
    page = import_(client, site.url + "/v1/").text
    assert "Imported 3 tools" in page
    asks = {row.name: row.definition.get("require_confirmation", False) for row in Tool.objects.all()}
    assert asks == {"orders_list": False, "refund": True, "shop_fetch_url": False}
    arguments = {"id": "7", "notify": "yes", "X-Reason": "late", "amount": "2.5"}
    client.post("/tools/refund/try/", {f"argument-{name}": value for name, value in arguments.items()})
    (visit,) = site.visits
    assert (visit.target, json.loads(visit.body)) == ("/v1/orders/7/refund?notify=yes", {"amount": 2.5})
    assert (visit.headers["X-Key"], visit.headers["X-Reason"]) == ("key-one-123", "late")
    assert "key-one-123" not in page + str(list(Tool.objects.values()))


@pytest.mark.parametrize(
    ("scheme", "fields", "header"),
    [
        ("bearer", {"key": "Bearer abc"}, "Bearer abc"),
        ("Bearer", {"key": "abc"}, "Bearer abc"),
        ("basic", {"key": "pw", "key-0-user": "al"}, "Basic YWw6cHc="),
    ],
)
def test_a_token_or_a_password_becomes_its_header(client, site, scheme, fields, header):
    import_(client, site.url, shop({"type": "http", "scheme": scheme}), **fields)
    client.post("/tools/orders_list/try/")
    assert site.visits[0].headers["Authorization"] == header


def test_reading_a_file_lists_it_and_stores_nothing(client):
    servers = [
        {
            "url": "https://{region}.shop.test",
            "variables": {"region": {"default": "eu", "enum": ["eu", "us"]}},
        }
    ]
    page = client.post(URL, {"file": SimpleUploadedFile("a.json", shop(servers=servers).encode())}).text
    assert "3 of 4 operations" in page
    assert "Uploads are not supported" in page
    assert 'value="https://eu.shop.test"' in page
    assert "one of eu, us" in page
    assert not Tool.objects.exists()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"address": "/v1"}, "must be a full address"),
        ({"address": "https://{region}.shop.test"}, "Replace each {name}"),
        ({"address": "https://shop.test?key=1"}, "cannot hold"),
        ({"operations": []}, "Tick at least one"),
        ({"operations": ["PUT /logo"]}, "Select a valid choice"),
        ({"key": "clé"}, "one line of ASCII"),
        ({"text": "a:\n b: [\n"}, "Line 3: This is not valid YAML"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_imported(client, fields, message):
    response = import_(client, **{"address": "https://shop.test", **fields})
    assert response.status_code == 422
    assert message in response.text
    assert not Tool.objects.exists()


def test_importing_again_updates_and_keeps_the_key_and_the_users_changes(client):
    import_(client, "https://shop.test/v1", operations=ALL[:2])
    row = Tool.objects.get(name="orders_list")
    row.definition |= {"name": "orders", "timeout": 5}
    row.save()
    newer = shop(listing=[parameter("since")])
    assert 'value="https://shop.test/v1"' in client.post(URL, {"text": newer}).text
    import_(client, "https://shop.test/v1", newer, key="")
    assert keys() == dict.fromkeys(["orders", "refund", "shop_fetch_url"], "key-one-123")
    orders = catalog.all_tools()["orders"]
    assert (list(orders.parameters["properties"]), orders.timeout) == (["since"], 5)


def test_a_saved_key_does_not_follow_an_import_to_another_host(client):
    import_(client, "https://shop.test")
    assert "until you enter X-Key" in import_(client, "https://other.test", operations=ALL[:1], key="").text
    assert (keys()["orders_list"], keys()["refund"]) == ("", "key-one-123")


def test_an_api_can_be_imported_a_second_time_beside_the_first(client):
    import_(client, "https://shop.test", operations=ALL[:1])
    import_(client, "https://shop.test", operations=ALL[:1], key="key-two-123", as_new="on")
    assert keys() == {"orders_list": "key-one-123", "shop_orders_list": "key-two-123"}


def test_a_key_is_changed_once_for_the_tools_that_share_it(client):
    import_(client, "https://shop.test", operations=ALL[:2])
    import_(client, "https://shop.test", operations=ALL[2:], key="someone-elses", as_new="on")
    assert "the 1 other tool with this key" in client.get("/tools/orders_list/").text
    form = {"name": "orders_list", "method": "GET", "url": "https://shop.test/orders", "timeout": 60}
    form |= {"secret_headers-name": "X-Key", "secret_headers-value": "key-two-123", "share_keys": "on"}
    client.post("/tools/orders_list/", form)
    assert keys() == {
        "orders_list": "key-two-123",
        "refund": "key-two-123",
        "shop_fetch_url": "someone-elses",
    }

    client.post("/tools/orders_list/", form | {"url": "https://other.test", "secret_headers-value": "key-3"})
    assert keys()["refund"] == "key-two-123"


def test_a_builder_can_neither_change_nor_borrow_the_key_of_a_limited_tool(client):
    import_(client, "https://shop.test", operations=ALL[:1])
    Tool.objects.update(is_limited=True)
    client.force_login(Person.objects.create(username="bo", role=Role.BUILDER))
    import_(client, "https://shop.test", operations=ALL[:2], key="")
    assert keys() == {"orders_list": "key-one-123", "shop_orders_list": "", "refund": ""}


def test_the_form_of_an_imported_tool_shows_and_keeps_where_its_parameters_go(client):
    import_(client, "https://shop.test")
    before = catalog.all_tools()["refund"]
    assert 'name="send-parameter" value="X-Reason"' in client.get("/tools/refund/").text
    form = {key: getattr(before, key) for key in ("name", "description", "method", "url", "timeout")}
    form |= {"parameters": json.dumps(before.parameters), "require_confirmation": "on"}
    form |= {"send-parameter": ["notify", "X-Reason"], "send-to": ["query", "header"]}
    form |= {"send-name": ["", ""], "send-style": ["repeat", "repeat"]}
    form |= {"secret_headers-name": "X-Key", "secret_headers-value": ""}
    assert client.post("/tools/refund/", form).status_code == 302
    assert catalog.all_tools()["refund"] == before
    assert "may not fill in" in client.post("/tools/refund/", form | {"send-name": ["", "X-Key"]}).text


def test_a_limited_tools_new_key_is_not_given_to_a_tool_that_only_asks_for_it(client):
    import_(client, "https://shop.test", operations=ALL[:2])
    Tool.objects.filter(name="orders_list").update(is_limited=True)
    import_(client, "https://shop.test", operations=ALL[2:], key="", as_new="on")
    waiting = Tool.objects.get(name="shop_fetch_url")
    waiting.keep_secrets({}, "https://shop.test")
    waiting.save()
    form = {"name": "orders_list", "method": "GET", "url": "https://shop.test/orders", "timeout": 60}
    form |= {"secret_headers-name": "X-Key", "secret_headers-value": "key-two-123", "share_keys": "on"}
    client.post("/tools/orders_list/", form)
    assert keys() == {"orders_list": "key-two-123", "refund": "key-two-123", "shop_fetch_url": ""}


def test_another_api_with_an_operation_of_the_same_name_is_not_taken_for_an_update(client):
    import_(client, "https://shop.test", operations=ALL[:1])
    other = shop(servers=[{"url": "https://army.test"}]).replace("List orders", "List standing orders")
    assert 'value="https://shop.test"' not in client.post(URL, {"text": other}).text
    import_(client, "https://army.test", other, operations=ALL[:1], key="key-two-123")
    assert keys() == {"orders_list": "key-one-123", "shop_orders_list": "key-two-123"}


def test_an_administrators_import_keeps_a_limited_tools_key_from_other_tools(client):
    import_(client, "https://shop.test", operations=ALL[:1])
    Tool.objects.update(is_limited=True)
    import_(client, "https://shop.test", operations=ALL[:2], key="")
    assert keys() == {"orders_list": "key-one-123", "refund": ""}

    page = client.post(URL, {"text": shop()}).text
    assert "orders_list is limited to certain people" in page
    assert [label for label in ALL if f'value="{label}" checked' in page] == ALL[:1]
    import_(client, "https://shop.test", operations=ALL[:1], key="key-two-123")
    assert keys() == {"orders_list": "key-two-123", "refund": ""}
