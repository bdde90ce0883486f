import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import tab
from tests.support.mcp_server import HOTEL, McpOverHttp, stdio_entry
from tests.support.server import Server
from tests.support.site import Site


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    """These tests put files, broken ones too, in the data folder."""
    with Server(tmp_path_factory.mktemp("tools")) as running:
        yield running


@pytest.fixture
def page(browser, own_server):
    with tab(browser, own_server.url) as opened:
        opened.goto("/tools/")
        yield opened


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def add_secret_header(page, name, value):
    press(page, "Add a secret header")
    page.get_by_label("Name of the secret header").fill(name)
    page.get_by_label("Value of the secret header").fill(value)


def test_an_http_tool_is_made_corrected_tried_and_deleted(page):
    with Site() as site:
        site.answer("/rates/JPY", {"rate": 190, "note": "<b>for key-12345678</b>"})
        page.get_by_role("link", name="New HTTP tool").click()
        page.get_by_label("Name", exact=True).fill("get_rate")
        page.get_by_label("Address").fill(site.url + "/rates/{currency}")
        add_secret_header(page, "X-Api-Key", "key-12345678")
        press(page, "Save")
        expect(page.get_by_text("{currency} is not one of its parameters.")).to_be_visible()
        expect(page.get_by_label("Address")).to_be_focused()

        press(page, "Add a field")
        page.get_by_label("Field name").fill("currency")
        page.get_by_label("Ask for approval").check()
        press(page, "Save")
        expect(page.get_by_text("Saved get_rate.")).to_be_visible()
        trial = page.get_by_role("form", name="Try it")
        press(trial, "Approve and run")
        expect(trial).to_contain_text("This argument is required.")
        assert not site.visits

        trial.get_by_label("currency").fill("JPY")
        press(trial, "Approve and run")
        expect(trial).to_contain_text('"note": "<b>for [secret]</b>"')
        assert [visit.headers["X-Api-Key"] for visit in site.visits] == ["key-12345678"]
        assert "key-12345678" not in page.content()

    page.get_by_label("Ask for approval").uncheck()
    press(trial, "Run")
    expect(trial).to_contain_text("the connection was refused")
    expect(trial.get_by_label("currency")).to_have_value("JPY")

    press(page, "Delete")
    press(page, "Delete the tool")
    expect(page.get_by_text("Deleted get_rate.")).to_be_visible()
    expect(page.get_by_role("link", name="get_rate")).to_have_count(0)


def test_a_tool_is_set_to_send_a_form(page):
    with Site() as site:
        page.get_by_role("link", name="New HTTP tool").click()
        page.get_by_label("Name", exact=True).fill("send_sms")
        page.get_by_label("Address").fill(site.url)
        expect(page.get_by_label("Send the body as")).to_be_hidden()
        page.get_by_label("Method").select_option("POST")
        page.get_by_label("Send the body as").select_option(label="A form (URL-encoded)")
        press(page, "Add a field")
        page.get_by_label("Field name").fill("Body")
        page.keyboard.press("Tab")
        trial = page.get_by_role("form", name="Try it")
        trial.get_by_label("Body").fill("a & b")
        press(trial, "Run")
        expect(trial.get_by_text("ok", exact=True)).to_be_visible()
        press(page, "Save")
        expect(page.get_by_text("Saved send_sms.")).to_be_visible()
        assert [visit.body for visit in site.visits] == [b"Body=a+%26+b"]
        expect(page.get_by_label("Send the body as")).to_have_value("application/x-www-form-urlencoded")


def test_an_mcp_server_is_added_and_one_of_its_tools_is_chosen_and_tried(page):
    with McpOverHttp(token="open-sesame") as hotels:
        page.get_by_role("link", name="Add an MCP server").click()
        page.get_by_label("Name", exact=True).fill("hotels")
        page.get_by_label("Address").fill(hotels.url)
        press(page, "Save")
        expect(page.get_by_role("alert").filter(has_text="HTTP 401")).to_be_visible()

        add_secret_header(page, "Authorization", "Bearer open-sesame")
        press(page, "Save")
        page.get_by_label("find_hotels").check()
        press(page, "Add the ticked tools")
        page.get_by_role("link", name="find_hotels").click()
        page.get_by_label("city").fill("京都")
        page.get_by_label("nights").fill("2")
        press(page, "Run")
        expect(page.get_by_role("form", name="Try it")).to_contain_text(HOTEL)
        assert hotels.calls == [("find_hotels", {"city": "京都", "nights": 2})]


def test_the_operators_files_are_offered_and_their_errors_reported(page, own_server):
    folder = own_server.data_dir / "tools"
    folder.mkdir(exist_ok=True)
    (folder / "broken.py").write_text("import a_missing_library\n")
    (folder / "counter.py").write_text(
        "from agents_app.toolkit import ToolContext\n"
        "def count(by: int, context: ToolContext):\n"
        "    context.state['total'] += by\n"
    )
    (own_server.data_dir / "mcp.json").write_text(json.dumps({"mcpServers": {"local": stdio_entry()}}))
    page.reload()
    expect(page.get_by_text("tools/broken.py Line 1: ModuleNotFoundError")).to_be_visible()

    page.get_by_role("link", name="count", exact=True).click()
    page.get_by_label("by", exact=True).fill("2")
    press(page, "Add a state key")
    page.get_by_label("Name of the state key").fill("total")
    page.get_by_label("Value of the state key").fill("40")
    press(page, "Run")
    expect(page.get_by_text("it would set total to 42")).to_be_visible()

    page.goto("/tools/")
    page.get_by_role("link", name="local", exact=True).click()
    expect(page.get_by_text("Agents know it as local_fetch_url.")).to_be_visible()
