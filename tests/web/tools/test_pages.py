import json
import sys

import pytest

from agents_app.engine.media import FORM
from agents_app.engine.team.spec import TeamSpec
from agents_app.models import McpServer, Tool
from agents_app.runtime.teams import repository
from agents_app.runtime.tools import catalog
from agents_app.runtime.tools.toolbox import Toolbox
from tests.support.mcp_server import LONG_NAME, McpOverHttp
from tests.support.site import Site

pytestmark = pytest.mark.django_db

KEY = "key-0123456789"
SECRET = {"secret_headers-name": "X-Key", "secret_headers-value": KEY}
KEPT = {"secret_headers-name": "X-Key", "secret_headers-value": ""}
XML = {"method": "POST", "headers-name": "content-type", "headers-value": "application/xml"}


def http(url="https://rates.test/", **fields):
    return {"name": "rate", "method": "GET", "url": url, "timeout": "60", **fields}


def team_with(*entries):
    agents = [{"name": "clerk", "tools": [entry["name"] for entry in entries]}]
    return TeamSpec(name="Desk", root="clerk", model="openai/any", agents=agents, tools=entries)


def test_a_secret_is_stored_encrypted_kept_across_saves_and_never_shown(client, site):
    client.post("/tools/new/http/", http(site.url, **SECRET))
    client.post("/tools/rate/", http(site.url + "/v2", **KEPT))
    client.post("/tools/rate/try/")
    assert (site.visits[0].target, site.visits[0].headers["X-Key"]) == ("/v2", KEY)
    refused = client.post("/tools/rate/", http("nonsense", **SECRET))
    assert refused.status_code == 422
    assert KEY not in refused.text + client.get("/tools/rate/").text + str(list(Tool.objects.values()))


def test_another_origin_clears_the_secret_and_the_page_says_so(client, site):
    client.post("/tools/new/http/", http(**SECRET))
    page = client.post("/tools/rate/", http(site.url, **KEPT), follow=True)
    assert "secret headers were cleared" in page.text
    assert Tool.objects.get().sealed_headers == ""
    assert "X-Key has no value" in client.post("/tools/rate/try/").text
    assert not site.visits


def test_run_uses_the_unsaved_form_and_a_saved_secret_stays_with_its_host(client, site):
    client.post("/tools/new/http/", http(site.url, **SECRET))
    before = list(Tool.objects.values())
    client.post("/tools/rate/try/", http(site.url + "/v2", has_settings=1, **KEPT))
    assert (site.visits[0].target, site.visits[0].headers["X-Key"]) == ("/v2", KEY)
    with Site() as other:
        page = client.post("/tools/rate/try/", http(other.url, has_settings=1, **KEPT)).text
        assert "X-Key has no value" in page
        assert not other.visits
    assert "Not run" in client.post("/tools/rate/try/", http("nonsense", has_settings=1)).text
    assert list(Tool.objects.values()) == before


def test_a_new_tool_runs_before_it_is_saved(client, site):
    client.post("/tools/new/http/try/", http(site.url, **SECRET))
    assert site.visits[0].headers["X-Key"] == KEY
    assert not Tool.objects.exists()


def test_a_teams_copy_with_another_origin_does_not_get_the_secret(client):
    client.post("/tools/new/http/", http(**SECRET))
    copy = Tool.objects.get().definition
    assert Toolbox.load(team_with(copy)).check("rate") is None
    elsewhere = team_with({**copy, "url": "https://other.test/"})
    assert "belongs to another address" in Toolbox.load(elsewhere).check("rate")


def test_after_the_secret_key_changes_a_secret_can_be_entered_again(client, settings, site):
    client.post("/tools/new/http/", http(site.url, **SECRET))
    settings.SECRET_KEY = "another"
    assert "cannot be decrypted" in client.get("/tools/rate/").text
    client.post("/tools/rate/", http(site.url, **SECRET))
    client.post("/tools/rate/try/")
    assert site.visits[0].headers["X-Key"] == KEY


@pytest.mark.parametrize(
    ("fields", "field", "message"),
    [
        ({"name": "two words"}, "name", "Use up to 64 letters"),
        ({"name": "fetch_url"}, "name", "already a tool"),
        ({"name": "finish_task"}, "name", "already a tool"),
        ({"url": "https://{host}/"}, "url", "may not be part of the host"),
        ({"url": "https://al:pw@rates.test/"}, "url", "user name or password"),
        ({"timeout": "0"}, "timeout", "greater than"),
        ({"parameters": '{"type": "array"}'}, "parameters", "must be “object”"),
        ({"headers-name": "Authorization", "headers-value": "x"}, "headers", "one of the secret headers"),
        ({"headers-name": "", "headers-value": "x"}, "headers", "needs a name"),
        ({**SECRET, "secret_headers-value": "a\r\nHost: b"}, "secret_headers", "one line of ASCII"),
        ({**XML, "content_type": FORM}, "content_type", "names another format"),
        ({**XML, "parameters": '{"properties": {"a": {}, "b": {}}}'}, "headers", "2 are left for it: a, b"),
    ],
)
def test_a_mistake_is_shown_beside_its_field(client, fields, field, message):
    response = client.post("/tools/new/http/", http(**fields))
    assert message in response.context["form"].errors[field][0]
    assert not Tool.objects.exists()


def test_the_bodys_format_is_stored_as_its_header_and_shown_once(client):
    client.post("/tools/new/http/", http(method="POST", content_type=FORM))
    assert Tool.objects.get().definition["headers"] == {"Content-Type": FORM}
    form = client.get("/tools/rate/").context["form"]
    assert (form.initial["content_type"], form.initial["headers"]) == (FORM, {})

    client.post("/tools/rate/", http(method="POST", content_type=""))
    assert "headers" not in Tool.objects.get().definition
    assert (
        "As the header below says: application/xml"
        in client.post("/tools/rate/", http(**XML), follow=True).text
    )


@pytest.mark.parametrize(
    "result", [None, "", "Sunny.", "21", 21, False, "[sic]", " a\nb ", {"b": "é", "a": []}]
)
def test_saving_a_stand_in_untouched_changes_nothing(client, result):
    catalog.adopt(
        team_with({"name": "sky", "kind": "fixed", "result": result, "description": "Two\nlines.\n"})
    )
    before = Tool.objects.get().definition
    form = client.get("/tools/sky/").context["form"]
    shown = {field.name: "" if field.value() is None else field.value() for field in form}
    assert client.post("/tools/sky/", shown).status_code == 302
    assert Tool.objects.get().definition == before


def test_a_slip_in_a_stand_ins_json_is_not_taken_for_text(client):
    response = client.post("/tools/new/fixed/", {"name": "sky", "timeout": 1, "result": "{sky: clear}"})
    assert "Line 1, column 2 is not valid JSON" in response.text


def test_functions_and_built_in_tools_take_a_time_out_and_an_approval_switch(client):
    for name in ("get_weather", "fetch_url"):
        client.post(f"/tools/{name}/", {"timeout": "2.5", "require_confirmation": "on"})
        assert (catalog.all_tools()[name].timeout, catalog.all_tools()[name].require_confirmation) == (
            2.5,
            True,
        )
    client.post("/tools/send_email/", {"timeout": "9"})
    assert catalog.all_tools()["send_email"].require_confirmation


def test_a_tool_in_use_keeps_its_name_and_shows_which_copies_have_fallen_behind(client):
    repository.store(
        team_with({"name": "sky", "kind": "fixed"}, {"name": "get_weather", "kind": "python"}).document()
    )
    for name in ("sky", "get_weather"):
        page = client.get(f"/tools/{name}/").text
        assert "Desk" in page
        assert "another definition" not in page
        page = client.post(f"/tools/{name}/", {"name": "renamed", "timeout": 5}, follow=True).text
        assert "1 team still uses another definition" in page
    assert "renamed" not in catalog.all_tools()


def test_a_long_result_is_cut_and_stays_text(client):
    Tool(definition={"name": "long", "kind": "fixed", "result": "<script>" + "x" * 50_992}).save()
    page = client.post("/tools/long/try/").text
    assert "&lt;script&gt;" in page
    assert "1,000 more characters are not shown" in page


def test_a_servers_tools_are_listed_together_and_each_shows_its_schema(client):
    edits = {"type": "array", "items": {"type": "object", "properties": {"old_text": {"type": "string"}}}}
    parameters = {"type": "object", "properties": {"edits": edits}}
    for name, server in [("a_edit", "files"), ("b_log", "git"), ("c_read", "files")]:
        definition = {"name": name, "kind": "mcp", "server": server, "parameters": parameters}
        Tool.objects.create(name=name, definition=definition)
    listed = [entry.tool.name for entry in client.get("/tools/").context["entries"]]
    assert listed[:3] == ["a_edit", "c_read", "b_log"]
    assert "old_text" in client.get("/tools/a_edit/").text


def test_the_list_reports_a_broken_server_file_and_a_function_whose_name_is_taken(
    client, data_dir, monkeypatch
):
    monkeypatch.setattr("sys.path", [*sys.path])
    (data_dir / "mcp.json").write_text(json.dumps({"mcpServers": {"a/b ü": {"command": "run"}, "bad": {}}}))
    (data_dir / "tools").mkdir()
    (data_dir / "tools" / "own.py").write_text("def fetch_url(): ...")
    page = client.get("/tools/").text
    assert "“bad” is left out" in page
    assert "fetch_url is left out: another tool has its name" in page
    assert "From mcp.json" in client.get("/tools/mcp/server/a/b%20%C3%BC/").text


def test_a_servers_tools_are_chosen_renamed_updated_and_removed_with_it(client):
    with McpOverHttp() as hotels:
        client.post("/tools/mcp/new/", {"name": "hotels", "url": hotels.url})
        client.post(
            "/tools/mcp/offers/hotels/", {"tool": ["fetch_url", "cancel_booking", LONG_NAME, "unlisted"]}
        )
        cancel, fetch, long = Tool.objects.all()
        assert cancel.definition["require_confirmation"]
        assert (fetch.name, len(long.name)) == ("hotels_fetch_url", 64)
        assert "Quiet and clean." in client.post(f"/tools/{long.name}/try/").text

        client.post("/tools/cancel_booking/", {"name": "cancel", "timeout": "7"})
        assert "no booking X1" in client.post("/tools/cancel/try/", {"argument-reference": "X1"}).text

        hotels.mcp.remove_tool("fetch_url")
        hotels.mcp.remove_tool("cancel_booking")
        hotels.mcp.add_tool(lambda code: code, name="cancel_booking")
        page = client.get("/tools/mcp/offers/hotels/").text
        assert "parameters have changed" in page
        assert "no longer lists" in page
        client.post("/tools/mcp/offers/hotels/", {"tool": "cancel_booking"})
        updated = catalog.all_tools()["cancel"]
        assert (list(updated.parameters["properties"]), updated.timeout) == (["code"], 7)

    assert "connection was refused" in client.post(f"/tools/{long.name}/try/").text
    client.post("/tools/mcp/delete/hotels/")
    assert not Tool.objects.exists()
    assert not McpServer.objects.exists()


def test_the_browser_cannot_name_a_command_or_take_a_name_from_the_operators_file(client, data_dir):
    (data_dir / "mcp.json").write_text(json.dumps({"mcpServers": {"files": {"command": "run"}}}))
    response = client.post("/tools/mcp/new/", {"name": "files", "url": "npx some-server"})
    assert set(response.context["form"].errors) == {"name", "url"}


@pytest.mark.parametrize("path", ["nothing/", "nothing/try/", "nothing/delete/", "mcp/server/nothing/"])
def test_what_does_not_exist_is_not_found(client, path):
    assert client.post(f"/tools/{path}").status_code == 404
